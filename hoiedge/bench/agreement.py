"""How far two pipelines' results on the same keyframes are apart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hoiedge.core.boxes import boxes_of, iou
from hoiedge.kernels import assign
from hoiedge.results import Result

_SAME_IOU = 0.5


@dataclass(frozen=True)
class Agreement:
    """A figure is None where there was nothing to compare."""

    largest_difference: float | None
    mean_difference: float | None
    matched_entities: float | None
    """The share of both sides' entities that the other side has too."""


def _same_entities(ours: Result, theirs: Result) -> dict[int, int]:
    """Their ID for each of ours. Different detectors number their tracks differently."""
    if {(e.id, e.box) for e in ours.entities} == {(e.id, e.box) for e in theirs.entities}:
        return {entity.id: entity.id for entity in ours.entities}
    overlap = iou(boxes_of(ours.entities)[:, None], boxes_of(theirs.entities))
    alike = np.array([[a.label == b.label for b in theirs.entities] for a in ours.entities], bool)
    allowed = (overlap >= _SAME_IOU) & alike.reshape(overlap.shape)
    rows, columns = assign(np.where(allowed, 1 - overlap, np.inf))
    return {ours.entities[a].id: theirs.entities[b].id for a, b in zip(rows, columns, strict=True)}


def _scores(result: Result, ids: Mapping[int, int]) -> dict[tuple[object, ...], float]:
    return {
        (ids[i.subject.id], i.predicate, ids[i.object.id], i.horizon): i.score
        for i in result.interactions
        if i.subject.id in ids and i.object.id in ids
    }


def agreement(ours: Sequence[Result], theirs: Sequence[Result], threshold: float) -> Agreement:
    """Over the entities that both have. A score that one side left out counts as `threshold`."""
    differences = []
    matched = entities = 0
    for mine, other in zip(ours, theirs, strict=True):
        ids = _same_entities(mine, other)
        matched += 2 * len(ids)
        entities += len(mine.entities) + len(other.entities)
        a, b = _scores(mine, ids), _scores(other, {id: id for id in ids.values()})
        differences += [abs(a.get(key, threshold) - b.get(key, threshold)) for key in a | b]
    return Agreement(
        max(differences, default=None),
        float(np.mean(differences)) if differences else None,
        matched / entities if entities else None,
    )
