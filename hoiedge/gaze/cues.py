"""What the person network and the other entities offer to a gaze graph."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from hoiedge.backends.offer import Offer
from hoiedge.core.arrays import Floats
from hoiedge.core.boxes import boxes_of
from hoiedge.gaze.body import ELBOWS, EYES, FINGERS, Body
from hoiedge.results import Entity


class Cues(Offer):
    """N people whose gaze is wanted, among E entities."""

    def __init__(
        self, entities: Sequence[Entity], rows: Sequence[int], bodies: Mapping[int, Body]
    ) -> None:
        """`rows` and the keys of `bodies` are places in `entities`."""
        self._entities = entities
        self._rows = rows
        self._bodies = [bodies[row] for row in rows if row in bodies]

    @cached_property
    def boxes(self) -> Floats:
        """[N, 4]: the people's own."""
        return boxes_of(self._entities[row] for row in self._rows)

    @cached_property
    def eyes(self) -> Floats:
        """[N, 2] in pixels."""
        return np.array([body.points[EYES, :2] for body in self._bodies], np.float32)

    @cached_property
    def directions(self) -> Floats:
        """[N, 3]: the way each head faces, as long as it is sure."""
        return np.array([body.direction for body in self._bodies], np.float32)

    @cached_property
    def elbows(self) -> Floats:
        """[N, 2, 2] in pixels."""
        return np.array([body.points[ELBOWS, :2] for body in self._bodies], np.float32)

    @cached_property
    def fingers(self) -> Floats:
        """[N, 2, 3]: x, y and confidence per hand."""
        return np.array([body.points[FINGERS] for body in self._bodies], np.float32)

    @cached_property
    def actions(self) -> Floats:
        """[N, actions]."""
        return np.array([body.actions for body in self._bodies], np.float32)

    @cached_property
    def targets(self) -> Floats:
        """[E, 4]: what draws the eye in each entity: a person's head, or else the whole box."""
        return boxes_of(Entity(e.id, e.label, e.head or e.box) for e in self._entities)

    @cached_property
    def others(self) -> Floats:
        """[N, E]: 0 where the entity is the person themself, else 1."""
        return np.array(np.c_[self._rows] != np.arange(len(self._entities)), np.float32)
