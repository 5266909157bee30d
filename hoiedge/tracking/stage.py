"""The stages that put entities into an observation, and those that filter and locate them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from hoiedge.core.arrays import Image
from hoiedge.core.checks import ADDED_IDS
from hoiedge.core.clocks import Stopwatch
from hoiedge.core.labels import spellings
from hoiedge.core.stage import Observation, Traits, Work
from hoiedge.detection.detector import Detections, Detector
from hoiedge.detection.incremental import IncrementalDetector
from hoiedge.results import PERSON, Entity
from hoiedge.tracking.schedule import Schedule
from hoiedge.tracking.tracker import Tracker
from hoiedge.zones import Zone, locate

Examine = Callable[[Image, list[Entity], float], Work[Mapping[int, Traits]]]
"""What the person network makes of people in a frame at a time, by their IDs; maybe nothing."""


class DetectedTracks:
    def __init__(
        self, detector: Detector, schedule: Schedule, stopwatch: Stopwatch, candidates: bool = False
    ) -> None:
        """`candidates` says that a later stage will judge weak detections."""
        self._candidates = candidates
        first_id = ADDED_IDS.stop + 1 if schedule.settings.add_tracks else 1
        self.tracker = Tracker(detector.spec.low, detector.spec.high, first_id)
        self._detector = detector
        self._schedule = schedule
        self._stopwatch = stopwatch
        self.reset()

    @property
    def unchanged(self) -> bool:
        """Whether the picture was as before when a detection was last due."""
        return self._incremental.unchanged

    def reset(self, examine: Examine | None = None) -> None:
        """With `examine`, people are also told apart and followed by the person network."""
        settings, self._examine = self._schedule.settings, examine
        self.tracker.reset()
        self._incremental = IncrementalDetector(
            self._detector, self._candidates, settings.skip_when_static, settings.tiled
        )

    def step(self, seen: Observation, ready: Detections | None = None) -> Work[Observation]:
        """`ready` are the frame's detections, if they were made ahead of its turn."""
        tracker, due = self.tracker, self._schedule.detection_due()
        with self._stopwatch.lap("tracker"):
            tracker.advance(seen.image, seen.time, exact=due)
        if due and (found := ready or (yield from self._detections(seen))):
            traits = yield from self._examined(seen, _people_in(found, self._detector.spec.high))
            with self._stopwatch.lap("association"):
                tracker.correct(found, self._candidates, {-1 - id: t for id, t in traits.items()})
        seen = replace(seen, entities=tracker.entities(), camera=tuple(tracker.camera))
        if not self._candidates:
            return seen
        candidates = tracker.candidates() if seen.keyframe else ()
        judged = (*seen.entities, *candidates) if seen.keyframe else ()
        traits = {e.id: Traits(self._strength(e.score)) for e in judged}
        seen = replace(seen, adopt=tracker.adopt, new_id=tracker.new_id)
        return replace(seen, candidates=candidates, traits=traits)

    def _detections(self, seen: Observation) -> Work[Detections | None]:
        """None where the optical flow and the person network can stand in for them."""
        tracker = self.tracker
        with self._stopwatch.lap("activity"):
            if found := self._incremental.look(seen.image, seen.time):
                return found
        # In an empty room, the least change may be someone who is coming in.
        people = [entity for entity in tracker.entities() if entity.label == PERSON]
        following = seen.keyframe and tracker.can_follow()
        skip = self._schedule.skips_detection(lambda: bool(people) and tracker.is_static(following))
        if skip and following:
            skip = tracker.follow((yield from self._examined(seen, people)))
        if skip:
            tracker.skip_detection()
            return None
        with self._stopwatch.lap("detector"):
            return (yield from self._incremental.detect(seen.image, seen.time))

    def _examined(self, seen: Observation, people: list[Entity]) -> Work[Mapping[int, Traits]]:
        """Only on keyframes, where the person network would look at them anyway."""
        if not (self._examine and seen.keyframe):
            return {}
        return (yield from self._examine(seen.image, people, seen.time))

    def _strength(self, score: float) -> float:
        low, high, own = (
            math.log((value + 1e-4) / (1 - value + 1e-4))
            for value in (self._detector.spec.low, self._detector.spec.high, min(score, 1))
        )
        return (own - low) / max(high - low, 0.1)


def _people_in(found: Detections, least: float) -> list[Entity]:
    """Having no track yet, each has a negative ID: -1 for the first row."""
    return [
        Entity(-1 - row, PERSON, tuple(found.boxes[row].tolist()))
        for row, label in enumerate(found.labels)
        if label == PERSON and found.scores[row] >= least
    ]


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
