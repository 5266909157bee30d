"""All the state of one video or camera."""

from collections.abc import Iterable
from dataclasses import dataclass

from hoiedge.change.stage import ChangeStage
from hoiedge.core.checks import check_added_ids, checked_entities, checked_time, warn_if_nobody
from hoiedge.core.clocks import Stopwatch
from hoiedge.core.pixels import Pixels, checked_size, to_bgr
from hoiedge.core.stage import Observation, Stage, Work, complete
from hoiedge.detection.ahead import DetectionsAhead
from hoiedge.detection.detector import Detections, Detector
from hoiedge.errors import UsageError
from hoiedge.events import EventTracker, OnEvent
from hoiedge.gaze.arms import ArmJoining
from hoiedge.gaze.stage import GazeModels, GazeStage
from hoiedge.intent.decoding import Recogniser
from hoiedge.intent.stage import IntentStage
from hoiedge.phrases.activities import ActivityModel, ActivityStage
from hoiedge.phrases.objects import NamedObjects, ObjectModel
from hoiedge.relations.model import RelationModel
from hoiedge.relations.objects import AppearanceModels, ObjectCheck
from hoiedge.relations.people import PeopleEncoding
from hoiedge.relations.stage import RelationStage
from hoiedge.results import Entity, Result
from hoiedge.settings import Settings
from hoiedge.tracking.added import AddedTracks
from hoiedge.tracking.schedule import Schedule
from hoiedge.tracking.stage import DetectedTracks, GivenTracks, Selection
from hoiedge.zones import Zone, checked_zones


