"""Which frames of a stream are keyframes, which get a detection, and when the stream restarts."""

import math
from collections import deque
from collections.abc import Callable

from hoiedge.core.clocks import LONGEST_PERIOD, MISSED_PERIODS, Cadence, longest_pause
from hoiedge.settings import Settings


class Schedule:
    """It goes by the frames' times alone, unless a live source defers work."""

    def __init__(self, settings: Settings) -> None:
        self.max_pause = longest_pause(settings.keyframe_rate)
        """Seconds without a frame after which the stream restarts; longer for a slow source."""
        self.keyframes = self.detections_due = 0
        """Totals. Detections that a static scene did not need are counted too."""
        self.settings = settings
        self._size = (0, 0)
        self._periods: deque[float] = deque(maxlen=3)
        self._previous = -math.inf
        """As `time`, but kept over a reset: a slow source's first period causes one."""
        self.reset()

    def reset(self) -> None:
        self.time = -math.inf
        """Of the latest frame."""
        self._keyframes = Cadence(self.settings.keyframe_rate)
        self._detections = Cadence(self.settings.detector_rate)
        self._keyframe = self._deferred = self._skipped = False

    def must_restart(self, size: tuple[int, int], time: float) -> bool:
        return size != self._size or time - self.time > self.max_pause

    def note_period(self, seconds: float) -> None:
        """Take it as usual that frames are this far apart."""
        self._periods.append(seconds if seconds <= LONGEST_PERIOD else 0)
        slow = MISSED_PERIODS * max(self._periods)
        self.max_pause = max(longest_pause(self.settings.keyframe_rate), slow)

    def can_defer(self, frame_rate: float) -> bool:
        """Work can be put off only where another frame will soon be there to do it on."""
        return frame_rate > 2 * max(self.settings.detector_rate, self.settings.keyframe_rate)

    def advance(self, size: tuple[int, int], time: float, defer: bool) -> bool:
        """Go on to the next frame, and say whether it is a keyframe."""
        self._deferred = defer and self.time > -math.inf
        self.note_period(time - self._previous)
        self._size, self.time, self._previous = size, time, time
        self._keyframe = not self._deferred and self._keyframes.due(time)
        self.keyframes += self._keyframe
        return self._keyframe

    def detection_due(self) -> bool:
        """Asked once per frame."""
        due = not self._deferred and self._detections.due(self.time)
        self.detections_due += due
        return due

    def skips_detection(self, is_static: Callable[[], bool]) -> bool:
        """Whether to skip the detection that is due. Two in a row are never skipped."""
        settings = self.settings
        # Where detections outnumber keyframes, those between keyframes are the ones to skip.
        needed = self._skipped or (
            self._keyframe and settings.detector_rate > settings.keyframe_rate
        )
        self._skipped = settings.skip_when_static and not needed and is_static()
        return self._skipped
