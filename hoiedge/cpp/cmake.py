"""The CMake package, filled in for the Python that is running.

Its place alone could not tell CMake which that is: an editable install lies outside every
environment, and may serve several.
"""

import hashlib
import json
import shlex
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from hoiedge.core.files import atomic, cache_folder
from hoiedge.errors import HoiEdgeError

_FOLDER = Path(__file__).parent


def cmake_folder() -> Path:
    """A folder that holds hoiedgeConfig.cmake."""
    values: dict[str, Sequence[Path | str]] = {
        "SOURCES": sorted(_FOLDER.glob("src/*.cpp")),
        "HEADERS": [_FOLDER / "include"],
        "DEFINITION": [f"HOIEDGE_PYTHON={json.dumps(sys.executable, ensure_ascii=False)}"],
        "PYTHON_HEADERS": [_python_headers()],
        "PYTHON_LIBRARIES": _python_libraries(),
    }
    text = (_FOLDER / "hoiedgeConfig.cmake.in").read_text()
    for name, items in values.items():
        text = text.replace(f"@{name}@", " ".join(f"[==[{item}]==]" for item in items))
    # One folder per environment: a build tree that names it follows an upgrade of the package.
    folder = cache_folder() / "cmake" / hashlib.sha256(sys.prefix.encode()).hexdigest()[:16]
    config = folder / "hoiedgeConfig.cmake"
    if not config.exists() or config.read_text("utf-8") != text:
        with atomic(config) as draft:
            draft.write_text(text, "utf-8")
    return folder.absolute()


def _python_headers() -> Path:
    folder = Path(sysconfig.get_path("include"))
    if not (folder / "Python.h").exists():
        raise HoiEdgeError(f"{folder} has no Python.h; {_install_advice()}")
    return folder


def _python_libraries() -> list[str]:
    """What a program links in order to hold this Python."""
    config = sysconfig.get_config_vars()
    name = f"libpython{config['LDVERSION']}"
    # The recorded folders are wrong for a Python that was moved after it was built.
    folders = [Path(sys.base_prefix, "lib"), Path(config["LIBDIR"]), Path(config["LIBPL"])]
    if shared := _find(f"{name}.so", folders):
        # CMake's own run path ends at `cmake --install`, and the system's Python would then load.
        return [str(shared), f"-Wl,-rpath,{shared.resolve().parent}"]
    if static := _find(f"{name}-pic.a", folders) or _find(f"{name}.a", folders):
        # Extension modules take Python's symbols from the program, so it must export them all.
        needed = " ".join(config.get(key) or "" for key in ("MODLIBS", "LIBS", "SYSLIBS"))
        return [
            f"-Wl,--export-dynamic,--whole-archive,{static},--no-whole-archive",
            *(flag for flag in shlex.split(needed) if flag.startswith(("-l", "-L"))),
        ]
    raise HoiEdgeError(f"{sys.executable} comes without {name}.so or {name}.a; {_install_advice()}")


def _find(name: str, folders: list[Path]) -> Path | None:
    return next((folder / name for folder in folders if (folder / name).exists()), None)


def _install_advice() -> str:
    return (
        f"install Python's development files (apt install python{sysconfig.get_python_version()}"
        "-dev), or use a Python configured with --enable-shared"
    )
