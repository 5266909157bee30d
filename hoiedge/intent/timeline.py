"""A picture of a run: a lane per intention, a lane per task with its confidence, and the time."""

import colorsys
import math
from collections.abc import Sequence

import cv2
import numpy as np

from hoiedge.arrays import Image
from hoiedge.intent.decoding import Decision

_WIDTH, _LANE, _MARGIN = 1000, 26, 14
_FONT, _SCALE = cv2.FONT_HERSHEY_SIMPLEX, 0.5
_INK, _GRID = (50, 50, 50), (228, 228, 228)


def draw_timeline(decisions: Sequence[Decision]) -> Image:
    """Lanes come in order of first appearance. A task's bar is as tall as its confidence."""
    times = np.array([time for time, _ in decisions])
    edges = np.append(times, times[-1] + (np.median(np.diff(times)) if len(times) > 1 else 1))
    seen = [(row, intent) for row, (_, intent) in enumerate(decisions) if intent]
    marks = [(row, intent.intention, 1.0) for row, intent in seen]
    marks += [(row, f"task: {intent.task}", intent.confidence) for row, intent in seen]
    lanes = {name: lane for lane, name in enumerate(dict.fromkeys(name for _, name, _ in marks))}
    names = list(lanes) or ["nobody seen"]
    left = 2 * _MARGIN + max(cv2.getTextSize(name[:60], _FONT, _SCALE, 1)[0][0] for name in names)
    bottom = _MARGIN + _LANE * len(names)
    image = np.full((bottom + 2 * _LANE, left + _WIDTH + 3 * _MARGIN, 3), 255, np.uint8)

    def column(time: float) -> int:
        return left + int(_WIDTH * (time - edges[0]) / (edges[-1] - edges[0]))

    def write(text: str, x: int, y: int) -> None:
        cv2.putText(image, text, (x, y), _FONT, _SCALE, _INK, 1, cv2.LINE_AA)

    least = (edges[-1] - edges[0]) / 10
    tick = min(t for n in (1, 2, 5, 10) if (t := n * 10 ** math.floor(math.log10(least))) >= least)
    for time in np.arange(math.ceil(edges[0] / tick) * tick, edges[-1], tick):
        cv2.line(image, (column(time), _MARGIN), (column(time), bottom), _GRID)
        write(f"{time:g} s", column(time) - 8, bottom + _LANE)
    for lane, name in enumerate(names, 1):
        base = _MARGIN + _LANE * lane
        cv2.line(image, (left, base), (left + _WIDTH, base), _GRID)
        write(name[:60], _MARGIN, base - 8)
    for row, name, height in marks:
        base = _MARGIN + _LANE * (lanes[name] + 1) - 3
        colour = [255 * part for part in colorsys.hsv_to_rgb(lanes[name] * 0.382 % 1, 0.6, 0.8)]
        corner = column(edges[row + 1]), base - round(height * (_LANE - 6))
        cv2.rectangle(image, (column(edges[row]), base), corner, colour, cv2.FILLED)
    return image
