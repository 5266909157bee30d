"""From the user's choice of device to a back end."""

import logging
from collections.abc import Iterator

from hoiedge.backends.backend import Backend
from hoiedge.backends.installing import NotInstalled
from hoiedge.backends.onnx_runtime import CpuBackend
from hoiedge.backends.recovery import RecoveringBackend
from hoiedge.bundles.manifest import DEVICES, Device, Manifest
from hoiedge.errors import DeviceError, UsageError

log = logging.getLogger(__name__)

_GPUS_BEST_FIRST: tuple[Device, ...] = ("tensorrt", "cuda")


def open_backend(
    device: str, threads: int | None = None, manifest: Manifest | None = None
) -> Backend:
    """A device asked for by name works or raises.

    `auto` takes the best that works and that all the manifest's graphs are made for. It warns of
    each one that is installed and had to be passed over, and of each graph that then fails on it.
    """
    if device == "cpu":
        return CpuBackend(threads)
    if device == "cuda":
        from hoiedge.backends.cuda import CudaBackend

        return CudaBackend(threads)
    if device == "tensorrt":
        from hoiedge.backends.tensorrt.gpu import open_gpu

        gpu = open_gpu()  # first, since the rest is slow to import where there is no use for it
        from hoiedge.backends.tensorrt.backend import TensorRtBackend

        return TensorRtBackend(gpu)
    if device != "auto":
        raise UsageError(f"unknown device {device!r}; choose from auto, {', '.join(DEVICES)}")
    working = _working(threads, manifest)
    best = next(working)
    return best if best.device == "cpu" else RecoveringBackend(best, working)


def _working(threads: int | None, manifest: Manifest | None) -> Iterator[Backend]:
    for candidate in _GPUS_BEST_FIRST:
        try:
            backend = open_backend(candidate, threads)
        except NotInstalled:
            continue
        except DeviceError as error:
            log.warning("not using %s: %s", candidate, error)
            continue
        if lacking := _lacking(manifest, candidate):
            log.warning("not using %s: the model's %s is not made for it", candidate, lacking[0])
        else:
            yield backend
    yield CpuBackend(threads)


def _lacking(manifest: Manifest | None, device: Device) -> list[str]:
    return [
        role
        for role, graph in (manifest.graphs if manifest else {}).items()
        if not any(device in variant.devices for variant in graph.variants)
    ]
