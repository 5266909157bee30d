"""A second look at the detector's objects: whether each is there at all, and what it is."""

import math
from collections import ChainMap
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hoiedge.backends.loader import Engines
from hoiedge.backends.offer import require
from hoiedge.bundles.manifest import AppearanceSpec
from hoiedge.core.arrays import Floats
from hoiedge.core.boxes import boxes_of, centres, gap, sizes
from hoiedge.core.clocks import Stopwatch
from hoiedge.core.engine import Engine
from hoiedge.core.labels import Vocabulary
from hoiedge.core.stage import Observation, Request, Work
from hoiedge.relations.cues import EntityCues
from hoiedge.relations.encoder import Allowance, Encoder
from hoiedge.relations.keyframe import Keyframe
from hoiedge.results import PERSON, Entity

_RATE, _BURST = 0.3, 3
"""Runs of the encoder per detection that the settings ask for, and at once."""
_WORTH_A_LOOK = 0.02
_REFRESH = 6.0
"""Seconds after which an object that is still in doubt is looked at again."""
_MEMORY = 0.7
"""Seconds over which the probabilities of an object's classes are smoothed."""
_NEAREST_PEOPLE = 2


@dataclass(frozen=True)
class AppearanceModels:
    spec: AppearanceSpec
    encoder: Encoder
    identifier: Engine
    vocabulary: Vocabulary
    max_pairs: int

    @classmethod
    def load(cls, engines: Engines) -> "AppearanceModels | None":
        relations = engines.bundle.manifest.relations
        if (spec := relations.appearance) is None:
            return None
        engine = engines[spec.identifier]
        require(spec.identifier, "input", engine.inputs, {*Keyframe.names(), *EntityCues.names()})
        require(spec.identifier, "output", ("class_probabilities", "contacts"), {*engine.outputs})
        encoder = Encoder(engines[spec.encoder], spec.side)
        return cls(spec, encoder, engine, Vocabulary(relations.classes), relations.max_pairs)


@dataclass(frozen=True)
class _Belief:
    label: str
    probabilities: Floats
    time: float


