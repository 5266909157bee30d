"""What a figure was measured on."""

import platform
import re
import shutil
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

from hoiedge import __version__
from hoiedge.backends.onnx_runtime import usable_cores

_LIBRARIES = re.compile(r"numpy|onnxruntime(-gpu)?|tensorrt(.cu\d+)?|torch|av")


def _field(path: str, pattern: str) -> str | None:
    found = Path(path).exists() and re.search(pattern, Path(path).read_text(), re.MULTILINE)
    return found[1] if found else None


def hardware(device: str) -> dict[str, str | int]:
    found: dict[str, str | int] = {
        "cpu": _field("/proc/cpuinfo", r"^model name\s*: (.+)") or platform.machine(),
        "cores": usable_cores(),
        "system": f"{platform.system()} {platform.machine()}",
    }
    if board := _field("/proc/device-tree/model", r"([^\0]+)"):
        found["board"] = board
    if device != "cpu" and shutil.which("nvidia-smi"):
        query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
        names = subprocess.run(query, capture_output=True, text=True, check=False).stdout
        found["gpu"] = ", ".join(names.splitlines())
    return found


def versions() -> dict[str, str]:
    installed = {d.name: d.version for d in distributions() if _LIBRARIES.fullmatch(d.name or "")}
    return {"hoiedge": __version__, "python": platform.python_version(), **installed}


def peak_memory_mb() -> float | None:
    """The most that this process has held in main memory, where the system tells."""
    # On Linux, getrusage would count what the parent process held too.
    if kilobytes := _field("/proc/self/status", r"^VmHWM:\s*(\d+)"):
        return int(kilobytes) * 1024 / 1e6
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return None
