"""Fitting the identifier's weights to the model-labelled detections."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hoiedge.core.stage import Observation
from hoiedge.results import PERSON
from hoiedge_export.starter.identifier_graph import Identifier, IdentityWeights
from hoiedge_export.starter.minimise import minimise
from hoiedge_export.starter.observing import Observer, degraded
from hoiedge_export.starter.offered import arguments
from hoiedge_export.starter.scenes import Scene, matching

PENALTIES = {"shared": 0.01, "by_condition": 0.3, "by_class": 1.0}


@dataclass(frozen=True)
class Detection:
    fold: int
    inputs: dict[str, Tensor]
    truth: int
    """A class, or 0 for none of them."""


def labelled_detections(
    observer: Observer, scene: Scene, frame: int, seen: Observation
) -> Iterator[Detection]:
    things = [e for e in (*seen.entities, *seen.candidates) if e.label != PERSON]
    for label in scene.labels:
        person, thing = matching(seen.entities, label.person), matching(things, label.box)
        if label.frame == frame and person and thing and thing.label == label.claimed:
            looked = observer.embedded(seen, [thing])
            _, offered = observer.offered(looked, [person, thing], np.array([[0, 1]]))
            truth = observer.vocabulary.find(label.label or PERSON) or 0
            yield Detection(scene.fold, arguments(Identifier.cues, offered), truth)


@torch.no_grad()
def identity_cues(detection: Detection, identifier: Identifier) -> list[Tensor]:
    """The weights' inputs and the truth, for each way in which it might have been seen."""
    views = []
    for inputs in degraded(detection.inputs):
        uncropped = inputs["embeddings"] * torch.tensor([[1], [0]])
        views += [identifier.cues(**{**inputs, "embeddings": uncropped}), identifier.cues(**inputs)]
    cues = [torch.cat(parts) for parts in zip(*views, strict=True)]
    return [*cues[:3], torch.full((len(views),), detection.truth)]


def fit_identity(examples: Sequence[list[Tensor]]) -> IdentityWeights:
    *inputs, truth = (torch.cat(parts) for parts in zip(*examples, strict=True))
    weights, views = IdentityWeights(inputs[0].shape[1]), len(examples[0][0])

    def loss() -> Tensor:
        errors = functional.cross_entropy(weights(*inputs), truth, reduction="sum") / views
        return errors + sum(PENALTIES[k] * w.square().sum() for k, w in weights.named_parameters())

    minimise(weights.parameters(), loss, 150)
    return weights.requires_grad_(False)
