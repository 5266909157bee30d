"""The first stage: which frames are worth looking at, and where a new shot begins."""

from collections.abc import Sequence

import numpy as np

from hoiedge.change.cuts import Cuts
from hoiedge.core.arrays import Image
from hoiedge.core.boxes import boxes_of
from hoiedge.core.clocks import Cadence, Stopwatch
from hoiedge.core.stage import Observation
from hoiedge.results import PERSON, Entity

_IDLE_RATE = 6.0
"""Frames looked at per second in an idle scene: enough to tell the start of a pan from a cut."""
_AT_REST = 0.001
"""The share of the picture's long side by which a box at rest may move between two looks."""


class ChangeStage:
    """What changed since a network last ran is for its own `Activity` or `FeatureMap` to say."""

    def __init__(self, detector_rate: float, stopwatch: Stopwatch) -> None:
        self._looks = Cadence(max(_IDLE_RATE, detector_rate))
        self._cuts = Cuts()
        self._stopwatch = stopwatch
        self._entities: tuple[Entity, ...] = ()
        self._idle = False

    def unseen(self, time: float) -> tuple[Entity, ...] | None:
        """Asked once per frame: its entities, if they are known without looking at it."""
        return None if self._looks.due(time) or not self._idle else self._entities

    def is_cut(self, image: Image, time: float) -> bool:
        with self._stopwatch.lap("change"):
            return self._cuts.is_cut(image, time)

    def note(self, seen: Observation, unchanged: bool) -> None:
        """The scene is idle when nobody is there, and neither the camera nor an object moves.

        `unchanged` overrules the boxes, which sensor noise can move where an object is plain.
        """
        before, now, self._entities = self._entities, seen.entities, seen.entities
        self._idle = (
            self._cuts.steady
            and not seen.given  # they may be gone on the next frame
            and all(entity.label != PERSON for entity in now)
            and (unchanged or _at_rest(before, now, _AT_REST * max(seen.size)))
        )


def _at_rest(before: Sequence[Entity], now: Sequence[Entity], pixels: float) -> bool:
    return len(before) == len(now) and np.allclose(boxes_of(before), boxes_of(now), 0, pixels)
