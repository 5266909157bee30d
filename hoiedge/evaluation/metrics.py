"""The measures behind the tables of Ni et al. docs/training.md defines them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hoiedge.core.arrays import Array, Floats
from hoiedge.core.boxes import iou
from hoiedge.evaluation.pairs import UNSAID, Pairs
from hoiedge.evaluation.precision import eleven_point_ap

MIN_IOU = 0.5
RARE = 25
"""A class with fewer instances is rare."""
RECALL_AT = (10, 20, 50)
THRESHOLDS = tuple(step / 20 for step in range(1, 20))
_BEST = 100
"""Triplets of a keyframe that count towards mAP."""


@dataclass(frozen=True)
class ClassScore:
    predicate: str
    object: str
    instances: int
    ap: float


@dataclass(frozen=True)
class PersonScores:
    """Of each person's top k. None is a measure that is defined for nobody."""

    threshold: float
    recall: float | None
    precision: float | None
    accuracy: float | None
    f1: float | None


@dataclass(frozen=True)
class Scores:
    """All are shares of 1."""

    keyframes: int
    map_full: float | None
    map_rare: float | None
    map_non_rare: float | None
    person: PersonScores
    recall_at: dict[int, float | None]
    classes: tuple[ClassScore, ...]
    curve: tuple[PersonScores, ...]


def _mean(values: Sequence[float] | Array) -> float | None:
    return float(np.mean(values)) if len(values) else None


def _overlaps(predicted: Pairs, truth: Pairs) -> Floats:
    """[P, T + 1]: the smaller IoU of two pairs that match, else 0. Column 0 is "no match"."""
    boxes = iou(predicted.boxes[:, None], truth.boxes)
    boxes *= (boxes >= MIN_IOU) & (predicted.classes[:, None] == truth.classes)
    overlaps = np.zeros((len(predicted.rows), len(truth.rows) + 1))
    both = boxes[predicted.rows[:, None], truth.rows]
    np.minimum(both[..., 0], both[..., 1], out=overlaps[:, 1:])
    return overlaps


def _firsts(keys: Array) -> Array:
    """Whether each key occurs there for the first time."""
    firsts = np.zeros(len(keys), bool)
    firsts[np.unique(keys, return_index=True)[1]] = True
    return firsts


