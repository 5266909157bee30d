"""A bundle's relation graphs, run once per keyframe over the windowed cache."""

from collections import ChainMap, deque
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hoiedge.backends.loader import Engines
from hoiedge.backends.offer import require
from hoiedge.change.feature_map import FEATURE_MAP, FeatureMap
from hoiedge.core.arrays import Array, Floats
from hoiedge.core.clocks import Stopwatch
from hoiedge.core.engine import Engine, Tensor
from hoiedge.core.labels import Vocabulary
from hoiedge.core.stage import Request, Work
from hoiedge.detection.detector import prepare
from hoiedge.relations.cues import EntityCues
from hoiedge.relations.keyframe import Keyframe
from hoiedge.relations.window import Members, Window, WindowIndex


@dataclass(frozen=True)
class Encoded:
    """All that is kept of a keyframe."""

    members: Members
    tokens: tuple[Mapping[str, Array], ...]
    """Each predictor's spatial outputs."""


@dataclass
class Cache:
    """One stream's."""

    window: deque[Encoded]
    maps: dict[str, FeatureMap]
    """Of the feature graphs that take a scaled `image`."""
    keyframes: int = 0
    """So far, missed ones included: the clock by which those maps grow stale."""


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

    def __init__(
        self, engines: Engines, horizons: Collection[float] | None = None, tiled: bool = False
    ) -> None:
        """With `tiled`, a backbone that allows it runs only where the picture changed."""
        self.spec = engines.bundle.manifest.relations
        self._tiling = self.spec.tiling if tiled else None
        self._keyframe_rate = engines.bundle.manifest.keyframe_rate
        self.vocabulary = Vocabulary(self.spec.classes)
        gaze = engines.bundle.manifest.gaze
        self._actions = gaze.actions if gaze else ()
        self._widths = self.spec.appearance.widths if self.spec.appearance else (0, 0)
        self.horizons: list[float] = []
        self._features = {role: engines[role] for role in self.spec.features}
        self._predictors: list[_Predictor] = []
        offered = {*Keyframe.names(), *EntityCues.names()}
        for role, engine in self._features.items():
            if self.spec.resize and engine.inputs == ("image",):
                require(role, "output", (FEATURE_MAP,), set(engine.outputs))
            else:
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

    def judges(self, label: str) -> bool:
        return self.spec.general_class or self.vocabulary.find(label) is not None

    def new_cache(self) -> Cache:
        scaled = {r: engine for r, engine in self._features.items() if engine.inputs == ("image",)}
        maps = {role: FeatureMap(engine, self._tiling) for role, engine in scaled.items()}
        return Cache(deque(maxlen=self.spec.window), maps)

    def skip(self, cache: Cache, count: int) -> None:
        """Leave that many keyframes empty, so that the window keeps its length in seconds."""
        missed = Encoded(Members({}, {}, observed=False), ({},) * len(self._predictors))
        cache.window.extend([missed] * min(count, self.spec.window))
        cache.keyframes += max(count, 0)

    def features(
        self, keyframe: Keyframe, stopwatch: Stopwatch, cache: Cache | None = None
    ) -> Work[Mapping[str, Tensor]]:
        """What the keyframe offers, with the outputs of the feature graphs added."""
        made: dict[str, Tensor] = {}
        cache = cache or self.new_cache()
        offered = _chain(made, keyframe, EntityCues(keyframe, self._actions, self._widths))
        for role, engine in self._features.items():
            with stopwatch.lap(role):
                if role in cache.maps and self.spec.resize:
                    image = prepare(keyframe.frame, self.spec.resize)[0][0]
                    time = cache.keyframes / self._keyframe_rate
                    made[FEATURE_MAP] = yield from cache.maps[role].update(image, time)
                else:
                    made.update((yield Request(engine, offered)))
        return offered

    def step(self, keyframe: Keyframe, cache: Cache, stopwatch: Stopwatch) -> Work[Floats]:
        """Add the keyframe to the cache; return probabilities [pairs, horizons, predicates].

        A graph gives a negative number for what it does not predict.
        """
        members = Members.of(keyframe.pair_keys, [keyframe.entities[k].id for k in keyframe.people])
        window = cache.window
        cache.keyframes += 1
        if not members.pairs:
            window.append(Encoded(members, ({},) * len(self._predictors)))
            return np.zeros((0, len(self.horizons), len(self.spec.predicates)), np.float32)
        offered = yield from self.features(keyframe, stopwatch, cache)
        with stopwatch.lap("spatial"):
            encodings = []
            for predictor in self._predictors:
                encodings.append((yield Request(predictor.spatial, offered)))
            window.append(Encoded(members, tuple(encodings)))
        with stopwatch.lap("temporal"):
            index = WindowIndex([encoded.members for encoded in window], self.spec.window)
            probabilities = []
            for number, predictor in enumerate(self._predictors):
                tokens = [encoded.tokens[number] for encoded in window]
                outputs = yield Request(
                    predictor.temporal, _chain(Window(index, tokens), index, tokens[-1], offered)
                )
                probabilities.append(outputs["probabilities"][:, predictor.columns])
        return np.concatenate(probabilities, 1)
