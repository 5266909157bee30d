"""Whether anything has happened since a picture was last examined."""

import cv2
import numpy as np

from hoiedge.change.difference import GRAIN, changed, lit_like, reduced
from hoiedge.core.arrays import Array, Floats, Image

_LEAST = 12
"""Squares that must have changed: half of the smallest person that a detector finds."""
_BAND, _LINE = 0.2, 0.1
"""Of the picture's height: how near its top or bottom a caption lies, and how tall it may be."""
_REMEMBERED = 70.0
"""Seconds for which a caption's place is known after it last changed: more than a minute."""


class Activity:
    """Changes add up against the picture last examined, so that no movement is too slow to count.

    A small patch near the top or bottom that changed with nobody there is a caption, such as a
    clock. Further changes in that very place do not count.
    """

    def __init__(self) -> None:
        self._examined: Image = np.zeros((0, 0, 3), np.uint8)
        self._latest = self._examined
        self._changes: Array = np.zeros((0, 0), bool)
        self._ticked: Floats = np.zeros((0, 0))
        """When each square last changed as part of a caption."""

    def has_changed(self, image: Image, time: float) -> bool:
        now = self._latest = reduced(image)
        if now.shape != self._examined.shape:
            self._changes = np.ones(now.shape[:2], bool)
            self._ticked = np.full(now.shape[:2], -np.inf)
            return True
        self._changes = changed(lit_like(self._examined, now), now)
        caption = time - self._ticked < _REMEMBERED
        if (self._changes & ~caption).sum() >= _LEAST:
            return True
        self._ticked[_around(self._changes) & caption] = time
        return False

    def examined(self, people: Floats, time: float) -> None:
        """The latest picture was examined, and these boxes in its pixels may be people."""
        self._examined, rows = self._latest, len(self._latest)
        patches = _around(self._changes).astype(np.uint8)
        found = cv2.connectedComponentsWithStats(patches)
        labels, parts = np.asarray(found[1], np.int32), found[2]
        top, height = parts[:, cv2.CC_STAT_TOP], parts[:, cv2.CC_STAT_HEIGHT]
        outer = (top + height <= _BAND * rows) | (top >= (1 - _BAND) * rows)
        is_caption = outer & (height <= _LINE * rows)
        is_caption[0] = False  # the background
        for left, upper, right, lower in (people / GRAIN).clip(0).astype(int):
            area = slice(upper, lower + 1), slice(left, right + 1)
            is_caption[labels[area]] = False
            self._ticked[area] = -np.inf
        self._ticked[is_caption[labels]] = time


def _around(mask: Array) -> Array:
    """Wider than tall, to take in the whole of a digit."""
    return np.asarray(cv2.dilate(mask.astype(np.uint8), np.ones((3, 5), np.uint8)) > 0)
