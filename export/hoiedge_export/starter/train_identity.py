"""Fitting the identifier's weights to the model-labelled detections."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hoiedge.core.stage import Observation
from hoiedge.results import PERSON, Entity
from hoiedge_export.starter.appearance import CONDITIONS
from hoiedge_export.starter.identifier_graph import Identifier, IdentityWeights
from hoiedge_export.starter.minimise import minimise
from hoiedge_export.starter.observing import Observer, degraded
from hoiedge_export.starter.offered import arguments
from hoiedge_export.starter.scenes import Scene, matching

PENALTIES = {"shared": 0.01, "by_condition": 0.3, "by_class": 1.0}


@dataclass(frozen=True)
class LabelledPairs:
    fold: int
    inputs: dict[str, Tensor]
    rows: Tensor
    """The pairs that have a label."""
    truth: Tensor
    """For each of those a class, or 0 for none of them."""


def labelled_detections(
    observer: Observer, scene: Scene, frame: int, seen: Observation
) -> Iterator[LabelledPairs]:
    """One for each person who has labels, with all that was detected and a crop of the labelled."""
    things = [e for e in (*seen.entities, *seen.candidates) if e.label != PERSON]
    by_person = defaultdict[Entity, dict[int, int]](dict)
    for label in scene.labels:
        person, thing = matching(seen.entities, label.person), matching(things, label.box)
        if label.frame == frame and person and thing:
            truth = observer.vocabulary.find(label.label or PERSON) or 0
            by_person[person][things.index(thing)] = truth
    for person, truths in by_person.items():
        looked = observer.embedded(seen, [things[row] for row in truths])
        pairs = np.array([(0, 1 + row) for row in range(len(things))])
        _, offered = observer.offered(looked, [person, *things], pairs)
        rows, classes = torch.tensor([*truths.items()]).T
        yield LabelledPairs(scene.fold, arguments(Identifier.cues, offered), rows, classes)


@torch.no_grad()
def identity_cues(detection: LabelledPairs, identifier: Identifier) -> list[Tensor]:
    """The weights' inputs and the truth, for each way in which it might have been seen."""
    views = []
    for inputs in degraded(detection.inputs):
        uncropped = inputs["embeddings"] * (inputs["classes"][:, None] == 0)
        views += [identifier.cues(**{**inputs, "embeddings": uncropped}), identifier.cues(**inputs)]
    cues = [torch.cat([view[k][detection.rows] for view in views]) for k in range(3)]
    return [*cues, detection.truth.repeat(len(views))]


def fit_identity(examples: Sequence[list[Tensor]]) -> IdentityWeights:
    *inputs, truth = (torch.cat(parts) for parts in zip(*examples, strict=True))
    weights, views = IdentityWeights(inputs[0].shape[1]), 2 * CONDITIONS

    def loss() -> Tensor:
        errors = functional.cross_entropy(weights(*inputs), truth, reduction="sum") / views
        return errors + sum(PENALTIES[k] * w.square().sum() for k, w in weights.named_parameters())

    minimise(weights.parameters(), loss, 150)
    return weights.requires_grad_(False)
