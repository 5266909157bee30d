"""A bundle's relation graphs, run once per keyframe over the windowed cache."""

from collections import ChainMap, deque
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hoiedge.backends.loader import Engines
from hoiedge.backends.offer import require
from hoiedge.core.arrays import Array, Floats
from hoiedge.core.clocks import Stopwatch
from hoiedge.core.engine import Engine, Tensor
from hoiedge.core.labels import Vocabulary
from hoiedge.core.stage import Request, Work
from hoiedge.relations.cues import EntityCues
from hoiedge.relations.keyframe import Keyframe
from hoiedge.relations.window import Members, Window, WindowIndex


@dataclass(frozen=True)
class Encoded:
    """All that is kept of a keyframe."""

    members: Members
    tokens: tuple[Mapping[str, Array], ...]
    """Each predictor's spatial outputs."""


@dataclass(frozen=True)
class _Predictor:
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
        self._widths = self.spec.appearance.widths if self.spec.appearance else (0, 0)
        self.horizons: list[float] = []
        self._features = {role: engines[role] for role in self.spec.features}
        self._predictors: list[_Predictor] = []
        offered = {*Keyframe.names(), *EntityCues.names()}
        for role, engine in self._features.items():
            require(role, "input", engine.inputs, offered)
            offered.update(engine.outputs)
        for spec in self.spec.predictors:
            columns = [k for k, h in enumerate(spec.horizons) if horizons is None or h in horizons]
            if not columns:
                continue
            spatial, temporal = engines[spec.spatial], engines[spec.temporal]
            require(spec.spatial, "input", spatial.inputs, offered)
            windowed = {*offered, *spatial.outputs, *Window.names(), *WindowIndex.names()}
            require(spec.temporal, "input", temporal.inputs, windowed)
            require(spec.temporal, "output", ("probabilities",), set(temporal.outputs))
            self._predictors.append(_Predictor(spatial, temporal, columns))
            self.horizons += [spec.horizons[k] for k in columns]

    def new_cache(self) -> deque[Encoded]:
        return deque(maxlen=self.spec.window)

    def skip(self, cache: deque[Encoded], count: int) -> None:
        """Leave that many keyframes empty, so that the window keeps its length in seconds."""
        missed = Encoded(Members({}, {}, observed=False), ({},) * len(self._predictors))
        cache.extend([missed] * min(count, self.spec.window))

    def features(self, keyframe: Keyframe, stopwatch: Stopwatch) -> Work[Mapping[str, Tensor]]:
        """What the keyframe offers, with the outputs of the feature graphs added."""
        made: dict[str, Tensor] = {}
        offered = _chain(made, keyframe, EntityCues(keyframe, self._actions, self._widths))
        for role, engine in self._features.items():
            with stopwatch.lap(role):
                made.update((yield Request(engine, offered)))
        return offered

    def step(self, keyframe: Keyframe, cache: deque[Encoded], stopwatch: Stopwatch) -> Work[Floats]:
        """Add the keyframe to the cache; return probabilities [pairs, horizons, predicates].

        A graph gives a negative number for what it does not predict.
        """
        members = Members.of(keyframe.pair_keys, [keyframe.entities[k].id for k in keyframe.people])
        if not members.pairs:
            cache.append(Encoded(members, ({},) * len(self._predictors)))
            return np.zeros((0, len(self.horizons), len(self.spec.predicates)), np.float32)
        offered = yield from self.features(keyframe, stopwatch)
        with stopwatch.lap("spatial"):
            encodings = []
            for predictor in self._predictors:
                encodings.append((yield Request(predictor.spatial, offered)))
            cache.append(Encoded(members, tuple(encodings)))
        with stopwatch.lap("temporal"):
            index = WindowIndex([encoded.members for encoded in cache], self.spec.window)
            probabilities = []
            for number, predictor in enumerate(self._predictors):
                tokens = [encoded.tokens[number] for encoded in cache]
                outputs = yield Request(
                    predictor.temporal, _chain(Window(index, tokens), index, tokens[-1], offered)
                )
                probabilities.append(outputs["probabilities"][:, predictor.columns])
        return np.concatenate(probabilities, 1)
