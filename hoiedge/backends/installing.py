"""Which kind of machine this is, and so what installs each back end on it."""

import re
from dataclasses import dataclass
from pathlib import Path

from hoiedge.bundles.manifest import Device
from hoiedge.errors import DeviceError

TEGRA_RELEASE = Path("/etc/nv_tegra_release")
_JETPACKS = {32: 4, 34: 5, 35: 5, 36: 6, 38: 7, 39: 7}
# The two builds share a folder, so neither installs properly over the other.
_REMOVE = "pip uninstall -y onnxruntime onnxruntime-gpu"


class NotInstalled(DeviceError):
    """A back end whose packages are absent, as opposed to one that is there and does not work."""


@dataclass(frozen=True)
class Jetson:
    linux: str
    """The release of Jetson Linux, such as 36.4.3."""

    @property
    def jetpack(self) -> int | None:
        return _JETPACKS.get(int(self.linux.partition(".")[0]))


def jetson() -> Jetson | None:
    if not TEGRA_RELEASE.exists():
        return None
    found = re.search(r"R(\d+) .*?REVISION: ([\d.]+)", TEGRA_RELEASE.read_text())
    return Jetson(f"{found[1]}.{found[2]}") if found else None


def install(device: Device) -> str:
    """What to do to get this back end working."""
    board = jetson()
    if device == "cpu":
        command = f"{_REMOVE} && pip install '.[cpu]'"
    elif board is None:
        command = f"{_REMOVE} && pip install '.[cuda]'"
        if device == "tensorrt":
            command = "pip install '.[tensorrt]' (PyCUDA compiles against the CUDA toolkit's nvcc)"
    elif board.jetpack is not None and board.jetpack < 6:
        return "flash JetPack 6.1 or later"
    elif device == "tensorrt":
        command = (
            "sudo apt install nvidia-jetpack && python3 -m venv --system-site-packages .venv && "
            "PATH=/usr/local/cuda/bin:$PATH .venv/bin/pip install '.[cpu,tensorrt]'"
        )
    else:
        pins = " 'numpy<2' 'opencv-python-headless<4.12'" if board.jetpack == 6 else ""
        command = (
            f"{_REMOVE} && pip install WHEEL{pins} "
            "(WHEEL is onnxruntime-gpu for your JetPack, from NVIDIA's Jetson AI Lab)"
        )
    return f"from the project's folder, run: {command}"