@dataclass(frozen=True)
class Models:
    """What streams share. None of it changes once it is loaded."""

    detector: Detector | None
    gaze: GazeModels
    relations: RelationModel
    intent: Recogniser | None = None
    appearance: AppearanceModels | None = None
    activities: ActivityModel | None = None
    objects: ObjectModel | None = None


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
        if settings.zone_events and not self.zones:
            raise UsageError(f"entering and leaving zones is to be reported, but {name} has none")
        self.schedule = Schedule(settings)
        self.stopwatch = Stopwatch()
        self._models = models
        kinds = {"zone_events": settings.zone_events, "intent_events": settings.intent_events}
        self._events = EventTracker(on_start, on_end, **kinds) if on_start or on_end else None
        self._detected = None
        if models.detector:
            self._detected = DetectedTracks(
                models.detector, self.schedule, self.stopwatch, models.appearance is not None
            )
        self._frames = 0
        self.warns_if_nobody = not settings.add_tracks
        """Whether to say so if the first entities that are given include no person."""
        self.reset()

    def reset(self) -> None:
        """Forget tracks and window and end all events, as after a cut. IDs are not reused."""
        self._change = ChangeStage(self.settings.detector_rate, self.stopwatch)
        self._begin_shot()

    def _begin_shot(self) -> None:
        models, stopwatch = self._models, self.stopwatch
        self.schedule.reset()
        gaze = GazeStage(models.gaze, stopwatch)
        if self._detected:
            self._detected.reset(gaze.preview)
        stages: list[Stage] = [gaze, ArmJoining()]
        if models.appearance:
            rate = self.settings.detector_rate
            everyone = bool(models.activities or models.objects)
            stages.append(PeopleEncoding(models.appearance.encoder, rate, stopwatch, everyone))
            stages.append(ObjectCheck(models.appearance, rate, stopwatch))
            if models.objects:
                stages.append(NamedObjects(models.objects, rate, stopwatch))
        stages.append(Selection(self.settings.classes, self.zones))
        if models.activities:
            stages.append(ActivityStage(models.activities, self.settings))
        stages.append(RelationStage(models.relations, self.settings, stopwatch))
        if models.intent:
            stages.append(IntentStage(models.intent, stopwatch))
        self._stages, self._added = stages, AddedTracks()
        self.close()

    def close(self) -> None:
        """End the events that are going on."""
        if self._events:
            self._events.close()

    def detach_events(self) -> EventTracker:
        """For a caller that pushes frames ahead of reporting them, and so tracks events itself."""
        events, self._events = self._events, None
        return events or EventTracker()

    def detections_ahead(self) -> DetectionsAhead | None:
        """For such a caller too. None where earlier frames decide whether or how to detect."""
        models, settings = self._models, self.settings
        if not models.detector or settings.skip_when_static or settings.tiled:
            return None
        weak = models.appearance is not None
        return DetectionsAhead(models.detector, weak, settings.detector_rate, self.stopwatch)

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def push(
        self,
        frame: Pixels,
        time: float,
        entities: Iterable[Entity] | None = None,
        pixel_format: str = "bgr",
        *,
        captured: float | None = None,
        defer: bool = False,
    ) -> Result:
        """Take the next frame, shown at `time` seconds. It is neither changed nor kept.

        "bgr" and "rgb" are uint8 [height, width, 3]; "nv12" is uint8 [height * 3 / 2, width].
        Rows may be strided. `entities` are the caller's own tracks, in place of the detector's
        or, with the setting `add_tracks`, beside them.
        `captured` is the frame's Unix time, for results and events to carry. With `defer`, boxes
        are only followed: a detection or keyframe that is due waits for a later frame.
        """
        return complete(self.work(frame, time, entities, pixel_format, captured, defer))

    def work(
        self,
        frame: Pixels,
        time: float,
        entities: Iterable[Entity] | None = None,
        pixel_format: str = "bgr",
        captured: float | None = None,
        defer: bool = False,
        ready: Detections | None = None,
    ) -> Work[Result]:
        """As `push`, but it yields each request for an engine, for the caller to run.

        `ready` is what `detections_ahead` made of this frame.
        """
        size = checked_size(frame, pixel_format)
        time = checked_time(time, self.schedule.time)
        given = self._checked(entities)
        detects = entities is None or self.settings.add_tracks
        tracks = self._detected if detects else GivenTracks(given)
        if tracks is None:
            raise UsageError("this model has no detector; give your own tracks")
        if restart := self.schedule.must_restart(size, time):
            self.reset()
        keyframe = self.schedule.advance(size, time, defer)
        known = self._change.unseen(time)
        if detects and not given and known is not None and not keyframe:
            idle = Result(self.name, self._frames, time, size, known, (), False, captured=captured)
            return self._report(idle)
        image = to_bgr(frame, pixel_format)
        # Given tracks say for themselves who is the same from one frame to the next.
        if detects and self._change.is_cut(image, time):
            self._begin_shot()
            restart, keyframe = True, self.schedule.advance(size, time, defer=False)
        seen = Observation(image, time, keyframe)
        seen = yield from (
            tracks.step(seen, ready) if isinstance(tracks, DetectedTracks) else tracks.step(seen)
        )
        if self.settings.add_tracks:
            seen = self._added.join(seen, given)
        for stage in self._stages:
            seen = yield from stage.step(seen)
        if isinstance(tracks, DetectedTracks) and self.settings.incremental:
            self._change.note(seen, tracks.unchanged)
        found = seen.entities, seen.interactions, keyframe, seen.truncated
        restarted = restart and self._frames > 0
        rest = restarted, captured, None, self.settings.event_threshold
        return self._report(Result(self.name, self._frames, time, size, *found, *rest))

    def _checked(self, entities: Iterable[Entity] | None) -> tuple[Entity, ...]:
        if entities is None:
            self.settings.check_untracked()
            return ()
        self.settings.check_tracked()
        given = checked_entities(entities)
        if self.settings.add_tracks:
            check_added_ids(given)
        if given and self.warns_if_nobody:
            self.warns_if_nobody = False
            warn_if_nobody(f"so far, {self.name}", {entity.label for entity in given})
        return given

    def _report(self, result: Result) -> Result:
        self._frames += 1
        if self._events:
            self._events.update(result)
        return result
