"""All the state of one video or camera."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from hoiedge.arrays import Image
from hoiedge.checks import checked_entities, checked_time
from hoiedge.detection.detector import Detector
from hoiedge.errors import UsageError
from hoiedge.gaze.stage import GazeModels, GazeStage
from hoiedge.intent.decoding import Recogniser
from hoiedge.intent.live import IntentTracker
from hoiedge.relations.model import RelationModel
from hoiedge.relations.stage import RelationStage
from hoiedge.results import Entity, Interaction, Result
from hoiedge.settings import Settings
from hoiedge.timing import Cadence, Stopwatch
from hoiedge.tracking.tracker import Tracker
from hoiedge.video.pixels import checked_size, to_bgr

_MAX_PAUSE = 3.0
"""Seconds without a frame, beyond a keyframe's period, after which the past is no guide."""


@dataclass(frozen=True)
class Models:
    """What streams share. None of it changes once it is loaded."""

    detector: Detector | None
    gaze: GazeModels
    relations: RelationModel
    intent: Recogniser | None = None


class Stream:
    """Made by `Pipeline.stream`. Use each stream from one thread at a time."""

    def __init__(self, models: Models, settings: Settings, name: str) -> None:
        self.name = name
        self.stopwatch = Stopwatch()
        self._models = models
        self._settings = settings
        spec = models.detector.spec if models.detector else None
        self._tracker = Tracker(spec.low, spec.high) if spec else Tracker(0, 0)
        self._frames = 0
        self._size = (0, 0)
        self.reset()

    def reset(self) -> None:
        """Forget the tracks and the window, as after a cut. IDs are not used again."""
        self._time = -math.inf
        self._tracker.reset()
        self._detections = Cadence(self._settings.detector_rate)
        self._keyframes = Cadence(self._settings.keyframe_rate)
        self._gaze = GazeStage(self._models.gaze, self.stopwatch)
        self._relations = RelationStage(self._models.relations, self._settings, self.stopwatch)
        self._intent = IntentTracker(self._models.intent) if self._models.intent else None
        self._interactions: tuple[Interaction, ...] = ()
        self._truncated = False

    def push(
        self,
        frame: Image,
        time: float,
        entities: Iterable[Entity] | None = None,
        pixel_format: str = "bgr",
    ) -> Result:
        """Take the next frame, shown at `time` seconds. It is neither changed nor kept.

        "bgr" and "rgb" are uint8 [height, width, 3]; "nv12" is uint8 [height * 3 / 2, width].
        Rows may be strided. `entities` are the caller's own tracks, in place of the detector's.
        """
        size = checked_size(frame, pixel_format)
        time = checked_time(time, self._time)
        given = None if entities is None else checked_entities(entities)
        frame = to_bgr(frame, pixel_format)
        if size != self._size or time - self._time > _MAX_PAUSE + 1 / self._keyframes.rate:
            self.reset()
        present = self._track(frame, time) if given is None else given
        self._size, self._time = size, time
        if (classes := self._settings.classes) is not None:
            present = tuple(entity for entity in present if entity.label in classes)

        if keyframe := self._keyframes.due(time):
            present = self._gaze.step(frame, present, time)
            self._interactions, self._truncated = self._relations.step(
                frame, present, time, self._tracker.camera
            )
            interactions = self._interactions
        else:
            present = self._gaze.carry(present)
            interactions = self._among(present)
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
        )
        if self._intent is None:
            return result
        with self.stopwatch.lap("intent"):
            return self._intent.update(result, frame)

    def _track(self, frame: Image, time: float) -> tuple[Entity, ...]:
        if self._models.detector is None:
            raise UsageError("this model has no detector; give your own tracks")
        found = None
        if self._detections.due(time):
            with self.stopwatch.lap("detector"):
                found = self._models.detector(frame)
        with self.stopwatch.lap("tracker"):
            self._tracker.advance(frame, time)
            if found is not None:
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
