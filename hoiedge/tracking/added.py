"""The caller's own tracks, added to the detector's."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hoiedge.core.arrays import Floats
from hoiedge.core.boxes import boxes_of, iou
from hoiedge.core.stage import Observation
from hoiedge.kernels import assign
from hoiedge.results import PERSON, Entity

_SAME = 0.5
"""The IoU from which a detection shows the same thing as a given box."""
_STILL_SAME = 0.2
"""The same for two that were matched on the frame before, since a track lags between detections."""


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
        return replace(
            seen,
            entities=(*given, *(e for e in seen.entities if e.id not in hidden)),
            candidates=tuple(
                e for e, r in zip(seen.candidates, repeats.flat, strict=True) if not r
            ),
            hidden=tuple(e for e in seen.entities if e.id in hidden),
            given=frozenset(entity.id for entity in given),
        )


def _overlaps(found: Sequence[Entity], given: Sequence[Entity]) -> Floats:
    """Whatever their classes, as a detector takes a pan for a bowl; but a person is no object."""
    left, right = (np.array([e.label == PERSON for e in side], bool) for side in (found, given))
    return np.where(left[:, None] == right, iou(boxes_of(found)[:, None], boxes_of(given)), 0)