class Scorer:
    """Takes keyframes one by one, keeping only what the measures need."""

    def __init__(
        self,
        classes: Sequence[str],
        predicates: Sequence[str],
        threshold: float = 0.3,
        top: int = 5,
    ) -> None:
        self._classes, self._predicates = classes, predicates
        self._threshold, self._top = threshold, top
        self._keyframes = 0
        self._instances: Counter[int] = Counter()
        self._ranked: list[tuple[Array, Array, Array]] = []
        self._people: list[tuple[int, int, Floats, Array]] = []
        """A keyframe's number, a count of true triplets, and the top k's probabilities and hits."""
        self._unseen = 0
        """True people in keyframes without any predicted pair."""
        self._recalls: list[list[float]] = []

    def add(self, predicted: Pairs, truth: Pairs) -> None:
        self._keyframes += 1
        count = len(self._predicates)
        gone = np.zeros(len(truth.rows) + 1, bool)
        if truth.gone is not None:
            gone[1:] = truth.gone
        true = np.zeros((len(gone), count), bool)
        true[1:] = truth.values
        true[gone] = False
        rows, columns = np.nonzero(true[1:])
        self._instances.update((truth.classes[truth.rows[rows, 1]] * count + columns).tolist())
        if not len(predicted.rows):
            self._unseen += len(set(truth.rows[:, 0].tolist()))
            self._recalls += [[0.0] * len(RECALL_AT)] * bool(len(rows))
            return

        overlaps = _overlaps(predicted, truth)
        probabilities = predicted.values.ravel()
        sure = predicted.scores[predicted.rows]
        scores = (predicted.values * sure[:, :1] * sure[:, 1:]).ravel()
        order = np.argsort(np.where(probabilities < 0, np.inf, -scores), kind="stable")
        if len(rows):
            first = order[:_BEST]
            is_scored = probabilities[first] >= 0
            best = first[is_scored]
            pair, predicate = np.divmod(best, count)
            found = (overlaps[pair] * true[:, predicate].T).argmax(1)
            kinds = predicted.classes[predicted.rows[pair, 1]] * count + predicate
            correct = (found > 0) & _firsts(found * count + predicate)
            self._ranked.append((kinds, scores[best], correct))

        matched = overlaps.argmax(1)
        hits = (true[matched] & _firsts(matched)[:, None]).ravel()
        order = order[~gone[matched][order // count]]
        subjects = predicted.rows[order // count, 0]
        for subject in np.unique(predicted.rows[~gone[matched], 0]):
            own = order[subjects == subject]
            top = own[: self._top]
            wanted = int(np.count_nonzero(hits[own]))
            self._people.append((self._keyframes, wanted, probabilities[top], hits[top]))
        if len(rows):
            top = order[: RECALL_AT[-1]]
            found = hits[top] & (probabilities[top] >= self._threshold)
            self._recalls.append([np.count_nonzero(found[:k]) / len(rows) for k in RECALL_AT])

    def scores(self) -> Scores:
        classes = self._class_scores()
        person, *curve = self._person_scores((self._threshold, *THRESHOLDS))
        recalls = np.reshape(self._recalls, (-1, len(RECALL_AT))).T
        return Scores(
            self._keyframes,
            _mean([c.ap for c in classes]),
            _mean([c.ap for c in classes if c.instances < RARE]),
            _mean([c.ap for c in classes if c.instances >= RARE]),
            person,
            dict(zip(RECALL_AT, map(_mean, recalls), strict=True)),
            classes,
            tuple(curve),
        )

    def _class_scores(self) -> tuple[ClassScore, ...]:
        nothing = np.zeros(0, int), np.zeros(0), np.zeros(0, bool)
        kinds, scores, correct = map(np.concatenate, zip(nothing, *self._ranked, strict=True))
        order = np.argsort(kinds, kind="stable")
        kinds, found = kinds[order], []
        for kind, instances in self._instances.most_common():
            own = order[slice(*np.searchsorted(kinds, [kind, kind + 1]))]
            label, predicate = divmod(kind, len(self._predicates))
            ap = eleven_point_ap(scores[own], correct[own], instances)
            found.append(
                ClassScore(self._predicates[predicate], self._classes[label], instances, ap)
            )
        return tuple(found)

    def _person_scores(self, thresholds: Sequence[float]) -> list[PersonScores]:
        widest = max((len(person[2]) for person in self._people), default=0)
        probabilities = np.full((len(self._people), widest), UNSAID)
        hits = np.zeros(probabilities.shape, bool)
        for row, (_, _, top, correct) in enumerate(self._people):
            probabilities[row, : len(top)], hits[row, : len(top)] = top, correct
        keyframes, wanted = np.array([p[:2] for p in self._people], int).reshape(-1, 2).T
        has_truth = np.bincount(keyframes, wanted) > 0

        def average(part: Array, whole: Array, precision: bool = False) -> float | None:
            """Over the people for whom it is defined, and then over keyframes."""
            counts = np.bincount(keyframes, whole > 0)
            means = np.bincount(keyframes, part / whole.clip(1)) / counts.clip(1)
            if precision:
                return _mean(means[(counts > 0) | has_truth])
            return _mean(np.append(means[counts > 0], np.zeros(self._unseen)))

        found = []
        for threshold in thresholds:
            chosen = probabilities >= threshold
            said, right = chosen.sum(1), (chosen & hits).sum(1)
            found.append(
                PersonScores(
                    threshold,
                    average(right, wanted),
                    average(right, said, precision=True),
                    average(right, said + wanted - right),
                    average(2 * right, said + wanted),
                )
            )
        return found
