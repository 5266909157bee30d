"""One stream's interactions: from a keyframe's entities to the predicates reported."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hoiedge.core.arrays import Floats, Ints
from hoiedge.core.clocks import ROUNDING, Stopwatch
from hoiedge.core.stage import Observation, Work
from hoiedge.relations import motion
from hoiedge.relations.keyframe import Keyframe
from hoiedge.relations.model import RelationModel
from hoiedge.relations.pairs import find_pairs
from hoiedge.results import SPATIAL_PREDICATES, Entity, Interaction
from hoiedge.settings import Settings


class RelationStage:
    def __init__(self, model: RelationModel, settings: Settings, stopwatch: Stopwatch) -> None:
        self._model = model
        self._settings = settings
        self._stopwatch = stopwatch
        self._cache = model.new_cache()
        self._motion = motion.Motion()
        self._latest: tuple[Interaction, ...] = ()
        self._truncated = False
        self._slot: int | None = None

    def step(self, seen: Observation) -> Work[Observation]:
        if seen.keyframe:
            interactions, self._truncated = yield from self._judge(seen)
            self._latest = interactions
        else:
            now = {entity.id: entity for entity in seen.entities}
            interactions = tuple(
                Interaction(now[i.subject.id], i.predicate, now[i.object.id], i.score, i.horizon)
                for i in self._latest
                if i.subject.id in now and i.object.id in now
            )
        if self._settings.zones_only:
            interactions = tuple(i for i in interactions if i.zones)
        return replace(seen, interactions=interactions, truncated=self._truncated)

    def _judge(self, seen: Observation) -> Work[tuple[tuple[Interaction, ...], bool]]:
        """The interactions, by horizon and then score; and whether pairs were left out."""
        model, entities = self._model, seen.entities
        slot = int((seen.time + ROUNDING) * self._settings.keyframe_rate)
        if self._slot is not None:
            model.skip(self._cache, slot - self._slot - 1)
        self._slot = slot
        pairs, truncated = find_pairs(entities, model.spec.max_pairs, self._settings.zones_only)
        is_known = np.array([model.judges(e.label) for e in entities], bool)
        known = is_known[pairs[:, 0]] & is_known[pairs[:, 1]]
        keyframe = Keyframe(
            seen.image, entities, pairs[known], model.vocabulary, seen.traits, seen.camera
        )
        scores = yield from model.step(keyframe, self._cache, self._stopwatch)
        for row, (subject, thing) in enumerate(keyframe.pair_keys):
            if (grip := seen.traits_of(thing).grip) and grip[0] == subject:
                # Its box is only a guess, by which the model would judge it too harshly.
                place = row, model.horizons.index(0), model.spec.predicates.index("hold")
                scores[place] = max(scores[place], grip[1])
        if 0 in model.horizons and 0 not in self._settings.horizons and self._settings.threshold:
            # Without the present beside it, what is done already would pass for a forecast.
            done = scores[:, model.horizons.index(0), None] >= self._settings.threshold
            scores = np.where(done, -1, scores)
        found = self._select(entities, pairs[known], scores, model.horizons, model.spec.predicates)
        if 0 in self._settings.horizons:
            # The tracks speak only where the model cannot: on classes or predicates that it lacks.
            scores = self._motion.step(entities, pairs, seen.time, seen.camera)
            scores[known[:, None] & np.isin(SPATIAL_PREDICATES, model.spec.predicates)] = -1
            found += self._select(entities, pairs, scores[:, None], [0], SPATIAL_PREDICATES)
        return tuple(sorted(found, key=lambda i: (i.horizon, -i.score))), truncated

    def _select(
        self,
        entities: Sequence[Entity],
        pairs: Ints,
        scores: Floats,
        horizons: Sequence[float],
        predicates: Sequence[str],
    ) -> list[Interaction]:
        wanted = np.array([name in self._settings.predicates for name in predicates])
        asked = np.array([[horizon in self._settings.horizons] for horizon in horizons])
        passed = np.nonzero((scores >= self._settings.threshold) & wanted & asked)
        rows = zip(pairs[passed[0]].tolist(), *passed[1:], scores[passed].tolist(), strict=True)
        return [
            Interaction(entities[a], predicates[predicate], entities[b], score, horizons[horizon])
            for (a, b), horizon, predicate, score in rows
        ]
