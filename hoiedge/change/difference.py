"""Where a picture differs from an earlier one, beyond sensor noise and flicker."""

import cv2
import numpy as np

from hoiedge.core.arrays import Array, Image

GRAIN = 4
"""Pixels along each side of a square that is averaged, and compared as one."""
_FLICKER = 0.15
"""The change in gain from which the light has changed."""
_BANDS = 0.06
"""The gain by which a row may differ from the rest, as under a rolling shutter."""
_CONTRAST, _LEAST_LEVELS, _USUAL_LEVELS = 0.3, 5, 14
"""A change is this share of the picture's standard deviation, within these grey levels."""
_NOISE, _MOST_NOISE = 4.5, 9
"""It is also this many times the median difference, which above these levels is no noise."""


def reduced(image: Image, multiple: int = GRAIN) -> Image:
    """For `changed`. The picture is first extended to a multiple of that many pixels."""
    below, right = (-side % multiple for side in image.shape[:2])
    whole = cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_REPLICATE)
    return cv2.resize(whole, None, fx=1 / GRAIN, fy=1 / GRAIN, interpolation=cv2.INTER_AREA)


def lit_like(image: Image, other: Image) -> Array:
    """`image` in floating point, with the gain of `other`, as far as flicker could explain it."""
    gains = (other[:, ::2, 1] + np.float32(16)) / (image[:, ::2, 1] + np.float32(16))
    overall = np.clip(np.median(gains[::2]), 1 - _FLICKER, 1 + _FLICKER)
    rows = np.median(gains, 1).clip(overall - _BANDS, overall + _BANDS)
    return np.asarray((image + np.float32(16)) * rows[:, None, None] - 16, np.float32)


def changed(before: Array, now: Image) -> Array:
    """A mask over two reduced pictures, the first made `lit_like` the second.

    All of it is set where they differ throughout: the camera has moved or the light has changed.
    """
    blue, green, red = cv2.split(np.abs(before - now))
    differences = np.maximum(np.maximum(blue, green), red)
    noise = float(np.median(differences[::2, ::2]))
    if noise > _MOST_NOISE:
        return np.ones(differences.shape, bool)
    least = np.clip(_CONTRAST * now[::2, ::2].std(), _LEAST_LEVELS, _USUAL_LEVELS)
    mask = differences > max(least, _NOISE * noise)
    # A lone square is noise, or an edge that the codec has redrawn.
    neighbours = cv2.boxFilter(mask.astype(np.uint8), -1, (3, 3), normalize=False)
    return np.asarray(mask & (neighbours >= 3))
