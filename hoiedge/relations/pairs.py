"""Which pairs a keyframe has."""

from collections.abc import Sequence

import numpy as np

from hoiedge.arrays import Ints
from hoiedge.boxes import boxes_of, centres, gap, sizes
from hoiedge.results import PERSON, Entity


def find_pairs(entities: Sequence[Entity], limit: int) -> tuple[Ints, bool]:
    """Each person with every other entity, as rows [pairs, 2] into `entities`.

    Past `limit` the nearest are kept, and the second value says so.
    """
    people = np.flatnonzero([entity.label == PERSON for entity in entities])
    rows, objects = np.nonzero(people[:, None] != np.arange(len(entities)))
    pairs = np.stack([people[rows], objects], 1)
    if len(pairs) <= limit:
        return pairs, False
    subject, other = boxes_of(entities)[pairs.T]
    # All overlapping boxes have a gap of 0, so their centres break the tie.
    apart = gap(subject, other) + 0.1 * np.linalg.norm(centres(subject) - centres(other), axis=1)
    nearest = np.argsort(apart / sizes(subject).max(1), kind="stable")[:limit]
    return pairs[np.sort(nearest)], True
