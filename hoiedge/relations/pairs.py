"""Which pairs a keyframe has."""

from collections.abc import Sequence

import numpy as np

from hoiedge.core.arrays import Array, Floats, Ints
from hoiedge.core.boxes import boxes_of, centres, gap, sizes
from hoiedge.results import PERSON, Entity


def find_pairs(
    entities: Sequence[Entity], limit: int, zones_only: bool = False
) -> tuple[Ints, bool]:
    """Each person with every other entity, as rows [pairs, 2] into `entities`.

    Past `limit` the nearest are kept, and the second value says so.
    """
    is_person = np.array([e.label == PERSON for e in entities])
    in_zone = np.array([bool(e.zones) for e in entities], bool) if zones_only else None
    return pair_rows(boxes_of(entities), is_person, limit, in_zone)


def pair_rows(
    boxes: Floats, is_person: Array, limit: int, wanted: Array | None = None
) -> tuple[Ints, bool]:
    """With `wanted`, a pair needs at least one of those entities."""
    people = np.flatnonzero(is_person)
    rows, objects = np.nonzero(people[:, None] != np.arange(len(boxes)))
    pairs = np.stack([people[rows], objects], 1)
    if wanted is not None:
        pairs = pairs[wanted[pairs].any(1)]
    if len(pairs) <= limit:
        return pairs, False
    subject, other = boxes[pairs.T]
    # All overlapping boxes have a gap of 0, so their centres break the tie.
    apart = gap(subject, other) + 0.1 * np.linalg.norm(centres(subject) - centres(other), axis=1)
    apart /= sizes(subject).max(1).clip(1)
    # In a crowd, pairs of two people would otherwise push out what those people handle.
    apart[is_person[pairs[:, 1]]] += 0.1
    return pairs[np.sort(np.argsort(apart, kind="stable")[:limit])], True
