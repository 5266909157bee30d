"""All the state of one video or camera."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from hoiedge.arrays import Image
from hoiedge.checks import checked_entities, checked_time
from hoiedge.detection.detector import Detector
from hoiedge.errors import UsageError
from hoiedge.events import EventTracker, OnEvent
from hoiedge.gaze.stage import GazeModels, GazeStage
from hoiedge.intent.decoding import Recogniser
from hoiedge.intent.live import IntentTracker
from hoiedge.labels import spellings
from hoiedge.relations.model import RelationModel
from hoiedge.relations.stage import RelationStage
from hoiedge.results import Entity, Interaction, Result
from hoiedge.settings import Settings
from hoiedge.timing import Cadence, Stopwatch, longest_pause
from hoiedge.tracking.tracker import Tracker
from hoiedge.video.pixels import checked_size, to_bgr
from hoiedge.zones import Zone, checked_zones, locate


@dataclass(frozen=True)
class Models:
    """What streams share. None of it changes once it is loaded."""

    detector: Detector | None
    gaze: GazeModels
    relations: RelationModel
    intent: Recogniser | None = None


class Stream:
    """Made by `Pipeline.stream`. Use each stream from one thread at a time."""

    def __init__(
        self,
        models: Models,
        settings: Settings,
        name: str,
        zones: Iterable[Zone] = (),
        on_start: OnEvent = None,
        on_end: OnEvent = None,
    ) -> None:
        self.name = name
        self.settings = settings
        self.zones = checked_zones(zones)
        if settings.zones_only and not self.zones:
            raise UsageError(f"only what happens in zones is to be reported, but {name} has none")
        self.max_pause = longest_pause(settings.keyframe_rate)
        self.stopwatch = Stopwatch()
        self.looks = 0
        """Detections that were made or, the scene being calm, were not needed."""
        self._models = models
        self._events = EventTracker(on_start, on_end) if on_start or on_end else None
        spec = models.detector.spec if models.detector else None
        self._tracker = Tracker(spec.low, spec.high) if spec else Tracker(0, 0)
        self._frames = 0
        self._size = (0, 0)
        self.reset()

    def reset(self) -> None:
        """Forget tracks and window and end all events, as after a cut. IDs are not reused."""
        self._time = -math.inf
        self._tracker.reset()
        self._detections = Cadence(self.settings.detector_rate)
        self._keyframes = Cadence(self.settings.keyframe_rate)
        self._gaze = GazeStage(self._models.gaze, self.stopwatch)
        self._relations = RelationStage(self._models.relations, self.settings, self.stopwatch)
        self._intent = IntentTracker(self._models.intent) if self._models.intent else None
        self._interactions: tuple[Interaction, ...] = ()
        self._truncated = False
        if self._events:
            self._events.interrupt()

    def close(self) -> None:
        """End the events that are going on."""
        if self._events:
            self._events.close()

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def push(
        self,
        frame: Image,
        time: float,
        entities: Iterable[Entity] | None = None,
        pixel_format: str = "bgr",
        *,
        captured: float | None = None,
        defer: bool = False,
    ) -> Result:
        """Take the next frame, shown at `time` seconds. It is neither changed nor kept.

        "bgr" and "rgb" are uint8 [height, width, 3]; "nv12" is uint8 [height * 3 / 2, width].
        Rows may be strided. `entities` are the caller's own tracks, in place of the detector's.
        `captured` is the frame's Unix time, for results and events to carry. With `defer`, boxes
        are only followed: a detection or keyframe that is due waits for a later frame.
        """
        size = checked_size(frame, pixel_format)
        time = checked_time(time, self._time)
        given = None if entities is None else checked_entities(entities)
        if given is None and self._models.detector is None:
            raise UsageError("this model has no detector; give your own tracks")
        frame = to_bgr(frame, pixel_format)
        if size != self._size or time - self._time > self.max_pause:
            self.reset()
        fresh = self._time == -math.inf
        defer = defer and not fresh
        keyframe = not defer and self._keyframes.due(time)
        present = self._track(frame, time, defer, keyframe) if given is None else given
        self._size, self._time = size, time
        if (classes := self.settings.classes) is not None:
            present = tuple(e for e in present if classes & spellings(e.label))

        present = self._gaze.step(frame, present, time) if keyframe else self._gaze.carry(present)
        if self.zones:
            present = locate(present, self.zones, size)
        if keyframe:
            self._interactions, self._truncated = self._relations.step(
                frame, present, time, self._tracker.camera
            )
            interactions = self._interactions
        else:
            interactions = self._among(present)
        if self.settings.zones_only:
            interactions = tuple(i for i in interactions if i.zones)
        self._frames += 1
        result = Result(
            self.name,
            self._frames - 1,
            time,
            size,
            present,
            interactions,
            keyframe,
            self._truncated,
            restarted=fresh and self._frames > 1,
            captured=captured,
        )
        if self._intent is not None:
            with self.stopwatch.lap("intent"):
                result = self._intent.update(result, frame)
        if self._events:
            self._events.update(result)
        return result

    def _track(self, frame: Image, time: float, defer: bool, keyframe: bool) -> tuple[Entity, ...]:
        assert self._models.detector
        due = not defer and self._detections.due(time)
        self.looks += due
        # Where detections outnumber keyframes, those between keyframes are the ones to leave out.
        spare = self.settings.detector_rate > self.settings.keyframe_rate
        sparing = self.settings.sparing and not (keyframe and spare)
        with self.stopwatch.lap("tracker"):
            self._tracker.advance(frame, time, exact=due)
            if not due or (sparing and self._tracker.spares_detection()):
                return self._tracker.entities()
        with self.stopwatch.lap("detector"):
            found = self._models.detector(frame)
        with self.stopwatch.lap("association"):
            self._tracker.correct(found)
            return self._tracker.entities()

    def _among(self, entities: tuple[Entity, ...]) -> tuple[Interaction, ...]:
        """The latest interactions, between these entities as they are now."""
        now = {entity.id: entity for entity in entities}
        return tuple(
            Interaction(now[i.subject.id], i.predicate, now[i.object.id], i.score, i.horizon)
            for i in self._interactions
            if i.subject.id in now and i.object.id in now
        )
