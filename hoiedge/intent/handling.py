"""What a person's hands are doing to the objects in the picture. Lengths are in head sides."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hoiedge.core import boxes
from hoiedge.core.arrays import Floats
from hoiedge.intent.frames import Frame

MEMORY = 30.0
"""Seconds over which the past fades."""
PER_OBJECT = 12
PRESENT, TOUCHED_OR_MOVED, RESHAPED = 0, [1, 2, 4, 5, 6], slice(7, None)
"""Columns among an object's features. The last are its lifting, change of size and containment."""
ARRANGEMENT = 9


class Trend:
    """How far values have moved from their own recent means, over several spans of seconds."""

    def __init__(self, spans: Sequence[float]) -> None:
        self._spans = np.array(spans)
        self._means: Floats | None = None

    def update(self, values: Floats, step: float) -> Floats:
        """[spans, *values.shape]. A value that was NaN starts afresh."""
        kept = np.exp(-step / self._spans).reshape(-1, *[1] * values.ndim)
        means = values if self._means is None else self._means
        shifts = np.where(np.isnan(means), 0 * values, values - means) * kept
        self._means = values - shifts
        return np.asarray(shifts)


@dataclass(frozen=True, slots=True)
class HandlingFeatures:
    now: Floats
    """[2 * PER_OBJECT]: of the object nearest to a hand, and of the one that moves most."""
    by_class: dict[str, Floats]
    """[PER_OBJECT] of each class's most handled object."""
    since: Floats
    """How the objects' arrangement has changed, whatever their classes."""
    nearest: str | None = None


class Handling:
    def __init__(self) -> None:
        self._tracks: dict[int, tuple[float, Trend]] = {}
        self._since: Floats = np.full(ARRANGEMENT, np.nan)

    def update(self, frame: Frame, places: Floats, side: float, step: float) -> HandlingFeatures:
        """`places` are [3, 2] pixels of head and hands, and `side` is the head's."""
        self._tracks = {k: v for k, v in self._tracks.items() if frame.time - v[0] < MEMORY}
        if not frame.objects or np.isnan(side):
            return HandlingFeatures(np.full(2 * PER_OBJECT, np.nan), {}, self._since)
        box = boxes.boxes_of(frame.objects)
        gaps = np.nan_to_num(boxes.gap(box[:, None], np.tile(places, 2)) / side, nan=np.inf)
        at_head, at_hand = np.exp(-2 * gaps[:, 0]), np.exp(-2 * gaps[:, 1:].min(1))
        inside = boxes.intersection(box[:, None], box) / boxes.areas(box).clip(1)[:, None]
        np.fill_diagonal(inside, 0)
        centres, sizes = boxes.centres(box), np.log(boxes.sizes(box).clip(1))
        states = np.column_stack([centres, sizes, at_hand, inside.max(1)])
        shifts = np.empty((3, *states.shape))
        for row, entity in enumerate(frame.objects):
            trend = self._tracks.get(entity.id, (0, None))[1] or Trend((0.25, 1.0, MEMORY))
            shifts[:, row] = trend.update(states[row], step)
            self._tracks[entity.id] = frame.time, trend
        shifts[..., :2] /= side
        brief, lately, ever = shifts
        moved = np.tanh(np.hypot(shifts[..., 0], shifts[..., 1]) * [[4], [2], [1]])
        table = np.column_stack(
            [
                np.ones(len(box)),
                at_hand,
                at_hand * at_head,
                lately[:, 4],
                *moved,
                np.tanh(2 * lately[:, 1]),
                np.tanh(8 * lately[:, 2]),
                np.tanh(4 * ever[:, 2]),
                states[:, 5],
                4 * brief[:, 5],
            ]
        )
        labels = [entity.label for entity in frame.objects]
        by_class = {labels[row]: table[row] for row in np.argsort(at_hand + moved[1])}
        nearest = int(np.argmax(at_hand + 1e-3 * moved[1]))
        self._since = _rearrangement(np.array(labels), centres / side, ever, moved[2])
        now = table[[nearest, int(moved[1].argmax())]].ravel()
        return HandlingFeatures(
            now, by_class, self._since, labels[nearest] if at_hand.any() else None
        )


def _rearrangement(labels: Floats, centres: Floats, shifts: Floats, moved: Floats) -> Floats:
    """Were things moved, lifted, put into others, or gathered with their like?"""
    either = np.maximum(moved[:, None], moved)
    alike = (labels[:, None] == labels) * either
    np.fill_diagonal(alike, 0)
    before = centres - shifts[:, :2]
    closer = np.tanh(abs(before[:, None] - before)) - np.tanh(abs(centres[:, None] - centres))
    gathered = (alike[..., None] * closer).sum((0, 1)) / (alike.sum() + 1)
    lifted = np.tanh(2 * shifts[:, 1]).sum()
    totals = moved.sum(), moved.max(), lifted, moved @ shifts[:, 5], *(moved @ shifts[:, 2:4])
    return np.array([*totals, np.log1p(alike.sum()), *gathered])
