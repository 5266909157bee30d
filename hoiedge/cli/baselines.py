"""What `hoiedge bench --against` times: a pipeline's models with PyTorch in place of engines."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

from hoiedge.bundles.bundle import Bundle
from hoiedge.bundles.manifest import Manifest
from hoiedge.bundles.starter import TEMPLATE
from hoiedge.detection.detector import Detector
from hoiedge.errors import DeviceError, InputError, UsageError, needs_extra
from hoiedge.pipeline import Pipeline
from hoiedge.stream import Models


@dataclass(frozen=True)
class Baseline:
    description: str
    load: Callable[[], Models]
    """Called only once the pipeline itself has been measured, for it imports PyTorch."""


def is_published(manifest: Manifest) -> bool:
    """Whether its relations come from the authors' checkpoints, or are seeded in their shape."""
    return manifest.weights == "seeded" or any(k.endswith("_final.pt") for k in manifest.provenance)


def choose_baseline(
    pipeline: Pipeline, cached: bool, weights: Path | None, threads: int, filling: int
) -> Baseline:
    manifest = pipeline.bundle.manifest
    with needs_extra("export", "--against"):
        if not find_spec("torch"):
            raise ModuleNotFoundError(name="torch")
    if is_published(manifest):
        if manifest.weights == "trained" and not (weights and weights.is_dir()):
            raise UsageError("--against needs --weights: the folder that the bundle was made from")
        schedule = "with the same cache" if cached else "on the authors' schedule"
        return Baseline(
            f"gaze and relations in eager FP32 PyTorch, {schedule}",
            lambda: _paper(pipeline, _prepare(pipeline, threads), cached, weights, filling),
        )
    own_detector = Bundle.open(TEMPLATE).manifest.provenance["detector"]
    if manifest.provenance.get("detector") != own_detector or cached:
        raise UsageError("this model has no such reference; leave out --against")
    return Baseline(
        "the same pipeline with its detector in eager FP32 PyTorch",
        lambda: _starter(pipeline, _prepare(pipeline, threads)),
    )


def _prepare(pipeline: Pipeline, threads: int) -> str:
    """PyTorch's name for the pipeline's device."""
    import torch

    torch.set_num_threads(threads)
    if pipeline.device == "cpu":
        return "cpu"
    if not torch.cuda.is_available():
        raise DeviceError("this PyTorch has no CUDA; install one that has, or leave out --against")
    return "cuda"


def _paper(
    pipeline: Pipeline, device: str, cached: bool, folder: Path | None, filling: int
) -> Models:
    with needs_extra("export", "--against"):
        from hoiedge_export.paper.baseline import torch_models
        from hoiedge_export.paper.weights import checkpoints, seeded

    manifest, horizons = pipeline.bundle.manifest, pipeline.models.relations.horizons
    # Another gaze model than the authors' has an entry of its own, and serves both sides.
    gaze = "gaze" in manifest.graphs and "gaze" not in manifest.provenance
    if folder and manifest.weights == "trained":
        weights = checkpoints(folder, horizons, gaze)
    else:
        weights = seeded(horizons, gaze)
    if others := [k for k, v in weights.provenance.items() if manifest.provenance.get(k) != v]:
        raise InputError(f"the bundle was not made from {folder}: {', '.join(others)} differ")
    return torch_models(pipeline.models, weights, device, cached, filling)


def _starter(pipeline: Pipeline, device: str) -> Models:
    with needs_extra("export", "--against"):
        from hoiedge_export.detectors.transformers import TorchEngine, TransformersDetector
        from hoiedge_export.starter.detector import DETR

    assert pipeline.models.detector is not None
    engine = TorchEngine(TransformersDetector(DETR.repository, DETR.revision), device)
    return replace(pipeline.models, detector=Detector(engine, pipeline.models.detector.spec))
