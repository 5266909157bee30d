"""Telling a cut from a flash, a fast pan and whatever moves within a shot."""

import math

import cv2
import numpy as np

from hoiedge.core.arrays import Array, Image
from hoiedge.core.scaling import scaled

_WIDTH, _HEIGHT = 64, 40
_SAME = 0.12
"""The mean difference, in the picture's standard deviations, up to which no search is needed."""
_UNRELATED, _RELATED = 0.36, 0.55
"""A cut is a fall in likeness from above the second of these to below the first."""
_OVERLAP = 0.4
"""The share of the picture that a pan must keep in view from one frame to the next."""
_FLAT = 3
"""The standard deviation, in grey levels, below which a picture shows nothing."""
_GLARE, _FLASH = 0.25, 0.5
"""A flash whites out this much more of the picture, for at most these seconds."""
_LONGEST_GAP = 0.3
"""Seconds between frames beyond which a moving camera's have too little in common."""


class Cuts:
    def __init__(self) -> None:
        self.steady = False
        """Whether the latest frame was, on the whole, the one before."""
        self._before: Array | None = None
        """The latest frame that showed something, reduced."""
        self._shown = self._time = -math.inf
        """When that one came, and when the latest of all did."""
        self._likeness = 0.0

    def is_cut(self, image: Image, time: float) -> bool:
        """Whether this frame begins a new shot."""
        grey = cv2.cvtColor(scaled(image, 2 * _WIDTH, 2 * _HEIGHT), cv2.COLOR_BGR2GRAY)
        now = cv2.resize(grey, (_WIDTH, _HEIGHT), interpolation=cv2.INTER_AREA).astype(np.float32)
        before, gap, self._time = self._before, time - self._time, time
        if now.std() < _FLAT:
            self.steady = True
            return False
        self.steady = before is not None and _difference(before, now) < _SAME
        if before is None or self.steady:
            self._before, self._shown = now, time
            self._likeness = _RELATED if before is None else 1
            return False
        glare = (now > 240).mean() - (before > 240).mean()
        if glare > _GLARE and time - self._shown <= _FLASH:
            return False
        abrupt = self._likeness >= (_RELATED if gap <= _LONGEST_GAP else 1)
        self._before, self._shown, self._likeness = now, time, _likeness(before, now)
        return abrupt and self._likeness < _UNRELATED


def _difference(before: Array, now: Array) -> float:
    one, other = ((grey - grey.mean()) / grey.std() for grey in (before, now))
    return float(np.abs(one - other).mean())


def _likeness(before: Array, now: Array) -> float:
    """The correlation of two pictures' detail, at the shift that suits them best."""
    padded = 2 * _HEIGHT, 2 * _WIDTH
    one, other = (np.fft.rfft2(_detail(grey), padded) for grey in (before, now))
    sums = np.fft.irfft2(one * other.conj(), padded)
    down, across = (np.abs(1 - np.arange(2 * side) / side) for side in (_HEIGHT, _WIDTH))
    overlap = down[:, None] * across
    allowed = overlap >= _OVERLAP
    # A small overlap correlates more by chance, so it is not made up for in full.
    return float((sums[allowed] / overlap[allowed] ** 0.75).max())


def _detail(grey: Array) -> Array:
    """With the same contrast everywhere, so that neither the light nor one strong edge decides."""
    detail: Array = cv2.GaussianBlur(grey, (0, 0), 0.7) - cv2.GaussianBlur(grey, (0, 0), 2.5)
    energy = cv2.GaussianBlur(detail**2, (0, 0), 3)
    detail /= np.sqrt(energy + 0.1 * energy.mean() + 1e-3)
    return np.asarray(detail / max(float(np.linalg.norm(detail)), 1e-6))
