"""A detector graph, with the scaling before it and the thinning out after it."""

from dataclasses import dataclass

import numpy as np

from hoiedge.arrays import Floats, Image, Ints
from hoiedge.backends.engine import Engine
from hoiedge.backends.offer import require
from hoiedge.boxes import iou, sizes
from hoiedge.bundles.manifest import DetectorSpec, Resize
from hoiedge.video.scaling import scaled

_LETTERBOX_GREY = 114
MIN_SIDE = 32


@dataclass(frozen=True)
class Detections:
    """The strongest first."""

    boxes: Floats
    """[N, 4] in the frame's pixels."""
    scores: Floats
    labels: tuple[str, ...]
    heads: Floats | None = None
    """[N, 4] from a pose detector, NaN where unknown."""
    hands: Floats | None = None
    """[N, 2, 2] from a pose detector: the left and right wrist, NaN where unknown."""


def prepare(frame: Image, resize: Resize) -> tuple[Image, Floats]:
    """The graph's input [1, H, W, 3], and the box of the frame's pixels that it covers."""
    height, width = frame.shape[:2]
    whole = np.array([0, 0, width, height], np.float32)
    if resize.mode == "stretch":
        return scaled(frame, *resize.size)[None], whole
    sides = sorted((width, height), reverse=True) if resize.mode == "fit" else (width, height)
    factor = min(limit / side for limit, side in zip(resize.size, sides, strict=True))
    inner = [max(round(side * factor), MIN_SIDE) for side in (width, height)]
    picture = scaled(frame, *inner)
    if resize.mode == "fit":
        return picture[None], whole
    left, top = ((outer - side) // 2 for outer, side in zip(resize.size, inner, strict=True))
    canvas = np.full((1, *resize.size[::-1], 3), _LETTERBOX_GREY, np.uint8)
    canvas[0, top : top + inner[1], left : left + inner[0]] = picture
    covered = np.array([-left, -top, resize.size[0] - left, resize.size[1] - top], np.float32)
    return canvas, covered * np.tile(whole[2:] / np.array(inner, np.float32), 2)


def suppress(boxes: Floats, classes: Ints, overlap: float) -> list[int]:
    """The rows that survive non-maximum suppression within each class; the strongest come first."""
    rivals = (iou(boxes[:, None], boxes) > overlap) & (classes[:, None] == classes)
    beaten = np.zeros(len(boxes), bool)
    kept = []
    for row in range(len(boxes)):
        if not beaten[row]:
            kept.append(row)
            beaten |= rivals[row]
    return kept


class Detector:
    def __init__(self, engine: Engine, spec: DetectorSpec) -> None:
        require(spec.graph, "input", engine.inputs, {"image"})
        require(spec.graph, "output", ("boxes", "scores", "classes"), set(engine.outputs))
        self.spec = spec
        self._engine = engine

    def __call__(self, frame: Image) -> Detections:
        image, covered = prepare(frame, self.spec.resize)
        found = self._engine.run({"image": image})
        rows = np.argsort(-found["scores"], kind="stable")
        rows = rows[found["scores"][rows] >= self.spec.low]
        rows = rows[suppress(found["boxes"][rows], found["classes"][rows], self.spec.overlap)]
        boxes = found["boxes"][rows] * np.tile(sizes(covered), 2) + np.tile(covered[:2], 2)
        boxes = boxes.clip(0, np.tile(frame.shape[1::-1], 2)).astype(np.float32)
        inside = (sizes(boxes) > 0).all(1)
        rows = rows[inside]
        labels = tuple(self.spec.labels[k] for k in found["classes"][rows])
        return Detections(boxes[inside], found["scores"][rows], labels)
