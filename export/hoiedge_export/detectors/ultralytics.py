"""An Ultralytics checkpoint, turned into ONNX by Ultralytics in a process of its own.

That package reads its switches when it is imported and changes global settings as it does, so only
a fresh process is sure not to install packages, call home or unpickle without restriction.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from hoiedge.errors import InputError
from hoiedge_export.detectors.wrapped import Size, WrappedDetector
from hoiedge_export.detectors.yolo import check_size, load_yolo
from hoiedge_export.onnx_graphs import OPSET

SWITCHES = {
    "YOLO_AUTOINSTALL": "false",
    "YOLO_OFFLINE": "true",
    "YOLO_VERBOSE": "false",
    "ULTRALYTICS_SAFE_LOAD": "true",
}
_EXPORT = f"""
import sys
from ultralytics import YOLO, utils

if not getattr(utils, "SAFE_LOAD", False):
    sys.exit("this release of ultralytics cannot load a checkpoint safely; upgrade it")
size = {{"imgsz": [int(side) for side in sys.argv[1:]]}} if sys.argv[1:] else {{}}
try:
    YOLO("model.pt").export(format="onnx", opset={OPSET}, simplify=False, device="cpu", **size)
except Exception as error:
    sys.exit(f"{{error}}".splitlines()[0])
"""


def load_checkpoint(
    path: Path, size: Size | None = None, labels: Sequence[str] = ()
) -> WrappedDetector:
    """Without a `size`, it takes the one that it was trained at."""
    if find_spec("ultralytics") is None:
        raise InputError(
            f"reading {path} needs Ultralytics (AGPL); from the project's folder, run: "
            "pip install '.[ultralytics]'. Or bring the model's ONNX file."
        )
    if size:
        check_size(size)
    with TemporaryDirectory() as folder:
        # Ultralytics writes beside the checkpoint, where the user may have a file of that name.
        shutil.copyfile(path, Path(folder, "model.pt"))
        done = subprocess.run(
            [sys.executable, "-c", _EXPORT, *map(str, reversed(size or ()))],
            cwd=folder,
            env=os.environ | SWITCHES | {"YOLO_CONFIG_DIR": folder},
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode:
            lines = done.stderr.strip().splitlines() or [f"exit status {done.returncode}"]
            raise InputError(
                f"Ultralytics cannot export {path}: {lines[-1].replace('model.pt', path.name)} "
                "For a legacy YOLOv5 checkpoint, bring the ONNX file from YOLOv5's own export.py."
            )
        exported = Path(folder, "model.onnx").rename(Path(folder, path.name))
        try:
            return load_yolo(exported, None, labels)
        except InputError as error:
            raise InputError(str(error).replace(str(exported), str(path))) from error
