"""A finer look around distant people, for the small things that scaling a large picture loses."""

import numpy as np
from msgspec.structs import replace

from hoiedge.bundles.manifest import Resize
from hoiedge.core.arrays import Floats, Image, Ints
from hoiedge.core.boxes import areas, centres, intersection, iou, sizes
from hoiedge.core.stage import Work
from hoiedge.detection.detector import Detections, Detector
from hoiedge.results import PERSON

_DISTANT = 0.4
"""A person is distant up to this share of the picture's short side."""
_WINDOW = 2.0
"""The side of the square that is looked at, in the person's heights."""
_SIDE = 384
"""Of that square, as the detector sees it."""
_GAIN = 2.0
"""How much more detail it must show than the whole picture did."""
_WINDOWS, _CROWD = 2, 6
"""The most that are looked at, and the distant people beyond which so few would be no use."""
_SMALL = 32
"""In pixels of the whole picture's input: what is larger is left to the whole picture."""
_SAME_IOU = 0.3


def with_small_objects(
    detector: Detector, frame: Image, found: Detections, scale: Floats, weak: bool
) -> Work[Detections]:
    """`found`, with what the windows add. `scale` is that at which the whole frame was seen."""
    if detector.spec.resize.mode != "fit":  # each window would cost as much as the whole picture
        return found
    finer = detector.with_spec(replace(detector.spec, resize=Resize("fit", (_SIDE, _SIDE))))
    for window in _windows(found.people(detector.spec.high), frame, float(scale.max())):
        left, top, right, bottom = window
        near = yield from finer.detect(frame[top:bottom, left:right], weak)
        boxes = (near.boxes + np.tile(window[:2], 2)).astype(np.float32)
        whole = ((boxes[:, :2] > window[:2] + 1) & (boxes[:, 2:] < window[2:] - 1)).all(1)
        small = (sizes(boxes) * scale).max(1) <= _SMALL
        things = np.array([label != PERSON for label in near.labels], bool)
        rows = np.flatnonzero(whole & small & things)
        found = _merged(found, boxes[rows], near.scores[rows], [near.labels[k] for k in rows])
    return found


def _windows(people: Floats, frame: Image, scale: float) -> list[Ints]:
    """Around the nearest of the distant people, which keeps the choice steady over time."""
    limits, heights = np.array(frame.shape[1::-1]), sizes(people).max(1)
    sides = np.maximum(_WINDOW * heights, _SIDE)
    distant = (heights <= _DISTANT * limits.min()) & (_SIDE / sides >= _GAIN * scale)
    windows: list[Ints] = []
    for row in np.argsort(-heights, kind="stable") if distant.sum() <= _CROWD else ():
        box, size = people[row], np.minimum(sides[row], limits)
        if distant[row] and not any(intersection(box, w) >= 0.99 * areas(box) for w in windows):
            corner = (centres(box) - size / 2).clip(0, limits - size)
            windows.append(np.r_[corner, corner + size].astype(np.int64))
    return windows[:_WINDOWS]


def _merged(found: Detections, boxes: Floats, scores: Floats, labels: list[str]) -> Detections:
    """Of an old and a new detection of one thing, the stronger stays."""
    same = iou(found.boxes[:, None], boxes) > _SAME_IOU
    same &= np.array([label != PERSON for label in found.labels], bool)[:, None]
    stronger = found.scores[:, None] >= scores
    kept = np.r_[~(same & ~stronger).any(1), ~(same & stronger).any(0)]
    every = np.r_[found.scores, scores]
    rows = np.flatnonzero(kept)[np.argsort(-every[kept], kind="stable")]
    names = (*found.labels, *labels)

    def padded(part: Floats | None) -> Floats | None:
        if part is None:
            return None
        unknown = np.full((len(boxes), *part.shape[1:]), np.nan)
        return np.asarray(np.concatenate([part, unknown])[rows])

    return Detections(
        np.concatenate([found.boxes, boxes])[rows],
        every[rows],
        tuple(names[row] for row in rows),
        padded(found.heads),
        padded(found.hands),
    )
