"""The default model: shipped without the model hub's weights, and completed on first use."""

import logging
import shutil
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from hoiedge.bundles.bundle import MANIFEST, Bundle
from hoiedge.core.files import cache_folder, cache_lock, sha256
from hoiedge.errors import BundleError

TEMPLATE = Path(__file__).parents[1] / "starter"
log = logging.getLogger(__name__)


def open_model(model: str | Path) -> Bundle:
    """`starter`, or a bundle's folder."""
    if model == "starter":
        if Path(model, MANIFEST).exists():
            log.warning("using the default model; for the folder of that name, write ./starter")
        return starter_bundle()
    if model == "paper" and not Path(model).exists():
        raise BundleError(
            "the paper's model is made from its authors' checkpoints: run "
            "`hoiedge export paper --weights DIR --output BUNDLE`, then name that bundle"
        )
    return Bundle.open(Path(model))


def starter_folder() -> Path:
    return cache_folder() / f"starter-{sha256(TEMPLATE / MANIFEST)[:16]}"


def starter_bundle() -> Bundle:
    folder = starter_folder()
    return Bundle.open(cached_bundle(folder, "preparing the starter model", export_starter))


def cached_bundle(folder: Path, work: str, make: Callable[[Path], object]) -> Path:
    """A bundle in the cache, which only the first to ask for it makes."""
    if not (folder / MANIFEST).exists():
        with cache_lock(Path(f"{folder}.lock")):
            if not (folder / MANIFEST).exists():
                # Holding the lock, we know that these are the remains of a run that was killed.
                for stale in (folder, *folder.parent.glob(f".{folder.name}.*")):
                    shutil.rmtree(stale, ignore_errors=True)
                log.info("first use: %s in %s", work, folder)
                make(folder)
    return folder


def export_starter(target: Path, own_phrases: bytes | None = None) -> None:
    """Write the whole starter bundle, which then needs no network, to a new folder."""
    import onnx
    from rich.console import Console
    from rich.progress import track

    from hoiedge.bundles.hub import bound, hub_file
    from hoiedge.bundles.writer import new_bundle

    template, console = Bundle.open(TEMPLATE), Console(stderr=True)
    graphs = {}
    with new_bundle(target) as writer:
        for role, graph in template.manifest.graphs.items():
            origin = hub_file(onnx.load(template.path(graph.variants[0])))
            tensors = origin.tensors() if origin else {}
            variants = []
            hidden = not (origin and console.is_terminal)
            for variant in track(graph.variants, role, console=console, disable=hidden):
                model = bound(onnx.load(template.path(variant)), tensors)
                variants.append(writer.add(role, model, variant.precision, variant.devices))
            graphs[role] = replace(graph, variants=tuple(variants))
        phrases = writer.copy_phrases(template, own_phrases)
        writer.finish(replace(template.manifest, graphs=graphs, phrases=phrases))
