"""Fitting the gaze graph's weights, and predicting for people that the fit did not see."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hoiedge.core.arrays import Image
from hoiedge.core.boxes import boxes_of, centres, iou
from hoiedge.core.stage import complete
from hoiedge.detection.detector import Detector
from hoiedge.evaluation.gaze import GazeScores, Label
from hoiedge.gaze.body import PersonNetwork
from hoiedge.gaze.cues import Cues
from hoiedge.results import PERSON, Entity, Gaze
from hoiedge_export.starter.box_verbs import BoxVerbs
from hoiedge_export.starter.gaze_graph import (
    MAPS,
    POSTURES,
    GazeGraph,
    Terms,
    expected,
    shifted_eyes,
)
from hoiedge_export.starter.minimise import logistic, minimise
from hoiedge_export.starter.scenes import Scene
from hoiedge_export.starter.watching import is_watched, watch_features, watch_targets

_FOLDS = 10
_CELLS = 32
"""Fitting pools the maps to this many cells each way."""
_DISTANCE_WEIGHT = 10.0
_ONLOOKER_WEIGHT = 0.3
_PRIOR = 0.5, 0.05, 0.2
"""How large a standardised weight is expected to be: a map's own, a posture's and an action's."""


@dataclass(frozen=True)
class Sighting:
    """A labelled person as the runtime sees them, followed by what else the detector found."""

    label: Label
    entities: list[Entity]
    inputs: dict[str, Tensor]


class Examples(NamedTuple):
    marked: Sequence[Sighting]
    """People whose eyes and gaze were marked."""
    onlookers: Sequence[Sighting]
    """People of whom only the thing that they look at is known, in other kinds of picture."""


class Predictions(NamedTuple):
    alone: list[Entity]
    with_detections: list[Entity]


def onlookers(scenes: Iterable[Scene]) -> Iterator[tuple[Label, Image]]:
    """V-COCO's people who look at just one thing, with their gaze at its middle."""
    for scene in scenes:
        line = scene.given
        assert line and scene.size
        looked_at = defaultdict(list)
        for person, verb, thing in line.relations:
            if verb == "look_obj":
                looked_at[person].append(thing)
        for person, (thing, *others) in looked_at.items():
            if not others:
                kind = torch.tensor([line.labels[thing] != PERSON])
                target = watch_targets(torch.tensor([line.boxes[thing]]), kind)[0].numpy()
                x, y = (centres(target) / scene.size).tolist()
                label = Label(line.image, line.boxes[person], (math.nan, math.nan), [(x, y)])
                yield label, next(scene.frames()).image


