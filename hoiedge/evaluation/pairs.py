"""A keyframe's truth and predictions as arrays, the form in which they are scored."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from hoiedge.core.arrays import Array, Floats, Ints
from hoiedge.core.boxes import boxes_of
from hoiedge.core.labels import Vocabulary, tidy
from hoiedge.formats.datasets.labelled import Moment
from hoiedge.relations.pairs import find_pairs
from hoiedge.results import Entity

UNSAID = -1.0
"""In place of a probability that was not reported."""


@dataclass(frozen=True, slots=True)
class Pairs:
    """E entities and P pairs of them, over K predicates."""

    boxes: Floats
    """[E, 4]."""
    classes: Ints
    """[E]."""
    scores: Floats
    """[E]: the boxes' scores."""
    rows: Ints
    """[P, 2]: the entity rows of subject and object."""
    values: Array
    """[P, K]: probabilities, or in the truth whether each predicate holds."""
    gone: Array | None = None
    """[P], in the truth of a horizon: whether the pair no longer exists by then."""

    def unsaid(self) -> "Pairs":
        """The same pairs, with nothing reported of them."""
        return replace(self, values=np.full(self.values.shape, UNSAID))


def labels_of(
    keys: Sequence[tuple[int, int]], later: Moment, predicates: Sequence[str]
) -> tuple[Array, Array]:
    """For pairs of IDs: what holds at `later` [P, K], and which are gone by then [P]."""
    rows = {key: row for row, key in enumerate(keys)}
    values = np.zeros((len(keys), len(predicates)), bool)
    for subject, predicate, other in later.triplets:
        if (subject, other) in rows and predicate in predicates:
            values[rows[subject, other], predicates.index(predicate)] = True
    present = {entity.id for entity in later.entities}
    return values, np.array([not present.issuperset(key) for key in keys], bool)


class Terms:
    """The classes and predicates that the labels have, and so the only ones that can be judged."""

    def __init__(self, classes: Sequence[str], predicates: Sequence[str]) -> None:
        self.classes, self.predicates = tuple(classes), tuple(predicates)
        self.unjudged: set[str] = set()
        """The names that were predicted, and left out for not being among them."""
        vocabulary, columns = Vocabulary(classes), {n: k for k, n in enumerate(predicates)}
        self._class = cache(lambda name: self._noted(name, vocabulary.find(name)))
        self._column = cache(lambda name: self._noted(name, columns.get(tidy(name))))

    def _noted(self, name: str, row: int | None) -> int:
        if row is None:
            self.unjudged.add(name)
        return -1 if row is None else row

    def _all_pairs(self, entities: Sequence[Entity]) -> tuple[Pairs, list[tuple[int, int]]]:
        entities = [entity for entity in entities if self._class(entity.label) >= 0]
        rows, _ = find_pairs(entities, len(entities) ** 2)
        pairs = Pairs(
            boxes_of(entities),
            np.array([self._class(entity.label) for entity in entities], int),
            np.array([entity.score for entity in entities], float),
            rows,
            np.full((len(rows), len(self.predicates)), UNSAID),
        )
        return pairs, [(entities[a].id, entities[b].id) for a, b in rows.tolist()]

    def truth(self, now: Moment, later: Moment) -> Pairs:
        """The pairs of `now`, with what holds for them at `later`."""
        pairs, keys = self._all_pairs(now.entities)
        values, gone = labels_of(keys, later, self.predicates)
        return replace(pairs, values=values, gone=gone)

    def predicted(
        self, entities: Sequence[Entity], said: Iterable[tuple[int, str, int, float]]
    ) -> Pairs:
        """`said` has a subject's ID, a predicate, an object's ID and a probability each."""
        pairs, keys = self._all_pairs(entities)
        rows = {key: row for row, key in enumerate(keys)}
        for subject, predicate, other, probability in said:
            if (column := self._column(predicate)) >= 0 and (subject, other) in rows:
                pairs.values[rows[subject, other], column] = probability
        return pairs