class ObjectCheck:
    """Sets each detected object's class and certainty, and adopts the candidates that are real."""

    def __init__(
        self, models: AppearanceModels, detector_rate: float, stopwatch: Stopwatch
    ) -> None:
        self._models = models
        self._allowance = Allowance(_RATE * detector_rate, _BURST)
        self._stopwatch = stopwatch
        self._beliefs: dict[int, _Belief] = {}
        self._embeddings: dict[int, tuple[float, Floats]] = {}

    def step(self, seen: Observation) -> Work[Observation]:
        if seen.keyframe:
            seen = yield from self._check(seen)
        return (
            replace(seen, entities=tuple(map(self._as_believed, seen.entities)))
            if seen.adopt
            else seen
        )

    def _as_believed(self, entity: Entity) -> Entity:
        """The detector's score stands for an object that nobody has had reason to doubt."""
        if (belief := self._beliefs.get(entity.id)) is None:
            return entity
        certainty = float(belief.probabilities.max())
        revised = entity.id in self._embeddings or belief.label != entity.label
        return replace(
            entity, label=belief.label, score=certainty if revised else max(certainty, entity.score)
        )

    def _check(self, seen: Observation) -> Work[Observation]:
        tracked = {e.id for e in (*seen.entities, *seen.candidates) if e.id > 0}
        self._beliefs = {id: b for id, b in self._beliefs.items() if id in tracked}
        self._embeddings = {id: e for id, e in self._embeddings.items() if id in tracked}
        things = self._judged(
            e for e in (*seen.entities, *seen.candidates) if e.id not in seen.given
        )
        if not (seen.adopt and things and any(e.label == PERSON for e in seen.entities)):
            return seen
        probabilities, contacts = yield from self._identify(seen, things)
        best = probabilities.max(1)
        # The answer could change most where the object is in doubt, and somebody touches it.
        worth = contacts * best * (1 - best)
        doubtful = [
            things[row]
            for row in np.argsort(-worth, kind="stable")
            if worth[row] >= _WORTH_A_LOOK
            and seen.time - self._embeddings.get(things[row].id, (-math.inf,))[0] >= _REFRESH
        ]
        if chosen := doubtful[: self._allowance.take(seen.time, len(doubtful))]:
            for thing in chosen:
                with self._stopwatch.lap("encoder"):
                    embedding = yield from self._models.encoder.embed(seen.image, thing)
                self._embeddings[thing.id] = seen.time, embedding
            probabilities, _ = yield from self._identify(seen, things)

        entities, traits = {e.id: e for e in seen.entities}, dict(seen.traits)
        candidates = {e.id: e for e in seen.candidates}
        for thing, now in zip(things, probabilities, strict=True):
            belief, id = self._believed(thing, now, seen.time), thing.id
            certainty = float(belief.probabilities.max())
            looked = self._embeddings.get(id)
            if now.max() >= 0.5:
                id = seen.adopt(thing)
                entities.setdefault(id, replace(thing, id=id))
                candidates.pop(thing.id, None)
            if id > 0:
                self._beliefs[id] = belief
                traits[id] = replace(seen.traits_of(thing.id), certainty=certainty)
                if looked:
                    self._embeddings[id] = looked
                    traits[id] = replace(traits[id], embedding=looked[1])
        ordered = tuple(entities[id] for id in sorted(entities))
        return replace(seen, entities=ordered, candidates=(*candidates.values(),), traits=traits)

    def _judged(self, entities: Iterable[Entity]) -> list[Entity]:
        known = self._models.vocabulary
        things = [e for e in entities if e.label != PERSON and known.find(e.label) is not None]
        return things[: self._models.max_pairs // _NEAREST_PEOPLE]

    def _believed(self, thing: Entity, probabilities: Floats, time: float) -> _Belief:
        known, label = self._models.vocabulary, thing.label
        if before := self._beliefs.get(thing.id):
            kept = math.exp((before.time - time) / _MEMORY)
            probabilities = probabilities + kept * (before.probabilities - probabilities)
            label = before.label
        best = int(probabilities.argmax())
        # A class is put right only where the new one is likelier than all else together.
        if best != known.find(label) and probabilities[best] >= 0.5:
            label = known.names[best]
        elif best != known.find(label):
            probabilities = np.minimum(probabilities, probabilities[known.find(label)])
        return _Belief(label, probabilities, time)

    def _identify(self, seen: Observation, things: list[Entity]) -> Work[tuple[Floats, Floats]]:
        """[things, classes] and [things], each as seen with the person who touches it most."""
        people = [e for e in seen.entities if e.label == PERSON]
        # Each is weighed against the rest. Without the hidden cup, a finger would pass for one.
        count, things = len(things), self._judged((*things, *seen.hidden))
        own, theirs = boxes_of(things)[:, None], boxes_of(people)
        apart = gap(own, theirs) + 0.1 * np.linalg.norm(centres(own) - centres(theirs), axis=2)
        nearest = np.argsort(apart / sizes(theirs).max(1).clip(1), kind="stable")
        subjects = nearest[:, :_NEAREST_PEOPLE]
        objects = len(people) + np.arange(len(things)).repeat(subjects.shape[1])
        embedded = {
            id: replace(seen.traits_of(id), embedding=embedding)
            for id, (_, embedding) in self._embeddings.items()
        }
        keyframe = Keyframe(
            seen.image,
            [*people, *things],
            np.stack([subjects.ravel(), objects], 1),
            self._models.vocabulary,
            {**seen.traits, **embedded},
        )
        offers: list[Any] = [keyframe, EntityCues(keyframe, widths=self._models.spec.widths)]
        with self._stopwatch.lap("identifier"):
            outputs = yield Request(self._models.identifier, ChainMap(*offers))
        contacts = outputs["contacts"].reshape(subjects.shape)
        rows = np.arange(len(things)) * subjects.shape[1] + contacts.argmax(1)
        return outputs["class_probabilities"][rows[:count]], contacts.max(1)[:count]
