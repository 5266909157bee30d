"""The gaze model and the authors' detectors that the user names at export, loaded and checked."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

from hoiedge.core.arrays import Image
from hoiedge.errors import InputError, UsageError, needs_extra
from hoiedge_export.assembly import GAZE, GazeModel
from hoiedge_export.detectors.pack import load_detector
from hoiedge_export.detectors.wrapped import WrappedDetector
from hoiedge_export.foreign import describe
from hoiedge_export.gazelle import load_gazelle, write_gazelle
from hoiedge_export.paper.vocabularies import VIDHOI_CLASSES

log = logging.getLogger("hoiedge.export")


def authors_detector(weights: Path, heads: bool = False) -> WrappedDetector | None:
    """The paper's object or head detector, if its weights folder has it as ONNX."""
    path = weights / "yolov5" / ("crowdhuman_yolov5m.onnx" if heads else "vidor_yolov5l.onnx")
    if path.is_file():
        found = load_detector(path, labels=("person", "head") if heads else VIDHOI_CLASSES)
        return found if heads else replace(found, high=0.4, overlap=0.5)
    if path.with_suffix(".pt").is_file():
        log.warning(
            "%s is passed over; to use it, run YOLOv5's `export.py --include onnx` on it",
            path.with_suffix(".pt"),
        )
    return None


def choose_gaze(
    name: str,
    calibration: Sequence[Image],
    precisions: Sequence[str],
    devices: Sequence[str],
    report: Callable[[object], object],
) -> GazeModel | Literal["base"] | None:
    """`starter`, `none`, or a file."""
    if name.lower() in ("starter", "none"):
        return "base" if name.lower() == "starter" else None
    path = Path(name)
    if path.suffix.lower() not in (".pt", ".onnx"):
        raise UsageError(
            f"--gaze takes starter, none, Chong's .pt file or a Gaze-LLE .onnx file, not {path}"
        )
    if not path.is_file():
        raise InputError(f"there is no gaze model {path}; download it and name its path")
    if path.suffix.lower() == ".onnx":
        return GazeModel(partial(write_gazelle, load_gazelle(path), role=GAZE), describe(path))
    with needs_extra("export", "exporting Chong's model"):
        from hoiedge_export.paper.gaze_export import export_gaze
        from hoiedge_export.paper.variants import Variants, choose_forms
        from hoiedge_export.paper.weights import load_gaze
    model, forms = load_gaze(path), choose_forms(precisions, devices)
    return GazeModel(
        lambda writer: export_gaze(model, Variants(writer, forms, report), calibration),
        describe(path),
    )
