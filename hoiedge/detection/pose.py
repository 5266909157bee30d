"""Heads and hands from COCO's 17 body keypoints."""

import numpy as np

from hoiedge.core.arrays import Floats

KEYPOINTS = 17
_FACE, _SHOULDERS, _WRISTS = slice(0, 5), slice(5, 7), slice(9, 11)
_CONFIDENT = 0.5
# A head is about this many times as tall as its nose, eyes and ears are spread, and as its middle
# is far from the shoulders' middle. Turning or bowing shortens one of the two, seldom both.
_PER_SPREAD, _PER_NECK = 1.5, 0.9
_WIDTH_PER_HEIGHT = 0.85


def heads_and_hands(points: Floats, confidence: Floats) -> tuple[Floats, Floats]:
    """Head boxes [N, 4] and wrists [N, 2, 2] of points [N, 17, 2]; NaN where they are not seen."""
    seen = confidence >= _CONFIDENT
    points = np.where(seen[..., None], points, np.float32("nan"))
    low, high = np.fmin.reduce(points[:, _FACE], 1), np.fmax.reduce(points[:, _FACE], 1)
    middle = (low + high) / 2
    neck = np.linalg.norm(points[:, _SHOULDERS].mean(1) - middle, axis=1)
    height = np.fmax(_PER_SPREAD * np.linalg.norm(high - low, axis=1), _PER_NECK * neck)
    half = height[:, None] * np.array([_WIDTH_PER_HEIGHT / 2, 0.5], np.float32)
    heads = np.concatenate([middle - half, middle + half], 1)
    heads[(seen[:, _FACE].sum(1) < 2) | ~(height > 0)] = np.nan
    return heads, points[:, _WRISTS]
