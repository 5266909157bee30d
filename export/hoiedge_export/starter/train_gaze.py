"""Fitting the gaze graph's few weights, and scoring them on people that the fit did not see."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from hoiedge.core.boxes import boxes_of, iou
from hoiedge.core.stage import complete
from hoiedge.detection.detector import Detector
from hoiedge.evaluation.gaze import GazeScores, Label, pictures, read_labels
from hoiedge.gaze.body import PersonNetwork
from hoiedge.gaze.cues import Cues
from hoiedge.results import HEATMAP_SIZE, PERSON, Entity, Gaze
from hoiedge_export.starter.box_verbs import BoxVerbs
from hoiedge_export.starter.gaze_graph import GazeGraph, shifted_eyes
from hoiedge_export.starter.minimise import logistic, minimise
from hoiedge_export.starter.watching import is_watched, watch_features, watch_targets

_FOLDS = 10
_DISTANCE_WEIGHT = 10.0


@dataclass(frozen=True)
class Sighting:
    """A labelled person as the runtime sees them, followed by what else the detector found."""

    label: Label
    entities: list[Entity]
    inputs: dict[str, Tensor]


def sight(
    folder: Path, network: PersonNetwork, detector: Detector, actions: Sequence[str]
) -> list[Sighting]:
    sightings, graph = [], GazeGraph(actions)
    for label, image in pictures(folder, read_labels(folder)):
        (body,) = complete(network.examine(image, [label.person()], 0))
        found = detector(image)
        boxed = zip(found.labels, found.boxes, found.scores, strict=True)
        entities = [body.describe(label.person(), actions)] + [
            Entity(k, name, tuple(box.tolist()))
            for k, (name, box, score) in enumerate(boxed, 1)
            if score >= detector.spec.high
            and (name != PERSON or iou(box, np.array(label.box)) < 0.5)
        ]
        cues = {name: torch.from_numpy(v) for name, v in Cues(entities, [0], {0: body}).items()}
        size = torch.tensor(image.shape[1::-1]).float()
        cues["things"] = graph.things(size, cues.pop("targets"), cues.pop("others"))
        heads = torch.from_numpy(boxes_of([Entity(0, "", entities[0].head or label.box)]))
        sightings.append(Sighting(label, entities, {**cues, "size": size[None], "heads": heads}))
    return sightings


def _inputs(sightings: Sequence[Sighting], eye_shift: Tensor) -> dict[str, Tensor]:
    inputs = {name: torch.cat([s.inputs[name] for s in sightings]) for name in sightings[0].inputs}
    head = inputs["heads"][:, 3:] - inputs["heads"][:, 1:2]
    return {**inputs, "eyes": shifted_eyes(inputs["eyes"], head, inputs["directions"], eye_shift)}


def _fit_eye_shift(sightings: Sequence[Sighting]) -> Tensor:
    shift, truth = (
        torch.zeros(2, requires_grad=True),
        torch.tensor([s.label.eye for s in sightings]),
    )

    def loss() -> Tensor:
        inputs = _inputs(sightings, shift)
        return (inputs["eyes"] / inputs["size"] - truth).square().sum(1).sqrt().sum()

    minimise([shift], loss)
    return shift.detach()


def fit_gaze(sightings: Sequence[Sighting], actions: Sequence[str]) -> GazeGraph:
    """For likelihood and distance, both with the other entities and with the person alone."""
    sightings = [s for s in sightings if s.entities[0].head]
    graph, marked = GazeGraph(actions), torch.zeros(len(sightings), HEATMAP_SIZE, HEATMAP_SIZE)
    for shares, sighting in zip(marked, sightings, strict=True):
        for x, y in (
            (np.array(sighting.label.gaze) * HEATMAP_SIZE).astype(int).clip(0, HEATMAP_SIZE - 1)
        ):
            shares[y, x] += 1 / len(sighting.label.gaze)
    graph.eye_shift = _fit_eye_shift(sightings)
    means, inputs = graph.expected(marked), _inputs(sightings, graph.eye_shift)
    things, inputs["things"] = inputs["things"], torch.zeros(())

    def loss() -> Tensor:
        alone, total = graph.energies(**inputs), torch.zeros(())
        for energies in (alone, alone + graph.weights["things"] * things):
            logs = energies.flatten(1).log_softmax(1).view_as(marked)
            distance = (graph.expected(logs.exp()) - means).norm(dim=1)
            total = total + (_DISTANCE_WEIGHT * distance - (marked * logs).sum((1, 2))).mean()
        return total

    minimise(graph.parameters(), loss)
    return graph


@torch.no_grad()
def predict(graph: GazeGraph, sightings: Sequence[Sighting], alone: bool) -> list[Entity]:
    inputs = _inputs(sightings, graph.eye_shift)
    inputs["things"] *= not alone
    heatmaps = graph.energies(**inputs).flatten(1).softmax(1).view(-1, HEATMAP_SIZE, HEATMAP_SIZE)
    points = (graph.expected(heatmaps) * inputs["size"]).tolist()
    parts = zip(points, heatmaps.numpy(), inputs["eyes"].tolist(), strict=True)
    gazes = (Gaze(point, heatmap=heatmap, origin=eyes) for point, heatmap, eyes in parts)
    people = (sighting.entities[0] for sighting in sightings)
    return [replace(p, gaze=g if p.head else None) for p, g in zip(people, gazes, strict=True)]


def cross_validate(sightings: Sequence[Sighting], actions: Sequence[str]) -> dict[str, GazeScores]:
    """Scores for people given alone, and given with what the detector found around them."""
    scores: dict[str, list[GazeScores]] = {"alone": [], "with detections": []}
    for fold in range(_FOLDS):
        held_out = sightings[fold::_FOLDS]
        graph = fit_gaze([s for k, s in enumerate(sightings) if k % _FOLDS != fold], actions)
        for mode, found in scores.items():
            people = zip(held_out, predict(graph, held_out, mode == "alone"), strict=True)
            found += [GazeScores.of(s.label, p, s.inputs["size"][0].tolist()) for s, p in people]
    return {mode: GazeScores.mean(found) for mode, found in scores.items()}


def fit_watch(graph: GazeGraph, sightings: Sequence[Sighting], box_verbs: BoxVerbs) -> nn.Linear:
    """Logistic regression for "most of the labelled points are on this entity"."""
    features, truth = [], []
    for sighting, person in zip(sightings, predict(graph, sightings, alone=False), strict=True):
        if not person.gaze or len(sighting.entities) == 1:
            continue
        boxes = torch.from_numpy(boxes_of(sighting.entities))
        classes = torch.tensor([box_verbs.classes.index(e.label) for e in sighting.entities])
        pairs = torch.tensor([(0, k) for k in range(1, len(boxes))])
        with torch.no_grad():
            prior = box_verbs(boxes, classes, pairs)[:, box_verbs.predicates.index("watch")]
        heatmap = torch.tensor(person.gaze.heatmap)
        targets = watch_targets(boxes[1:], classes[1:]) / sighting.inputs["size"].tile(2)
        features.append(watch_features(heatmap[None] / heatmap.max(), targets, prior))
        truth.append(is_watched(targets, sighting.label.gaze))
    return logistic(torch.cat(features), torch.cat(truth))
