"""From the user's choice of device to a back end."""

from hoiedge.backends.engine import Backend
from hoiedge.backends.onnx_runtime import CpuBackend
from hoiedge.bundles.manifest import DEVICES
from hoiedge.errors import DeviceError, UsageError


def open_backend(device: str, threads: int | None = None) -> Backend:
    if device in ("auto", "cpu"):
        return CpuBackend(threads)
    if device in DEVICES:
        raise DeviceError(f"this release has no {device} back end; use the device 'cpu'")
    raise UsageError(f"unknown device {device!r}; choose from auto, {', '.join(DEVICES)}")
