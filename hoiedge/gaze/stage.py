"""One stream's heads, hands and gaze: worked out on keyframes, and carried along between them."""

from dataclasses import dataclass, replace
from typing import Any

from hoiedge.arrays import Image
from hoiedge.backends.loader import Engines
from hoiedge.gaze.follower import Follower
from hoiedge.results import Entity
from hoiedge.timing import Stopwatch


@dataclass(frozen=True)
class GazeModels:
    follower: Follower | None = None

    @classmethod
    def load(cls, engines: Engines) -> "GazeModels":
        spec = engines.bundle.manifest.gaze
        return cls(Follower(engines[spec.follower])) if spec else cls()


class GazeStage:
    def __init__(self, models: GazeModels, stopwatch: Stopwatch) -> None:
        self._models = models
        self._stopwatch = stopwatch
        self._states: dict[int, Any] = {}
        self._latest: dict[int, Entity] = {}

    def step(self, image: Image, entities: tuple[Entity, ...], time: float) -> tuple[Entity, ...]:
        if self._models.follower:
            with self._stopwatch.lap("gaze"):
                entities = self._models.follower.step(image, entities, self._states)
        self._latest = {entity.id: entity for entity in entities if entity.gaze}
        return entities

    def carry(self, entities: tuple[Entity, ...]) -> tuple[Entity, ...]:
        return tuple(
            replace(e, gaze=self._latest[e.id].gaze) if e.id in self._latest and not e.gaze else e
            for e in entities
        )
