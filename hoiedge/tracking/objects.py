"""Which detection continues which object's track."""

from collections.abc import Callable

import numpy as np

from hoiedge.core.arrays import Array, Floats, Ints
from hoiedge.core.boxes import areas, centres, sizes
from hoiedge.detection.detector import Detections
from hoiedge.kernels import assign, match_boxes
from hoiedge.tracking.track import Track, track_boxes


def match_objects(
    tracks: list[Track], boxes: Floats, found: Detections, rows: Ints, high: float, time: float
) -> Ints:
    """Each track's detection among `rows`, or -1. The surest kinds of match are made first."""
    matches = np.full(len(tracks), -1)
    free = np.isin(np.arange(len(found.labels)), rows)
    ours, theirs = np.array([t.label for t in tracks], str), np.array(found.labels, str)
    strong = found.scores >= high

    def stage(own: Array, other: Array, match: Callable[[Ints, Ints], tuple[Ints, Ints]]) -> None:
        own, other = np.flatnonzero(own & (matches < 0)), np.flatnonzero(other & free)
        if len(own) and len(other):
            left, right = match(own, other)
            matches[own[left]], free[other[right]] = other[right], False

    def overlapping(least: float) -> Callable[[Ints, Ints], tuple[Ints, Ints]]:
        return lambda own, other: match_boxes(boxes[own], found.boxes[other], least)

    def within_reach(own: Ints, other: Ints) -> tuple[Ints, Ints]:
        return assign(leap_costs([tracks[row] for row in own], found.boxes[other], time))

    shared = sorted(set(ours) & set(theirs))
    for label in shared:
        stage(ours == label, (theirs == label) & strong, overlapping(0.25))
        stage(ours == label, theirs == label, overlapping(0.35))
    stage(matches < 0, free, overlapping(0.5))
    for label in shared:
        stage(ours == label, (theirs == label) & strong, within_reach)
    return matches


def leap_costs(tracks: list[Track], boxes: Floats, time: float) -> Floats:
    """For objects that the flow has lost: the faster one was moving, the farther it may be."""
    own = track_boxes(tracks)
    travel = np.array([track.speed * min(time - track.seen, 1.0) for track in tracks])
    reach = 0.75 * sizes(own).min(1) + 2 * travel
    distance = np.linalg.norm(centres(own)[:, None] - centres(boxes), axis=2) / reach[:, None]
    growth = np.abs(np.log(areas(own)[:, None] / areas(boxes)))
    return np.asarray(np.where((distance < 1) & (growth < 1), distance + growth, np.inf))
