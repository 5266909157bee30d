"""What is in a box: a template of its pixels, and for people their colours and appearance."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from hoiedge.core.arrays import Array, Floats, Image
from hoiedge.core.boxes import centres, sizes

_CORE = 0.6
"""The share of a box's width that is looked at; its rim is mostly background."""
_SAME_PIXEL = 30
"""The levels by which a pixel may change in any channel before it counts as another thing."""
_STRIPES = 6
_BRIGHTNESSES, _TINTS = np.linspace(0.28, 0.96, 7), np.linspace(-0.16, 0.16, 5)
_MEMORIES = np.array([[2.0], [20.0]], np.float32)
"""Seconds: one follows a person who turns, and one outlasts their last steps out of view."""
_STILL_THERE = 0.55
"""The vectors' cosine below which a followed box has often lost its person."""
_VECTOR_OFFSET = 0.18
"""Added to the vectors' cosine, so that strangers score as they do by their colours."""


class Appearance(NamedTuple):
    colours: Floats
    vector: Floats | None
    """The person network's, if it looked at them."""


class Memory:
    """How one person has looked: fading sums, with a row for each of `_MEMORIES`."""

    def __init__(self) -> None:
        self.colours: Floats | None = None
        self.vectors: Floats | None = None
        self._time = -math.inf

    def learn(self, seen: Appearance, weight: float, time: float) -> None:
        """Time out of view fades nothing."""
        fade, self._time = np.exp(max(self._time - time, -1) * weight / _MEMORIES), time
        self.colours = weight * seen.colours + fade * (0 if self.colours is None else self.colours)
        if seen.vector is not None:
            before = 0 if self.vectors is None else self.vectors
            self.vectors = weight * seen.vector + fade * before

    def knows(self, vector: Floats | None) -> bool:
        """Whether a box that was followed from this person still holds them."""
        if vector is None or self.vectors is None:
            return False
        return bool(_cosines([self.vectors], [vector])[0, 0] >= _STILL_THERE)


def likeness(known: list[Memory], seen: list[Appearance]) -> Floats:
    """[known, seen], up to about 1: by colour, and by the vectors too where both have one."""
    alike = _cosines([memory.colours for memory in known], [one.colours for one in seen])
    rows = [row for row, memory in enumerate(known) if memory.vectors is not None]
    columns = [column for column, one in enumerate(seen) if one.vector is not None]
    if rows and columns:
        cosines = _cosines([known[k].vectors for k in rows], [seen[k].vector for k in columns])
        both = np.ix_(rows, columns)
        alike[both] = (alike[both] + cosines + _VECTOR_OFFSET) / 2
    return alike


def _cosines(sums: list[Floats | None], units: list[Floats | None]) -> Floats:
    known = np.array(sums, np.float32)
    products = known @ np.array(units, np.float32).T
    return np.asarray((products / np.linalg.norm(known, axis=2, keepdims=True)).max(1))


def _sampled(image: Image, boxes: Floats, across: Array, rows: int) -> Image:
    """[N, rows, columns, 3]. `across` is each column's offset from the centre, in box widths."""
    down = (np.arange(rows) + 0.5) / rows - 0.5
    middle, extent = (part[:, :, None, None] for part in (centres(boxes) - 0.5, sizes(boxes)))
    x, y = np.empty((2, len(boxes), rows, len(across)), np.float32)
    x[:] = middle[:, 0] + extent[:, 0] * across
    y[:] = middle[:, 1] + extent[:, 1] * down[:, None]
    maps = x.reshape(len(boxes), -1), y.reshape(len(boxes), -1)
    pixels = cv2.remap(image, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(pixels).reshape((*x.shape, 3))


def templates(image: Image, boxes: Floats) -> Image:
    return _sampled(image, boxes, np.linspace(-_CORE / 2, _CORE / 2, 8), 16)


def agreement(a: Image, b: Image) -> Floats:
    """[N]: about the share of pixels that two templates have in common."""
    change = cv2.absdiff(a.reshape(len(a), -1), b.reshape(len(b), -1)).reshape(len(a), -1, 3)
    blue, green, red = change[..., 0], change[..., 1], change[..., 2]
    largest = np.maximum(blue, green)
    largest = np.maximum(largest, red)
    return np.asarray(1 - np.minimum(largest, _SAME_PIXEL).mean(1) / _SAME_PIXEL)


def colours(image: Image, boxes: Floats) -> Floats:
    """[N, bins] of length 1: the dot product of two is their Bhattacharyya coefficient.

    There is a histogram for each of several stripes from head to foot. A colour counts less the
    more of it lies beside the person, or all who come through one door would look alike.
    """
    inside = _histograms(_sampled(image, boxes, np.linspace(-_CORE / 2, _CORE / 2, 12), 36))
    beside = _histograms(_sampled(image, boxes, np.array([-0.85, -0.7, -0.6, 0.6, 0.7, 0.85]), 18))
    own = inside * inside / (inside + beside + 1e-6)
    shares = own / own.sum(2, keepdims=True) / _STRIPES
    return np.asarray(np.sqrt(shares).reshape(len(boxes), -1))


def _histograms(pixels: Image) -> Floats:
    """[N, stripes, bins]. Tints are relative to brightness, so that shade changes them little."""
    converted = cv2.cvtColor(pixels.reshape(len(pixels), -1, 3), cv2.COLOR_BGR2YCrCb)
    luma, *chroma = np.moveaxis(converted.reshape(len(pixels), _STRIPES, -1, 3), 3, 0).astype("f4")
    red, blue = (_shares((values - 128) / (luma + 30), _TINTS) for values in chroma)
    tints = (red[..., None] * blue[..., None, :]).reshape(*luma.shape, -1)
    counts = _shares(np.sqrt(luma / 255), _BRIGHTNESSES).swapaxes(2, 3) @ tints
    return np.asarray(counts.reshape(len(pixels), _STRIPES, -1) / luma.shape[2])


def _shares(values: Floats, bins: Array) -> Floats:
    """Each value split between the two nearest bins, so that a small change stays small."""
    places = ((values - bins[0]) / (bins[1] - bins[0])).clip(0, len(bins) - 1).astype(np.float32)
    apart = np.abs(places[..., None] - np.arange(len(bins), dtype=np.float32))
    return np.asarray(np.maximum(1 - apart, 0))
