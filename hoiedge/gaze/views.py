"""The tensors that a frame and its heads offer to a gaze graph."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from hoiedge.arrays import Floats, Image, Ints
from hoiedge.backends.offer import Offer
from hoiedge.results import Box

VIEW_SIZE = 224


def pixel_box(box: Box, image: Image) -> tuple[int, int, int, int] | None:
    """The box in whole pixels within the picture, or None if nothing of it is left."""
    height, width = image.shape[:2]
    left, top, right, bottom = (int(v) for v in np.clip(box, 0, (width, height) * 2))
    return (left, top, right, bottom) if right > left and bottom > top else None


def _resampler(length: int) -> Any:
    """Sparse [224, length]: a triangle filter that widens as it shrinks, as PyTorch's does.

    OpenCV has no such filter, and a gaze model notices the difference.
    """
    from scipy import sparse  # slow to import, and most models never get here

    step = length / VIEW_SIZE
    reach = max(step, 1.0)
    centres = (np.arange(VIEW_SIZE)[:, None] + 0.5) * step - 0.5
    taps = np.ceil(centres - reach).astype(np.int32) + np.arange(int(2 * reach) + 1)
    weights = (1 - np.abs(taps - centres) / reach).clip(0) * ((taps >= 0) & (taps < length))
    weights /= weights.sum(1, keepdims=True)
    starts = np.arange(VIEW_SIZE + 1) * taps.shape[1]
    return sparse.csr_array(
        (weights.astype(np.float32).ravel(), taps.clip(0, length - 1).ravel(), starts),
        (VIEW_SIZE, length),
    )


def _view(image: Image) -> Floats:
    height, width = image.shape[:2]
    rows = _resampler(height) @ image.astype(np.float32).reshape(height, -1)
    turned = cv2.transpose(rows.reshape(VIEW_SIZE, width, 3))
    columns = _resampler(width) @ turned.reshape(width, -1)
    return np.asarray(cv2.transpose(columns.reshape(VIEW_SIZE, VIEW_SIZE, 3)), np.float32)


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
