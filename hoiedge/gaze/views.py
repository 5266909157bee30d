"""The tensors that a frame and its heads offer to a gaze graph."""

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

from hoiedge.backends.offer import Offer
from hoiedge.core.arrays import Array, Floats, Image, Ints
from hoiedge.results import Box

VIEW_SIZE = 224
_BAND = 16


def pixel_box(box: Box, image: Image) -> tuple[int, int, int, int] | None:
    """The box in whole pixels within the picture, or None if nothing of it is left."""
    height, width = image.shape[:2]
    left, top, right, bottom = (int(v) for v in np.clip(box, 0, (width, height) * 2))
    return (left, top, right, bottom) if right > left and bottom > top else None


def _resampled(rows: Array) -> Floats:
    """To 224 rows, by a triangle filter that widens as it shrinks, as PyTorch's does.

    OpenCV has no such filter, and a gaze model notices the difference.
    """
    step = len(rows) / VIEW_SIZE
    reach, bands = max(step, 1.0), []
    # In bands, since each row of the result reads only a few.
    for centres in ((np.arange(VIEW_SIZE) + 0.5) * step - 0.5).reshape(-1, _BAND):
        first, end = max(0, int(centres[0] - reach)), min(len(rows), int(centres[-1] + reach) + 1)
        weights = (1 - np.abs(np.arange(first, end) - centres[:, None]) / reach).clip(0)
        weights = (weights / weights.sum(1, keepdims=True)).astype(np.float32)
        bands.append(weights @ rows[first:end].astype(np.float32).reshape(end - first, -1))
    return np.concatenate(bands).reshape(VIEW_SIZE, *rows.shape[1:])


def _view(image: Image) -> Floats:
    return np.asarray(cv2.transpose(_resampled(cv2.transpose(_resampled(image)))), np.float32)


def _coverage(start: int, end: int, length: int) -> Floats:
    """[VIEW_SIZE]: one side of a box's mask. The mask is the product of its two sides."""
    side = np.zeros((1, length), np.float32)
    side[:, start:end] = 1
    return np.asarray(cv2.resize(side, (VIEW_SIZE, 1))[0], np.float32)


class Views(Offer):
    """One frame and N heads, each at least partly within it."""

    def __init__(self, image: Image, heads: Sequence[Box]) -> None:
        self._image = image
        self._heads = heads
        self._pixels: Ints = np.array([pixel_box(head, image) for head in heads], np.int64)

    @cached_property
    def frame(self) -> Image:
        """[height, width, 3], BGR."""
        return np.ascontiguousarray(self._image)

    @cached_property
    def size(self) -> Floats:
        """[2]: the frame's width and height."""
        return np.array(self._image.shape[1::-1], np.float32)

    @cached_property
    def heads(self) -> Floats:
        """[N, 4] in pixels."""
        return np.array(self._heads, np.float32)

    @cached_property
    def scene_view(self) -> Floats:
        """[224, 224, 3]: the frame stretched, BGR from 0 to 255."""
        return _view(self._image)

    @cached_property
    def head_views(self) -> Floats:
        """[N, 224, 224, 3]: each head's crop, likewise."""
        return np.stack([_view(self._image[t:b, left:r]) for left, t, r, b in self._pixels])

    @cached_property
    def head_masks(self) -> Floats:
        """[N, 224, 224]: 1 where the head is in `scene_view`."""
        height, width = self._image.shape[:2]
        return np.stack(
            [
                np.outer(_coverage(top, bottom, height), _coverage(left, right, width))
                for left, top, right, bottom in self._pixels
            ]
        )
