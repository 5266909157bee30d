"""The stages that put entities into an observation, and those that filter and locate them."""

import math
from dataclasses import dataclass, replace

from hoiedge.core.clocks import Stopwatch
from hoiedge.core.labels import spellings
from hoiedge.core.stage import Observation, Traits, Work
from hoiedge.detection.detector import Detector
from hoiedge.results import Entity
from hoiedge.tracking.schedule import Schedule
from hoiedge.tracking.tracker import Tracker
from hoiedge.zones import Zone, locate


class DetectedTracks:
    def __init__(
        self, detector: Detector, schedule: Schedule, stopwatch: Stopwatch, candidates: bool = False
    ) -> None:
        """`candidates` says that a later stage will judge weak detections."""
        self._candidates = candidates
        self.tracker = Tracker(detector.spec.low, detector.spec.high)
        self._detector = detector
        self._schedule = schedule
        self._stopwatch = stopwatch

    def step(self, seen: Observation) -> Work[Observation]:
        tracker, due = self.tracker, self._schedule.detection_due()
        with self._stopwatch.lap("tracker"):
            tracker.advance(seen.image, seen.time, exact=due)
            skipped = due and self._schedule.skips_detection(tracker.is_static)
        if skipped:
            tracker.skip_detection()
        elif due:
            with self._stopwatch.lap("detector"):
                found = yield from self._detector.detect(seen.image, self._candidates)
            with self._stopwatch.lap("association"):
                tracker.correct(found, self._candidates)
        seen = replace(seen, entities=tracker.entities(), camera=tuple(tracker.camera))
        if not self._candidates:
            return seen
        candidates = tracker.candidates() if seen.keyframe else ()
        judged = (*seen.entities, *candidates) if seen.keyframe else ()
        traits = {e.id: Traits(self._strength(e.score)) for e in judged}
        return replace(seen, candidates=candidates, adopt=tracker.adopt, traits=traits)

    def _strength(self, score: float) -> float:
        low, high, own = (
            math.log((value + 1e-4) / (1 - value + 1e-4))
            for value in (self._detector.spec.low, self._detector.spec.high, min(score, 1))
        )
        return (own - low) / max(high - low, 0.1)


@dataclass(frozen=True)
class GivenTracks:
    """The caller's tracks for one frame. The camera is taken to be still."""

    entities: tuple[Entity, ...]

    def step(self, seen: Observation) -> Work[Observation]:
        yield from ()
        return replace(seen, entities=self.entities)


@dataclass(frozen=True)
class Selection:
    """Keeps the classes that were asked for, and names each entity's zones."""

    classes: frozenset[str] | None
    zones: tuple[Zone, ...]

    def step(self, seen: Observation) -> Work[Observation]:
        yield from ()
        entities = seen.entities
        if self.classes is not None:
            entities = tuple(e for e in entities if self.classes & spellings(e.label))
        if self.zones:
            entities = locate(entities, self.zones, seen.size)
        return replace(seen, entities=entities)
