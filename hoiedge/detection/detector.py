"""A detector graph, with the scaling before it and the thinning out after it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from hoiedge.backends.loader import Engines
from hoiedge.backends.offer import require
from hoiedge.bundles.manifest import DetectorSpec, Resize
from hoiedge.change.feature_map import FEATURE_MAP, FeatureMap
from hoiedge.core.arrays import Floats, Image, Ints
from hoiedge.core.boxes import sizes
from hoiedge.core.engine import Engine, Tensor
from hoiedge.core.scaling import scaled
from hoiedge.core.stage import Request, Work, complete
from hoiedge.detection.pose import heads_and_hands
from hoiedge.results import PERSON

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

    def people(self, least: float) -> Floats:
        """The boxes of those with at least that score."""
        is_person = np.array([label == PERSON for label in self.labels], bool)
        return np.asarray(self.boxes[is_person & (self.scores >= least)])


def prepare(frame: Image, resize: Resize) -> tuple[Image, Floats]:
    """The graph's input [1, H, W, 3], and the box of the frame's pixels that it covers."""
    height, width = frame.shape[:2]
    whole = np.array([0, 0, width, height], np.float32)
    if resize.mode == "stretch":
        return scaled(frame, *resize.size)[None], whole
    if resize.mode == "short_side":
        most, short = resize.size
        size = [min(short * side // min(width, height), most) for side in (width, height)]
        return cv2.resize(frame, size)[None], whole
    sides = sorted((width, height), reverse=True) if resize.mode == "fit" else (width, height)
    factor = min(limit / side for limit, side in zip(resize.size, sides, strict=True))
    if resize.mode == "fit" and resize.enlargement:
        factor = min(factor, resize.enlargement)
    inner = [max(round(side * factor), MIN_SIDE) for side in (width, height)]
    picture = scaled(frame, *inner)
    if resize.mode == "fit":
        return picture[None], whole
    left, top = ((outer - side) // 2 for outer, side in zip(resize.size, inner, strict=True))
    canvas = np.full((1, *resize.size[::-1], 3), _LETTERBOX_GREY, np.uint8)
    canvas[0, top : top + inner[1], left : left + inner[0]] = picture
    covered = np.array([-left, -top, resize.size[0] - left, resize.size[1] - top], np.float32)
    return canvas, covered * np.tile(whole[2:] / np.array(inner, np.float32), 2)


def suppress(boxes: Floats, scores: Floats, classes: Ints, overlap: float) -> Ints:
    """The rows that survive non-maximum suppression within each class; the strongest come first."""
    # OpenCV keeps classes apart by shifting their boxes, which holds only for positive corners.
    corners = boxes[:, :2] - boxes.min(initial=0)
    rectangles = np.concatenate([corners, sizes(boxes)], 1).tolist()
    kept = cv2.dnn.NMSBoxesBatched(rectangles, scores.tolist(), classes.tolist(), 0, overlap)
    return np.asarray(kept, np.int64)


class Detector:
    """The graph gives `boxes` [N, 4] in fractions of its input, `scores` and `classes` [N].

    A pose detector adds `keypoints` [N, 17, 3]: x and y as fractions, and a confidence.
    """

    def __init__(self, engine: Engine, spec: DetectorSpec, backbone: Engine | None = None) -> None:
        if backbone:
            require(str(spec.backbone), "input", backbone.inputs, {"image"})
            require(str(spec.backbone), "output", (FEATURE_MAP,), set(backbone.outputs))
        require(spec.graph, "input", engine.inputs, {FEATURE_MAP if backbone else "image"})
        require(spec.graph, "output", ("boxes", "scores", "classes"), set(engine.outputs))
        self.spec = spec
        self.backbone = backbone
        self._engine = engine
        # Classes with one label (`adult` and `child` as `person`) suppress each other.
        self._kinds = np.unique(spec.labels, return_inverse=True)[1]

    @classmethod
    def load(cls, engines: Engines, spec: DetectorSpec) -> "Detector":
        return cls(engines[spec.graph], spec, engines[spec.backbone] if spec.backbone else None)

    def with_spec(self, spec: DetectorSpec) -> "Detector":
        return Detector(self._engine, spec, self.backbone)

    def __call__(self, frame: Image) -> Detections:
        return complete(self.detect(frame))

    def detect(self, frame: Image, weak: bool = False) -> Work[Detections]:
        """With `weak`, detections down to an eighth of the `low` score are included."""
        image, covered = prepare(frame, self.spec.resize)
        features = None
        if self.backbone:
            features = yield from FeatureMap(self.backbone).update(image[0], 0)
        offered = {"image": image, FEATURE_MAP: features}
        return (yield from self.finish(offered, covered, frame.shape[1::-1], weak))

    def finish(
        self, offered: Mapping[str, Tensor], covered: Floats, size: Sequence[int], weak: bool
    ) -> Work[Detections]:
        """The work after the backbone, for a frame of that width and height."""
        found = yield Request(self._engine, offered)
        boxes, scores, classes = found["boxes"], found["scores"], found["classes"]
        rows = np.flatnonzero(scores >= self.spec.low / (8 if weak else 1))
        rows = rows[np.isfinite(boxes[rows]).all(1)]
        kinds = self._kinds[classes[rows]]
        rows = rows[suppress(boxes[rows], scores[rows], kinds, self.spec.overlap)]

        def in_pixels(points: Floats) -> Floats:
            placed = points * sizes(covered) + covered[:2]
            return np.asarray(placed, np.float32)

        limits = np.array(size, np.float32)
        boxes = in_pixels(boxes[rows].reshape(-1, 2, 2)).clip(0, limits).reshape(-1, 4)
        inside = (sizes(boxes) > 0).all(1)
        rows = rows[inside]
        heads = hands = None
        if "keypoints" in found:
            keypoints = found["keypoints"][rows]
            heads, hands = heads_and_hands(in_pixels(keypoints[..., :2]), keypoints[..., 2])
        labels = tuple(self.spec.labels[k] for k in classes[rows])
        return Detections(boxes[inside], scores[rows], labels, heads, hands)
