"""One stream's heads, hands and gaze: worked out on keyframes, and carried along between them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hoiedge.backends.loader import Engines
from hoiedge.core.arrays import Image
from hoiedge.core.boxes import boxes_of
from hoiedge.core.clocks import Stopwatch
from hoiedge.core.stage import Observation, Traits, Work
from hoiedge.detection.detector import Detections, Detector
from hoiedge.gaze.association import associate_heads
from hoiedge.gaze.body import Body, PersonNetwork
from hoiedge.gaze.follower import Follower, States
from hoiedge.results import PERSON, Box, Entity

_MIN_PERSON_PIXELS = 48
_STALE = 2.1
"""Seconds after which what was seen of a person who is waiting for their turn is dropped."""
_FIRST_BUDGET = 64
"""On a stream's first keyframe, which may be a photo's only one."""


@dataclass(frozen=True)
class GazeModels:
    follower: Follower | None = None
    person: PersonNetwork | None = None
    head_detector: Detector | None = None
    actions: tuple[str, ...] = ()
    budget: int = 0
    always: bool = False

    def needs_body(self, person: Entity) -> bool:
        if person.gaze:
            return self.always and not (person.head and any(person.hands))
        wanted = self.always or (self.follower is not None and self.follower.needs_bodies)
        return wanted or not (person.head or self.head_detector)

    @classmethod
    def load(cls, engines: Engines) -> "GazeModels":
        if (spec := engines.bundle.manifest.gaze) is None:
            return cls()
        engine, heads = engines[spec.follower] if spec.follower else None, spec.head_detector
        return cls(
            Follower(engine, bool(spec.person)) if engine else None,
            PersonNetwork(engines[spec.person], spec.crop) if spec.person else None,
            Detector.load(engines, heads) if heads else None,
            spec.actions,
            spec.budget,
            spec.always,
        )


class GazeStage:
    def __init__(self, models: GazeModels, stopwatch: Stopwatch) -> None:
        self._models = models
        self._stopwatch = stopwatch
        self._states: States = {}
        self._bodies: dict[int, Body] = {}
        self._turns: dict[int, float] = {}
        self._latest: dict[int, Entity] = {}
        self._budget = max(_FIRST_BUDGET, models.budget)
        self._previewed: dict[int | Box, Body] = {}
        """By ID, or for those who had no track yet, by box."""

    def preview(self, image: Image, people: list[Entity], time: float) -> Work[dict[int, Traits]]:
        """For the tracker: examine people ahead of this keyframe's `step`, which then need not.

        In a crowd, where they take turns, nobody is examined.
        """
        models, network, self._previewed = self._models, self._models.person, {}
        people = [person for person in people if _extent(person) >= _MIN_PERSON_PIXELS]
        if not (
            network and network.recognises and models.always and 0 < len(people) <= models.budget
        ):
            return {}
        with self._stopwatch.lap("person"):
            found = [*zip(people, (yield from network.examine(image, people, time)), strict=True)]
        self._previewed = {e.id if e.id > 0 else e.box: body for e, body in found}
        return {person.id: body.added_to(Traits()) for person, body in found}

    def step(self, seen: Observation) -> Work[Observation]:
        """Fills in what people lack. What the caller gave stays."""
        models, image = self._models, seen.image
        entities: Sequence[Entity] = seen.entities
        if not seen.keyframe:
            return replace(seen, entities=tuple(map(self._carried, entities)))
        if models.head_detector and any(map(_lacks_head, entities)):
            with self._stopwatch.lap("heads"):
                entities = _with_heads((yield from models.head_detector.detect(image)), entities)
        if models.person:
            entities = yield from self._with_bodies(models.person, image, entities, seen.time)
        if follower := models.follower:
            with self._stopwatch.lap("gaze"):
                entities = yield from follower.step(image, entities, self._states, self._bodies)
        self._latest = {entity.id: entity for entity in entities if entity.label == PERSON}
        traits = {id: body.added_to(seen.traits_of(id)) for id, body in self._bodies.items()}
        return replace(seen, entities=tuple(entities), traits={**seen.traits, **traits})

    def _carried(self, entity: Entity) -> Entity:
        if entity.id not in self._latest or entity.label != PERSON:
            return entity
        known = self._latest[entity.id].moved_to(entity.box)
        return replace(
            known,
            score=entity.score,
            head=entity.head or known.head,
            gaze=entity.gaze or known.gaze,
            hands=entity.hands if any(entity.hands) else known.hands,
            skeleton=known.skeleton if entity.skeleton is None else entity.skeleton,
            actions=entity.actions or known.actions,
        )

    def _with_bodies(
        self, network: PersonNetwork, image: Image, entities: Sequence[Entity], time: float
    ) -> Work[list[Entity]]:
        models = self._models
        wanting = [
            entity
            for entity in entities
            if entity.label == PERSON and _extent(entity) >= _MIN_PERSON_PIXELS
            if models.needs_body(entity)
        ]
        # Those who have waited longest go first, and the near more often than the far.
        self._turns = {e.id: self._turns.get(e.id, time - _STALE) for e in wanting}
        wanting.sort(key=lambda e: (self._turns[e.id] - time) * _extent(e))
        bodies = {
            e.id: self._bodies[e.id].moved_to(e.box)
            for e in wanting
            if e.id in self._bodies and time - self._bodies[e.id].time <= _STALE
        }
        ready, self._previewed = self._previewed, {}
        chosen = wanting[: self._budget]
        found = {e.id: body for e in chosen if (body := ready.get(e.id) or ready.get(e.box))}
        if rest := [person for person in chosen if person.id not in found]:
            with self._stopwatch.lap("person"):
                examined = yield from network.examine(image, rest, time)
            found |= zip((person.id for person in rest), examined, strict=True)
        for person in chosen:
            body = replace(found[person.id], box=person.box)
            bodies[person.id], self._turns[person.id] = body.steadied(bodies.get(person.id)), time
        self._bodies, self._budget = bodies, models.budget
        return [bodies[e.id].describe(e, models.actions) if e.id in bodies else e for e in entities]


def _extent(entity: Entity) -> float:
    left, top, right, bottom = entity.box
    return max(right - left, bottom - top)


def _lacks_head(entity: Entity) -> bool:
    return entity.label == PERSON and not entity.head and not entity.gaze


def _with_heads(found: Detections, entities: Sequence[Entity]) -> list[Entity]:
    is_head = np.array([label == "head" for label in found.labels], bool)
    heads, scores = found.boxes[is_head], found.scores[is_head]
    rows = [row for row, entity in enumerate(entities) if entity.label == PERSON]
    owned = associate_heads(boxes_of(entities[row] for row in rows), heads, scores)
    result = list(entities)
    for row, head in zip(rows, owned.tolist(), strict=True):
        if head >= 0 and _lacks_head(result[row]):
            result[row] = replace(result[row], head=tuple(heads[head].tolist()))
    return result
