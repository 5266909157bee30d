"""One stream's interactions: from a keyframe's entities to the predicates reported."""

from collections.abc import Sequence

import numpy as np

from hoiedge.arrays import Floats, Image, Ints
from hoiedge.relations import motion
from hoiedge.relations.keyframe import Keyframe
from hoiedge.relations.model import RelationModel
from hoiedge.relations.pairs import find_pairs
from hoiedge.results import Entity, Interaction
from hoiedge.settings import Settings
from hoiedge.timing import Stopwatch


class RelationStage:
    def __init__(self, model: RelationModel, settings: Settings, stopwatch: Stopwatch) -> None:
        self._model = model
        self._settings = settings
        self._stopwatch = stopwatch
        self._cache = model.new_cache()
        self._motion = motion.Motion()

    def step(
        self, image: Image, entities: Sequence[Entity], time: float, camera: Floats
    ) -> tuple[tuple[Interaction, ...], bool]:
        """The interactions, by horizon and then score; and whether pairs were left out."""
        model = self._model
        pairs, truncated = find_pairs(entities, model.spec.max_pairs)
        is_known = np.array([model.vocabulary.find(e.label) is not None for e in entities], bool)
        known = is_known[pairs[:, 0]] & is_known[pairs[:, 1]]
        keyframe = Keyframe(image, entities, pairs[known], model.vocabulary)
        scores = model.step(keyframe, self._cache, self._stopwatch)
        found = self._select(entities, pairs[known], scores, model.horizons, model.spec.predicates)
        if 0 in self._settings.horizons:
            # The tracks speak only where the model cannot: on classes or predicates that it lacks.
            scores = self._motion.step(entities, pairs, time, camera)
            scores[known[:, None] & np.isin(motion.PREDICATES, model.spec.predicates)] = -1
            found += self._select(entities, pairs, scores[:, None], [0], motion.PREDICATES)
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
        passed = np.nonzero((scores >= self._settings.threshold) & wanted)
        rows = zip(pairs[passed[0]].tolist(), *passed[1:], scores[passed].tolist(), strict=True)
        return [
            Interaction(entities[a], predicates[predicate], entities[b], score, horizons[horizon])
            for (a, b), horizon, predicate, score in rows
        ]
