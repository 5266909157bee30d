"""A user's detector into a bundle, in each precision that suits it."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np
import onnx

from hoiedge.backends.onnx_runtime import CpuEngine
from hoiedge.bundles.manifest import DetectorSpec, Device, Graph, RelationSpec, Variant
from hoiedge.bundles.writer import BundleWriter
from hoiedge.core.arrays import Image
from hoiedge.core.boxes import iou
from hoiedge.core.labels import Vocabulary, tidy
from hoiedge.detection.detector import MIN_SIDE, Detections, Detector, prepare
from hoiedge.errors import InputError, UsageError, needs_extra
from hoiedge.results import PERSON
from hoiedge_export.detectors.ultralytics import load_checkpoint
from hoiedge_export.detectors.wrapped import Size, WrappedDetector, dimensions
from hoiedge_export.detectors.yolo import load_yolo
from hoiedge_export.foreign import describe, write_variants
from hoiedge_export.precision import to_int8

log = logging.getLogger("hoiedge.export")

MAX_SIDE = 4096
_INT8_AGREEMENT = 0.9
_SCORE_TOLERANCE = 0.15


def load_detector(
    source: str | Path, size: Size | None = None, labels: Sequence[str] = ()
) -> WrappedDetector:
    """An Ultralytics `.pt`, a YOLO `.onnx`, or a `transformers` detector's hub name or folder.

    `size` and `labels` replace the detector's own. Only ONNX does without PyTorch.
    """
    if size and not all(MIN_SIDE <= side <= MAX_SIDE for side in size):
        raise UsageError(f"a detector's width and height must be from {MIN_SIDE} to {MAX_SIDE}")
    path = Path(source)
    suffix = "" if path.is_dir() else path.suffix.lower()
    if suffix in (".pt", ".onnx"):
        if not path.is_file():
            raise InputError(f"there is no detector file {path}; download it and name its path")
        wrapped = (load_yolo if suffix == ".onnx" else load_checkpoint)(path, size, labels)
    elif path.is_file():
        raise InputError(f"{path} is neither .pt nor .onnx; bring the model that it was made from")
    else:
        with needs_extra("export", f"exporting {source}"):
            from hoiedge_export.detectors.transformers import load_transformers
        wrapped = load_transformers(str(source), size, labels)
    # Only what is called `person` becomes the subject of a pair.
    people = Vocabulary([PERSON])
    names = (PERSON if people.find(name) == 0 else tidy(name) for name in wrapped.labels)
    return replace(wrapped, labels=tuple(names), origin=describe(path))


def match_classes(labels: Sequence[str], classes: Sequence[str]) -> tuple[list[str], list[str]]:
    """The labels that mean none of the classes, and the classes that no label means."""
    vocabulary = Vocabulary(classes)
    rows = {label: vocabulary.find(label) for label in labels}
    reached = set(rows.values())  # `__background__`, in some models, is no class to reach
    return (
        [label for label, row in rows.items() if row is None],
        [name for row, name in enumerate(classes) if row not in reached and name[0] != "_"],
    )


def report_classes(labels: Sequence[str], relations: RelationSpec) -> None:
    """Say how a detector's classes fit the relation model's."""
    unknown, unreached = match_classes(labels, relations.classes)
    if unknown:
        kept = "general verbs and spatial" if relations.general_class else "spatial"
        log.info("unknown to the model, so with %s predicates only: %s", kept, ", ".join(unknown))
    if unreached:
        log.info("known to the model, but out of the detector's reach: %s", ", ".join(unreached))


def write_detector(
    wrapped: WrappedDetector,
    writer: BundleWriter,
    role: str = "detector",
    calibration: Sequence[Image] = (),
) -> tuple[DetectorSpec, Graph]:
    """FP16 for GPUs and FP32; with frames to calibrate on, also INT8, which is never a default."""
    spec = DetectorSpec(
        role, wrapped.labels, wrapped.resize, wrapped.low, wrapped.high, wrapped.overlap
    )
    variants = write_variants(writer, role, wrapped.model)
    if calibration:
        tensorrt = "tensorrt" in variants[0].devices
        variants += _write_int8(wrapped.model, spec, writer, calibration, tensorrt)
    return spec, Graph(tuple(variants), dimensions(spec.resize))


def _write_int8(
    model: onnx.ModelProto,
    spec: DetectorSpec,
    writer: BundleWriter,
    frames: Sequence[Image],
    tensorrt: bool,
) -> list[Variant]:
    def detections(graph: onnx.ModelProto) -> list[Detections]:
        return list(map(Detector(CpuEngine(graph.SerializeToString()), spec), frames))

    samples = [{"image": prepare(frame, spec.resize)[0]} for frame in frames]
    expected, variants = detections(model), []
    devices: tuple[Device, ...] = ("cpu", "tensorrt") if tensorrt else ("cpu",)
    for device in devices:
        quantised = to_int8(model, samples, symmetric=device == "tensorrt")
        agreement = _agreement(detections(quantised), expected, spec.high)
        kept = agreement >= _INT8_AGREEMENT
        log.info(
            "the INT8 %s for %s agrees with FP32 on %.0f%% of the detections%s",
            *(spec.graph, device, 100 * agreement, "" if kept else ", so it is left out"),
        )
        if kept:
            variants.append(writer.add(spec.graph, quantised, "int8", (device,)))
    return variants


def _agreement(found: Sequence[Detections], expected: Sequence[Detections], high: float) -> float:
    """The least of recall, precision and the share of tracks started, over confident detections.

    It is 0 where nothing is expected: such frames prove nothing.
    """
    recalled: list[bool] = []
    confirmed: list[bool] = []
    for ours, theirs in zip(found, expected, strict=True):
        matches = np.array(theirs.labels, str)[:, None] == np.array(ours.labels, str)
        matches &= iou(theirs.boxes[:, None], ours.boxes) > 0.5
        matches &= np.abs(theirs.scores[:, None] - ours.scores) <= _SCORE_TOLERANCE
        recalled += matches.any(1)[theirs.scores >= high].tolist()
        confirmed += matches.any(0)[ours.scores >= high].tolist()
    if not recalled or not confirmed:
        return 0
    return min(fmean(recalled), fmean(confirmed), len(confirmed) / len(recalled))
