"""What this machine can run, found out by trying."""

import platform
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from typing import Literal

from hoiedge import __version__
from hoiedge.backends.installing import (
    NotInstalled,
    abort_warning,
    driver_cuda,
    install,
    installed,
    jetson,
)
from hoiedge.backends.select import open_backend
from hoiedge.bundles.manifest import DEVICES, Device
from hoiedge.core.files import cache_folder
from hoiedge.errors import DeviceError

_OPENCVS = ("opencv-python-headless", "opencv-python")


@dataclass(frozen=True)
class Finding:
    subject: str
    text: str
    state: Literal["", "works", "absent", "broken"] = ""

    def __str__(self) -> str:
        return f"{self.subject:<10}{self.state}{': ' if self.state else ''}{self.text}"


def examine() -> Iterator[Finding]:
    """One at a time, so that a library that ends the process does not take the rest with it."""
    yield Finding("hoiedge", __version__)
    system = f"{platform.system()} {platform.machine()}, Python {platform.python_version()}"
    yield Finding("platform", system)
    if board := jetson():
        jetpack = f"JetPack {board.jetpack}" if board.jetpack else "an unknown JetPack"
        yield Finding("jetson", f"{jetpack} (Jetson Linux {board.linux})")
        for package in filter(installed, _OPENCVS):
            yield Finding("opencv", f"{package} hides JetPack's OpenCV, which has GStreamer")
    driver = driver_cuda()
    yield Finding("driver", f"NVIDIA's, up to CUDA {driver[0]}.{driver[1]}" if driver else "none")
    yield Finding("cache", str(cache_folder()))
    if installed("onnxruntime") and installed("onnxruntime-gpu"):
        clash = f"onnxruntime and onnxruntime-gpu overwrite each other's files; {install('cuda')}"
        yield Finding("packages", clash, "broken")
    if fault := _import_fault():
        yield Finding("packages", fault, "broken")
        return
    working = None
    for device in DEVICES:
        yield (finding := _try(device))
        working = device if finding.state == "works" else working
    yield (
        Finding("auto", f"takes {working}")
        if working
        else Finding("auto", "no back end works", "broken")
    )


def _import_fault() -> str | None:
    """Of the compiled modules that every back end needs."""
    fixes = {
        "hoiedge.kernels": "run `pip install --upgrade pip`, then install hoiedge again",
        "cv2": install("tensorrt") if jetson() else "run: pip install opencv-python-headless",
    }
    for module, fix in fixes.items():
        try:
            import_module(module)
        except ImportError as error:
            return f"{module} does not load ({error}); {fix}"
    return None


def _try(device: Device) -> Finding:
    if device != "tensorrt" and (warning := abort_warning()):
        return Finding(device, warning if device == "cpu" else "not tried, as above", "broken")
    try:
        return Finding(device, open_backend(device).description, "works")
    except DeviceError as error:
        return Finding(
            device, str(error), "absent" if isinstance(error, NotInstalled) else "broken"
        )
