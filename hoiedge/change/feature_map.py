"""A backbone's feature map, kept for a stream and computed anew only where the picture changed."""

import math
from collections.abc import Iterable
from itertools import combinations

import cv2
import numpy as np

from hoiedge.bundles.manifest import Tiling
from hoiedge.change.difference import GRAIN, changed, lit_like, reduced
from hoiedge.core.arrays import Array, Floats, Image, Ints
from hoiedge.core.boxes import areas, union
from hoiedge.core.engine import Engine, Tensor
from hoiedge.core.stage import Request, Work

FEATURE_MAP = "feature_map"
REFRESH = 10.0
"""Seconds after which a cell is computed anew even if nothing seems to have changed."""
_STRIPS = 4
"""Stale cells are refreshed in this many parts. Narrower ones would lack context."""
_WHOLE = 0.8
"""The share of the picture from which a whole pass, being exact, is the better buy."""
_MOST_RECTANGLES = 24
_CALL = 0.01
"""What one more call of the engine costs, as a share of a whole pass."""


class FeatureMap:
    """The engine takes `image` [1, H, W, 3] and gives `feature_map` [rows, columns, channels].

    Without a tiling, every pass is a whole one and nothing is kept.
    """

    def __init__(self, engine: Engine, tiling: Tiling | None = None) -> None:
        self._engine = engine
        self._tiling = tiling
        self._features: Floats = np.zeros((0, 0, 0), np.float32)
        self._shape: tuple[int, ...] = ()
        self._seen: Image = np.zeros((0, 0, 3), np.uint8)
        """The reduced picture, each cell as it was when its features were computed."""
        self._times: Floats = np.zeros((0, 0))

    def update(self, image: Image, time: float, wholes: Iterable[Array] = ()) -> Work[Tensor]:
        """The map of `image` [H, W, 3], valid until the next update.

        `wholes` are boxes in its pixels that are computed as one if any part of them changed.
        """
        if self._tiling is None:
            return (yield from self._run(image))
        stride, margin = self._tiling.stride, self._tiling.margin
        now, step = reduced(image, stride), stride // GRAIN
        limits = np.array(now.shape[1::-1] * 2) // step
        rectangles = None
        if image.shape == self._shape and time - self._times.max() < REFRESH:
            before = lit_like(self._seen, now)
            squares = changed(before, now).reshape(limits[1], step, limits[0], step)
            around = np.ones((2 * self._tiling.reach + 1,) * 2, np.uint8)
            changes = cv2.dilate(np.asarray(squares.any((1, 3)), np.uint8), around) > 0
            cells = self._stale(changes, time, [box / stride for box in wholes])
            rectangles = _cover(cells, margin)
        if rectangles is None:
            self._features = yield from self._run(image)
            self._shape, self._seen = image.shape, now
            self._times = np.full(self._features.shape[:2], time)
            return self._features
        relit = lit_like(now, self._seen).round().clip(0, 255)
        for inner in rectangles:
            outer = _grown(inner, margin, limits)
            part = yield from self._run(image[_slices(outer * stride)])
            self._features[_slices(inner)] = part[_slices(inner - np.tile(outer[:2], 2))]
            # In the light of the other cells, so that flicker stays one gain for all.
            area = _slices(inner * step)
            self._seen[area] = relit[area]
            self._times[_slices(inner)] = time
        return self._features

    def _run(self, image: Image) -> Work[Tensor]:
        outputs = yield Request(self._engine, {"image": np.ascontiguousarray(image)[None]})
        return outputs[FEATURE_MAP]

    def _stale(self, changes: Array, time: float, wholes: list[Array]) -> Array:
        """The changed cells, the strip whose turn it is, and the boxes that those touch."""
        cells = changes.copy()
        strips = np.array_split(np.arange(cells.shape[1]), min(_STRIPS, cells.shape[1]))
        oldest = min(strips, key=lambda columns: self._times[:, columns].min())
        if time - self._times[:, oldest].min() >= REFRESH:
            cells[:, oldest] = True
        touched = cells.copy()
        for box in wholes:
            area = _slices(np.r_[np.floor(box[:2]), np.ceil(box[2:])].clip(0).astype(int))
            cells[area] |= touched[area].any()
        return cells


def _slices(box: Ints) -> tuple[slice, slice]:
    return slice(box[1], box[3]), slice(box[0], box[2])


def _grown(box: Ints, margin: int, limits: Ints) -> Ints:
    return np.asarray((box + margin * np.array([-1, -1, 1, 1])).clip(0, limits))


def _cover(cells: Array, margin: int) -> list[Ints] | None:
    """Rectangles over the set cells that are cheap to run with a margin; None if none are."""
    limits = np.array(cells.shape[::-1] * 2)

    def cost(box: Ints) -> float:
        return float(areas(_grown(box, margin, limits))) / cells.size + _CALL

    parts = cv2.connectedComponentsWithStats(cells.astype(np.uint8))[2][1:]
    if len(parts) > _MOST_RECTANGLES:
        return None
    boxes = [np.array([x, y, x + width, y + height]) for x, y, width, height, _ in parts]
    while len(boxes) > 1:
        costs = [*map(cost, boxes)]
        gain, a, b = max(
            (costs[a] + costs[b] - cost(union(boxes[a], boxes[b])), a, b)
            for a, b in combinations(range(len(boxes)), 2)
        )
        if gain < 0:
            break
        boxes[a] = union(boxes[a], boxes.pop(b))
    return boxes if math.fsum(map(cost, boxes)) < _WHOLE else None