def sight(
    pictures: Iterable[tuple[Label, Image]],
    network: PersonNetwork,
    actions: Sequence[str],
    detector: Detector | None = None,
) -> list[Sighting]:
    sightings, graph = [], GazeGraph(actions)
    for label, image in pictures:
        (body,) = complete(network.examine(image, [label.person()], 0))
        entities = [body.describe(label.person(), actions)]
        if detector:
            found = detector(image)
            boxed = zip(found.labels, found.boxes, found.scores, strict=True)
            entities += [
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
        apart: Tensor = (inputs["eyes"] / inputs["size"] - truth).norm(dim=1)
        return apart.sum()

    minimise([shift], loss)
    return shift.detach()


def _shares(label: Label) -> Tensor:
    """[32, 32]: the labelled points, each shared among the four nearest cells."""
    places = (torch.tensor(label.gaze) * _CELLS - 0.5).clamp(0, _CELLS - 1)
    across, down = (1 - (places[..., None] - torch.arange(_CELLS)).abs()).clamp(min=0).unbind(1)
    return down.T @ across / len(places)


def _fit_weights(terms: Terms, shares: Tensor, importance: Tensor) -> Tensor:
    """For likelihood and distance, both with the other entities and with the person alone."""
    maps, too_far = (
        functional.adaptive_avg_pool2d(fine, _CELLS).flatten(2)
        for fine in (terms.maps, terms.too_far[:, None])
    )
    means, shares = expected(shares)[:, None], shares.flatten(1)[:, None]
    # A map's scale is how much it varies over the places where people look.
    usual = (too_far + 4 * maps[:, :1]).softmax(2)
    deviations = maps - (maps * usual).sum(2, keepdim=True)
    map_scales = (deviations.square() * usual).sum(2).mean(0).sqrt().clamp(min=1e-3)

    middles, spreads = terms.cues.mean(0), terms.cues.std(0).clamp(min=1e-3)
    middles[0], spreads[0] = 0, 1
    # The actions share one scale, so that a rare one is trusted less.
    spreads[1 + POSTURES :] = spreads[1 + POSTURES :].norm()
    cues = (terms.cues - middles) / spreads
    counts = torch.tensor([1, POSTURES, len(spreads) - 1 - POSTURES])
    prior = torch.tensor(_PRIOR).repeat_interleave(counts)[:, None]
    # Steps in units of each weight's uncertainty converge several times sooner.
    units = (prior**-2 + 2 * (importance @ cues.square())[:, None]).rsqrt()
    steps, modes = torch.zeros(len(prior), MAPS, requires_grad=True), torch.ones(2, MAPS)
    modes[0, -1] = 0

    def loss() -> Tensor:
        strengths = (cues @ (steps * units) / map_scales)[:, None] * modes
        logs = torch.baddbmm(too_far, strengths, maps).log_softmax(2)
        distance = (expected(logs.exp().view(-1, 2, _CELLS, _CELLS)) - means).norm(dim=2)
        errors: Tensor = _DISTANCE_WEIGHT * distance - (shares * logs).sum(2)
        return importance @ errors.mean(1) + (steps * units / prior).square().sum() / 2

    minimise([steps], loss)
    weights = steps.detach() * units / map_scales / spreads[:, None]
    weights[0] -= middles @ weights
    return weights


def fit_gaze(
    examples: Examples, actions: Sequence[str], eye_shift: Tensor | None = None
) -> GazeGraph:
    marked, others = ([s for s in part if s.entities[0].head] for part in examples)
    graph, everyone = GazeGraph(actions), marked + others
    graph.eye_shift = _fit_eye_shift(marked) if eye_shift is None else eye_shift
    graph.weights = _fit_weights(
        graph.terms(**_inputs(everyone, graph.eye_shift)),
        torch.stack([_shares(s.label) for s in everyone]),
        torch.tensor([1.0] * len(marked) + [_ONLOOKER_WEIGHT] * len(others)),
    )
    return graph


def predict(graph: GazeGraph, sightings: Sequence[Sighting], alone: bool) -> list[Entity]:
    inputs = _inputs(sightings, graph.eye_shift)
    inputs["things"] *= not alone
    heatmaps = graph.heatmaps(graph.terms(**inputs))
    points = (expected(heatmaps) * inputs["size"]).tolist()
    parts = zip(points, heatmaps.numpy(), inputs["eyes"].tolist(), strict=True)
    gazes = (Gaze(point, heatmap=heatmap, origin=eyes) for point, heatmap, eyes in parts)
    people = (sighting.entities[0] for sighting in sightings)
    return [replace(p, gaze=g if p.head else None) for p, g in zip(people, gazes, strict=True)]


def cross_predict(examples: Examples, actions: Sequence[str]) -> Predictions:
    """Each marked person, by a graph that was fitted without them."""
    marked = examples.marked
    found = Predictions(*([s.entities[0] for s in marked] for _ in Predictions._fields))
    for fold in range(_FOLDS):
        rest = [s for k, s in enumerate(marked) if k % _FOLDS != fold]
        graph = fit_gaze(examples._replace(marked=rest), actions)
        for people in found:
            people[fold::_FOLDS] = predict(graph, marked[fold::_FOLDS], people is found.alone)
    return found


def scores(sightings: Sequence[Sighting], people: Sequence[Entity]) -> list[GazeScores]:
    pairs = zip(sightings, people, strict=True)
    return [GazeScores.of(s.label, person, s.inputs["size"][0].tolist()) for s, person in pairs]


def gazed_at(
    sightings: Sequence[Sighting], people: Sequence[Entity], box_verbs: BoxVerbs
) -> tuple[Tensor, Tensor]:
    """The cues for `watch` per pair, and whether most of the labelled points are on the entity."""
    features, truth = [], []
    for sighting, person in zip(sightings, people, strict=True):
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
    return torch.cat(features), torch.cat(truth)


def fit_watch(examples: Examples, actions: Sequence[str], box_verbs: BoxVerbs) -> nn.Linear:
    """On held-out heatmaps: those of the people that a graph was fitted on are too good."""
    people = cross_predict(examples, actions).with_detections
    return logistic(*gazed_at(examples.marked, people, box_verbs))
