"""`next_to`, `towards` and `away`, from the tracks alone. Lengths are in the subject's heights."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from hoiedge.core.arrays import Array, Floats, Ints
from hoiedge.core.boxes import boxes_of, centres, gap, sizes
from hoiedge.results import PERSON, Entity, Point

_NEAR = 0.2
_FAR = 3.0
_SPEED = 0.25
"""A third of a walking pace, per second."""
_BASELINE = 1.05
"""Seconds over which movement is measured, where keyframes come that often."""


def _above(value: Array, threshold: float, softness: float) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh((value - threshold) / softness))


class Motion:
    """One stream's recent positions."""

    def __init__(self) -> None:
        self._history: deque[tuple[float, dict[int, Array]]] = deque()

    def step(self, entities: Sequence[Entity], pairs: Ints, time: float, camera: Point) -> Floats:
        """Scores [pairs, `SPATIAL_PREDICATES`].

        `camera` is how far the scenery has moved in the picture in all.
        """
        boxes = boxes_of(entities)
        velocity = self._velocities(entities, boxes, time, camera)
        subject, other = boxes[pairs.T]
        height = sizes(subject).max(1).clip(1)
        apart = gap(subject, other) / height

        near = 1 - _above(apart, _NEAR, 0.12)
        # Two people who overlap in the picture but differ much in size stand at different depths.
        mismatch = np.abs(np.log(sizes(other).max(1).clip(1) / height))
        two_people = np.array([e.label == PERSON for e in entities], bool)[pairs[:, 1]]
        near *= np.where(two_people, 1 - _above(mismatch, 0.45, 0.15), 1)

        line = centres(other) - centres(subject)
        line /= np.linalg.norm(line, axis=1, keepdims=True).clip(1e-6)
        own, theirs = velocity[pairs.T] / height[:, None]
        approach, closing = (own * line).sum(1), ((own - theirs) * line).sum(1)
        aimed = np.abs(approach) > 0.7 * np.linalg.norm(own, axis=1)
        counts = aimed & (apart > 0) & (apart < _FAR)
        # The person must move, and the distance change: walking behind someone is neither.
        towards, away = np.minimum(approach, closing), -np.maximum(approach, closing)
        moving = [np.where(counts, _above(speed, _SPEED, 0.15), 0) for speed in (towards, away)]
        return np.stack([near, *moving], 1)

    def _velocities(
        self, entities: Sequence[Entity], boxes: Floats, time: float, camera: Point
    ) -> Floats:
        """[entities, 2] over the scenery, in pixels a second; NaN for a new track."""
        # The top of a box stays put when legs vanish behind a table; its centre does not.
        tops = np.stack([centres(boxes)[:, 0], boxes[:, 1]], 1) - camera
        while len(self._history) > 1 and time - self._history[0][0] > _BASELINE:
            self._history.popleft()
        velocity = np.full(tops.shape, np.nan)
        for then, places in reversed(self._history):
            for row, entity in enumerate(entities):
                if entity.id in places:
                    velocity[row] = (tops[row] - places[entity.id]) / (time - then)
        self._history.append((time, {e.id: top for e, top in zip(entities, tops, strict=True)}))
        return velocity
