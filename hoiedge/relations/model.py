"""A bundle's relation graphs, run once per keyframe over the windowed cache."""

from collections import ChainMap, deque
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hoiedge.arrays import Array, Floats
from hoiedge.backends.engine import Engine, Tensor
from hoiedge.backends.loader import Engines
from hoiedge.backends.offer import require
from hoiedge.labels import Vocabulary
from hoiedge.relations.bodies import Bodies
from hoiedge.relations.keyframe import Keyframe
from hoiedge.relations.window import Members, Window, WindowIndex
from hoiedge.timing import Stopwatch


@dataclass(frozen=True)
class Encoded:
    """All that is kept of a keyframe."""

    members: Members
    tokens: tuple[Mapping[str, Array], ...]
    """Each head's spatial outputs."""


@dataclass(frozen=True)
class _Head:
    spatial: Engine
    temporal: Engine
    columns: list[int]
    """Which of the temporal graph's horizons are wanted."""


def _chain(*offers: Any) -> Mapping[str, Tensor]:
    return ChainMap(*offers)


class RelationModel:
    """Shared by all streams; each brings its own cache."""

    def __init__(self, engines: Engines, horizons: Collection[float] | None = None) -> None:
        self.spec = engines.bundle.manifest.relations
        self.vocabulary = Vocabulary(self.spec.classes)
        gaze = engines.bundle.manifest.gaze
        self._actions = gaze.actions if gaze else ()
        self.horizons: list[float] = []
        self._features = {role: engines[role] for role in self.spec.features}
        self._heads: list[_Head] = []
        offered = {*Keyframe.names(), *Bodies.names()}
        for role, engine in self._features.items():
            require(role, "input", engine.inputs, offered)
            offered.update(engine.outputs)
        for head in self.spec.heads:
            columns = [k for k, h in enumerate(head.horizons) if horizons is None or h in horizons]
            if not columns:
                continue
            spatial, temporal = engines[head.spatial], engines[head.temporal]
            require(head.spatial, "input", spatial.inputs, offered)
            windowed = {*offered, *spatial.outputs, *Window.names(), *WindowIndex.names()}
            require(head.temporal, "input", temporal.inputs, windowed)
            require(head.temporal, "output", ("probabilities",), set(temporal.outputs))
            self._heads.append(_Head(spatial, temporal, columns))
            self.horizons += [head.horizons[k] for k in columns]

    def new_cache(self) -> deque[Encoded]:
        return deque(maxlen=self.spec.window)

    def features(self, keyframe: Keyframe, stopwatch: Stopwatch) -> Mapping[str, Tensor]:
        """What the keyframe offers, with the outputs of the feature graphs added."""
        made: dict[str, Tensor] = {}
        offered = _chain(made, keyframe, Bodies(keyframe, self._actions))
        for role, engine in self._features.items():
            with stopwatch.lap(role):
                made.update(engine.run(offered))
        return offered

    def step(self, keyframe: Keyframe, cache: deque[Encoded], stopwatch: Stopwatch) -> Floats:
        """Add the keyframe to the cache; return probabilities [pairs, horizons, predicates].

        A graph gives a negative number for what it does not predict.
        """
        members = Members.of(keyframe.pair_keys, [keyframe.entities[k].id for k in keyframe.people])
        if not members.pairs:
            cache.append(Encoded(members, ({},) * len(self._heads)))
            return np.zeros((0, len(self.horizons), len(self.spec.predicates)), np.float32)
        offered = self.features(keyframe, stopwatch)
        with stopwatch.lap("spatial"):
            cache.append(Encoded(members, tuple(head.spatial.run(offered) for head in self._heads)))
        with stopwatch.lap("temporal"):
            index = WindowIndex([encoded.members for encoded in cache], self.spec.window)
            probabilities = []
            for number, head in enumerate(self._heads):
                tokens = [encoded.tokens[number] for encoded in cache]
                outputs = head.temporal.run(
                    _chain(Window(index, tokens), index, tokens[-1], offered)
                )
                probabilities.append(outputs["probabilities"][:, head.columns])
        return np.concatenate(probabilities, 1)
