"""A picture of what happened when, with a lane per name."""

import colorsys
import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from hoiedge.core.arrays import Image

_WIDTH, _LANE, _MARGIN = 1000, 26, 14
_FONT, _SCALE = cv2.FONT_HERSHEY_SIMPLEX, 0.5
_INK, _GRID = (50, 50, 50), (228, 228, 228)


class Bar(NamedTuple):
    lane: str
    start: float
    end: float
    height: float
    """0 to 1."""


def draw_bars(bars: Sequence[Bar], start: float, end: float) -> Image:
    """Lanes come in order of first appearance."""
    lanes = {name: lane for lane, name in enumerate(dict.fromkeys(bar.lane for bar in bars))}
    names = list(lanes) or ["nobody seen"]
    left = 2 * _MARGIN + max(cv2.getTextSize(name[:60], _FONT, _SCALE, 1)[0][0] for name in names)
    bottom = _MARGIN + _LANE * len(names)
    image = np.full((bottom + 2 * _LANE, left + _WIDTH + 3 * _MARGIN, 3), 255, np.uint8)

    def column(time: float) -> int:
        return left + int(_WIDTH * (time - start) / (end - start))

    def write(text: str, x: int, y: int) -> None:
        cv2.putText(image, text, (x, y), _FONT, _SCALE, _INK, 1, cv2.LINE_AA)

    least = (end - start) / 10
    tick = min(t for n in (1, 2, 5, 10) if (t := n * 10 ** math.floor(math.log10(least))) >= least)
    for time in np.arange(math.ceil(start / tick) * tick, end, tick):
        cv2.line(image, (column(time), _MARGIN), (column(time), bottom), _GRID)
        write(f"{time:g} s", column(time) - 8, bottom + _LANE)
    for lane, name in enumerate(names, 1):
        base = _MARGIN + _LANE * lane
        cv2.line(image, (left, base), (left + _WIDTH, base), _GRID)
        write(name[:60], _MARGIN, base - 8)
    for bar in bars:
        lane = lanes[bar.lane]
        base = _MARGIN + _LANE * (lane + 1) - 3
        colour = [255 * part for part in colorsys.hsv_to_rgb(lane * 0.382 % 1, 0.6, 0.8)]
        corner = column(bar.end), base - round(bar.height * (_LANE - 6))
        cv2.rectangle(image, (column(bar.start), base), corner, colour, cv2.FILLED)
    return image
