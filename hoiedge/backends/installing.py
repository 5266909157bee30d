"""Which kind of machine this is, and so what installs each back end on it."""

import ctypes
import platform
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from hoiedge.bundles.manifest import Device
from hoiedge.errors import DeviceError

TEGRA_RELEASE = Path("/etc/nv_tegra_release")
CPUS = Path("/sys/devices/system/cpu")
DRIVER = "libcuda.so.1"
OLDEST_TENSORRT = (10, 3)
_JETPACKS = {32: 4, 34: 5, 35: 5, 36: 6, 38: 7, 39: 7}
_FIRST_RUNTIME_FOR_CUDA_13 = (1, 27)
_RUN = "from the project's folder, run: "
# The two builds share a folder, so neither installs properly over the other.
_REMOVE = "pip uninstall -y onnxruntime onnxruntime-gpu"
# JetPack 6's own pip lets the system's packages into the build, which then fails.
_JETSON = (
    "sudo apt install nvidia-jetpack python3-venv python3-dev && "
    "python3 -m venv --system-site-packages .venv && . .venv/bin/activate && "
    "pip install --upgrade pip && PATH=/usr/local/cuda/bin:$PATH pip install '.[jetson]'"
)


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


def driver_cuda() -> tuple[int, int] | None:
    """The newest CUDA that NVIDIA's driver can run; None without a driver."""
    version = ctypes.c_int()
    try:
        ctypes.CDLL(DRIVER).cuDriverGetVersion(ctypes.byref(version))
    except OSError:
        return None
    return (version.value // 1000, version.value % 1000 // 10) if version.value else None


def release(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", version)[:2])


def installed(package: str) -> tuple[int, ...]:
    """Its major and minor version, found without importing it; empty if it is absent."""
    from importlib import metadata  # slow to import

    try:
        return release(metadata.version(package))
    except metadata.PackageNotFoundError:
        return ()


def abort_warning() -> str | None:
    """What to do first, where importing ONNX Runtime is known to end the process."""
    if platform.machine() != "aarch64" or not (CPUS / "online").exists():
        return None
    version = installed("onnxruntime") or installed("onnxruntime-gpu")
    all_online = (CPUS / "online").read_text() == (CPUS / "present").read_text()
    if all_online or not (1, 21) <= version <= (1, 24):
        return None
    return (
        f"ONNX Runtime {version[0]}.{version[1]} is known to abort while processor cores are "
        "offline, as some are now; first choose a power mode with every core (`sudo nvpmodel`), "
        "or install a release outside 1.21 to 1.24. TensorRT engines that are built do not need it"
    )


def install(device: Device) -> str:
    """What to do to get this back end working."""
    if board := jetson():
        return _install_on(board, device)
    if device == "cpu":
        return f"{_RUN}{_REMOVE} && pip install '.[cpu]'"
    if not (driver := driver_cuda()) or driver < (12, 0):
        return "install NVIDIA's driver 525 or later, then `hoiedge doctor` names the extra for it"
    fitting, present = min(driver[0], 13), _installed_for(device)
    if present and present <= fitting:
        other = "cuda" if device == "tensorrt" else "tensorrt"
        return (
            f"its packages are installed and fit the driver's CUDA {driver[0]}.{driver[1]}, so "
            f"check that `nvidia-smi` shows a GPU, or use the device '{other}'"
        )
    if device == "cuda":
        return f"{_RUN}{_REMOVE} && pip install '.[{'cuda' if fitting == 13 else 'cuda12'}]'"
    # The builds for CUDA 12 and 13 share their folders too.
    name = "tensorrt-rtx" if installed("tensorrt-rtx-cu13-libs") and fitting == 12 else "tensorrt"
    command = f"pip install '.[{name}{'' if fitting == 13 else '-cu12'}]'"
    if fitting == 12 and installed(f"{name}-cu13-libs"):
        parts = " ".join(name + part for part in ("", "-cu13", "-cu13-libs", "-cu13-bindings"))
        command = f"pip uninstall -y {parts} && {command}"
    if installed("pycuda") or shutil.which("nvcc"):
        return _RUN + command
    return f"put the nvcc of CUDA {fitting}'s toolkit on the PATH, for PyCUDA; then {_RUN}{command}"


def _install_on(board: Jetson, device: Device) -> str:
    # JetPack 6.0, on Jetson Linux 36.3, has TensorRT 8.
    if release(board.linux) < (36, 4):
        return "flash JetPack 6.1 or later"
    if device == "cpu":
        return f"{_RUN}{_REMOVE} && PATH=/usr/local/cuda/bin:$PATH pip install '.[jetson]'"
    if device == "tensorrt":
        return _RUN + _JETSON
    return (
        f"run: {_REMOVE} && pip install WHEEL 'numpy<2' "
        "(WHEEL is onnxruntime-gpu for your JetPack, from NVIDIA's Jetson AI Lab)"
    )


def _installed_for(device: Device) -> int | None:
    """The CUDA that the back end's packages were made for, if all of them are there."""
    if device == "cuda":
        runtime = installed("onnxruntime-gpu")
        cuda = 12 if runtime < _FIRST_RUNTIME_FOR_CUDA_13 else 13
        whole = runtime and installed(f"nvidia-cudnn-cu{cuda}") and not installed("onnxruntime")
        return cuda if whole else None
    for cuda in (13, 12) if installed("pycuda") else ():
        if installed(f"tensorrt-cu{cuda}-libs") >= OLDEST_TENSORRT:
            return cuda
        if installed(f"tensorrt-rtx-cu{cuda}-libs"):
            return cuda
    return None
