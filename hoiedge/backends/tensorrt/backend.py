"""Engines for this GPU: built on first use, checked against FP32, and kept in the cache."""

import hashlib
import logging
import re
from dataclasses import dataclass
from pathlib import Path

import msgspec
import onnx

from hoiedge.backends.batching import batching
from hoiedge.backends.onnx_runtime import import_onnxruntime
from hoiedge.backends.signature import Signature
from hoiedge.backends.tensorrt.builder import build
from hoiedge.backends.tensorrt.engine import TensorRtEngine, Unloadable
from hoiedge.backends.tensorrt.gpu import Gpu
from hoiedge.backends.tensorrt.memory import Pool
from hoiedge.backends.verify import verify
from hoiedge.bundles.bundle import intact_beside
from hoiedge.bundles.manifest import Device, Graph, Variant
from hoiedge.core.engine import Engine
from hoiedge.core.files import atomic, cache_folder, cache_lock
from hoiedge.errors import BundleError, DeviceError

log = logging.getLogger(__name__)

FORMAT = 2
"""Of the receipts. Raising it has every engine built again."""


class Receipt(msgspec.Struct, frozen=True):
    """Lies beside an engine that passed, so that the engine's own file can stay plain."""

    format: int
    sha256: str
    difference: float


@dataclass(frozen=True)
class AcceptedEngine:
    file: Path
    difference: float
    """From the FP32 graph; see `verify.difference`."""


class TensorRtBackend:
    device: Device = "tensorrt"

    def __init__(self, gpu: Gpu, rebuild: bool = False, retry: bool = False) -> None:
        """With `rebuild`, cached engines are built again; with `retry`, those that once failed."""
        self.description = f"{gpu.library} on {gpu.name}"
        self.accepted: dict[str, AcceptedEngine] = {}
        """By the name of each ONNX file loaded so far."""
        major, minor = gpu.capability
        maker = re.sub(r"[^\w.]+", "-", f"{gpu.name} sm{major}{minor} {gpu.library}")
        self._folder = cache_folder() / "engines" / maker.lower()
        self._gpu, self._pool, self._rebuild = gpu, Pool(gpu), rebuild
        self._retry = retry or rebuild

    def load(self, path: Path, graph: Graph) -> Engine:
        signature = Signature.of(path.name, onnx.load(path), graph)
        axes = (signature.inputs | signature.outputs).values()
        return batching(self._engine(path, signature), graph, axes)

    def _engine(self, path: Path, signature: Signature) -> TensorRtEngine:
        graph = signature.graph
        variant = next(variant for variant in graph.variants if variant.file == path.name)
        key = hashlib.sha256(
            msgspec.json.encode([variant.sha256, graph.dimensions], order="sorted")
        )
        file = self._folder / f"{path.stem}-{key.hexdigest()[:16]}.engine"
        # Reading takes no lock, so a cache that was filled beforehand may be read-only.
        if engine := self._cached(file, signature):
            return engine
        if not self._retry and (note := file.with_suffix(".failed")).exists():
            reason = note.read_text("utf-8", "replace")
            raise DeviceError(f"{reason} (as found earlier; `hoiedge build` tries again)")
        # One build at a time: two would spoil each other's timings, and run out of memory.
        with cache_lock(self._folder / "lock"):
            return self._cached(file, signature) or self._build(file, signature, path, variant)

    def _cached(self, file: Path, signature: Signature) -> TensorRtEngine | None:
        """None if there is no engine, or it is damaged, unchecked or stale."""
        if self._rebuild:
            return None
        try:
            receipt = msgspec.json.decode(file.with_suffix(".json").read_bytes(), type=Receipt)
            plan = file.read_bytes()
            if (receipt.format, receipt.sha256) != (FORMAT, hashlib.sha256(plan).hexdigest()):
                return None
            engine = TensorRtEngine(plan, signature, self._pool)
        except (OSError, msgspec.DecodeError, Unloadable) as error:
            log.debug("not using %s: %s", file, error)
            return None
        self.accepted[signature.name] = AcceptedEngine(file, receipt.difference)
        return engine

    def _build(
        self, file: Path, signature: Signature, source: Path, variant: Variant
    ) -> TensorRtEngine:
        exact = _exact_graph(source, signature.graph)
        import_onnxruntime()  # for the check; better missed now than after the build
        log.info("building %s with %s; this may take minutes, once", source.name, self.description)
        try:
            plan = build(self._gpu, source, signature, self._folder / "timings.cache")
            engine = TensorRtEngine(plan, signature, self._pool)
            difference = verify(engine, signature, variant.precision, source, exact)
        except DeviceError as error:
            with atomic(file.with_suffix(".failed")) as draft:
                draft.write_text(str(error), "utf-8", "replace")
            raise
        file.with_suffix(".failed").unlink(missing_ok=True)
        receipt = Receipt(FORMAT, hashlib.sha256(plan).hexdigest(), difference)
        with atomic(file) as draft:
            draft.write_bytes(plan)
        with atomic(file.with_suffix(".json")) as draft:
            draft.write_bytes(msgspec.json.encode(receipt))
        self.accepted[signature.name] = AcceptedEngine(file, difference)
        return engine


def _exact_graph(source: Path, graph: Graph) -> Path:
    for variant in graph.variants:
        if variant.precision == "fp32" and (path := intact_beside(source, variant)):
            return path
    raise BundleError(
        f"{source} has no intact FP32 graph beside it to check its engine against; "
        "copy or export the whole bundle again"
    )
