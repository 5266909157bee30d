"""The detectors and the gaze model that the user names at export, loaded and checked."""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from hoiedge.bundles.manifest import Graph
from hoiedge.bundles.starter import starter_bundle
from hoiedge.bundles.writer import BundleWriter
from hoiedge.core.arrays import Image
from hoiedge.core.files import sha256
from hoiedge.errors import InputError, UsageError, needs_extra
from hoiedge_export.detectors.candidate import Candidate, Size
from hoiedge_export.detectors.pack import load_detector
from hoiedge_export.gazelle import load_gazelle, write_gazelle
from hoiedge_export.paper.vocabularies import VIDHOI_CLASSES
from hoiedge_export.perception import GAZE, Follower, Perception

log = logging.getLogger("hoiedge.export")


@dataclass(frozen=True)
class Detecting:
    """A detector as the user names it."""

    source: str | Path
    labels: Sequence[str] = ()
    size: Size | None = None
    thresholds: tuple[float, float] | None = None
    """The score that starts a track and the greatest overlap, in place of its kind's own."""

    def load(self) -> Candidate:
        candidate = load_detector(self.source, self.size, self.labels)
        if self.thresholds is None:
            return candidate
        score, overlap = self.thresholds
        return replace(candidate, high=score, overlap=overlap)


def authors_detectors(weights: Path) -> tuple[Detecting | None, Detecting | None]:
    """The paper's object and head detectors, where its weights folder has them as ONNX."""
    objects, heads = (
        weights / "yolov5" / f"{n}.onnx" for n in ("vidor_yolov5l", "crowdhuman_yolov5m")
    )
    for path in (objects, heads):
        if not path.is_file() and path.with_suffix(".pt").is_file():
            log.warning(
                "%s is passed over; to use it, run YOLOv5's `export.py --include onnx` on it",
                path.with_suffix(".pt"),
            )
    return (
        Detecting(objects, VIDHOI_CLASSES, thresholds=(0.4, 0.5)) if objects.is_file() else None,
        Detecting(heads, ("person", "head")) if heads.is_file() else None,
    )


@dataclass(frozen=True)
class Choices:
    detector: Detecting | None
    head_detector: Detecting | None
    gaze: str
    """`starter`, `none`, or a file."""

    def load(
        self,
        calibration: Sequence[Image],
        precisions: Collection[str],
        devices: Collection[str],
        report: Callable[[object], object],
    ) -> Perception:
        follower: Follower = "starter" if self.gaze.lower() == "starter" else None
        credit = {}
        if self.gaze.lower() not in ("starter", "none"):
            follower = _follower(Path(self.gaze), calibration, precisions, devices, report)
            credit[GAZE] = describe(self.gaze)
        named = {"detector": self.detector, "head_detector": self.head_detector}
        credit |= {role: describe(one.source) for role, one in named.items() if one}
        detector, heads = (one.load() if one else None for one in named.values())
        return Perception(starter_bundle(), detector, heads, follower, calibration, credit)


def _follower(
    path: Path,
    calibration: Sequence[Image],
    precisions: Collection[str],
    devices: Collection[str],
    report: Callable[[object], object],
) -> Follower:
    if path.suffix.lower() not in (".pt", ".onnx"):
        raise UsageError(
            f"--gaze takes starter, none, Chong's .pt file or a Gaze-LLE .onnx file, not {path}"
        )
    if not path.is_file():
        raise InputError(f"there is no gaze model {path}; download it and name its path")
    if path.suffix.lower() == ".onnx":
        return partial(write_gazelle, load_gazelle(path), role=GAZE)
    with needs_extra("export", "exporting Chong's model"):
        from hoiedge_export.paper.gaze_export import export_gaze
        from hoiedge_export.paper.variants import Variants, choose_forms
        from hoiedge_export.paper.weights import load_gaze
    model = load_gaze(path)

    def write(writer: BundleWriter) -> Graph:
        variants = Variants(writer, choose_forms(precisions, devices), report)
        return export_gaze(model, variants, calibration)

    return write


def describe(source: str | Path) -> str:
    """A file by its name and hash, for a manifest; a folder's place is nobody else's business."""
    path = Path(source)
    if path.is_file():
        return f"{path.name}, sha256 {sha256(path)}"
    return path.resolve().name if path.is_dir() else str(source)
