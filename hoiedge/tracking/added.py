"""The caller's own tracks, added to the detector's."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hoiedge.core.arrays import Array, Floats
from hoiedge.core.boxes import areas, boxes_of, intersection, iou, sizes
from hoiedge.core.stage import Observation
from hoiedge.kernels import assign
from hoiedge.results import PERSON, Entity

_SAME = 0.5
"""The IoU from which a detection shows the same thing as a given box."""
_STILL_SAME = 0.2
"""The same for two that were matched on the frame before, since a track lags between detections."""
_INSIDE, _PART = 0.5, 0.25
"""A box that lies this far within another, and has this much of its length, is a part of it."""


class AddedTracks:
    """A detection that gives way is still tracked, and keeps its ID for when the given box ends."""

    def __init__(self) -> None:
        self._twins: set[tuple[int, int]] = set()
        """The IDs of a detected and a given entity that are the same thing."""

    def join(self, seen: Observation, given: Sequence[Entity]) -> Observation:
        overlaps = _overlaps(seen.entities, given)
        pairs = [[(found.id, own.id) for own in given] for found in seen.entities]
        before = np.reshape([pair in self._twins for row in pairs for pair in row], overlaps.shape)
        # One to one, so that a given person does not hide another who stands right behind.
        costs = np.where(overlaps >= np.where(before, _STILL_SAME, _SAME), -overlaps, np.inf)
        self._twins = {pairs[row][column] for row, column in zip(*assign(costs), strict=True)}
        hidden = {id for id, _ in self._twins}
        repeats = _overlaps(seen.candidates, given).max(1, initial=0) >= _SAME
        repeats |= _are_parts(seen.candidates, [e for e in given if e.label != PERSON])
        return replace(
            seen,
            entities=(*given, *(e for e in seen.entities if e.id not in hidden)),
            candidates=tuple(
                e for e, r in zip(seen.candidates, repeats.flat, strict=True) if not r
            ),
            given=frozenset(entity.id for entity in given),
        )


def _overlaps(found: Sequence[Entity], given: Sequence[Entity]) -> Floats:
    """Whatever their classes, as a detector takes a pan for a bowl; but a person is no object."""
    left, right = (np.array([e.label == PERSON for e in side], bool) for side in (found, given))
    return np.where(left[:, None] == right, iou(boxes_of(found)[:, None], boxes_of(given)), 0)


def _are_parts(found: Sequence[Entity], things: Sequence[Entity]) -> Array:
    """With the cup hidden behind the caller's box, its handle would pass for the missing cup."""
    own, theirs = boxes_of(found)[:, None], boxes_of(things)
    inside = intersection(own, theirs) > _INSIDE * areas(own)
    return np.asarray((inside & (sizes(own).max(2) > _PART * sizes(theirs).max(1))).any(1))
