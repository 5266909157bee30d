"""How well the pipeline keeps up with one live source."""

import logging
import math
import time
from collections import deque
from dataclasses import replace

import numpy as np

from hoiedge.results import Load, Result
from hoiedge.stream import Stream

log = logging.getLogger(__name__)

_SPAN = 5.0
_SLACK = 0.85
"""The share of a wanted rate below which the machine counts as overloaded."""
_WARNING_PERIOD = 60.0
_SETTLING = 2.5
"""Seconds at the start that do not count as load, since every stream begins with a whole pass.
As long again is needed to judge a rate."""


class Meter:
    def __init__(self, stream: Stream) -> None:
        self.offered = 0.0
        """The frames a second that the source gives, dropped ones included."""
        self._stream = stream
        self._wanted = np.array([stream.settings.keyframe_rate, stream.settings.detector_rate])
        self._span = max(_SPAN, 4 / self._wanted.min())
        self._used = 0
        self._history: deque[tuple[float, int, int, int, int]] = deque()
        self._warned = -math.inf
        self._settled = math.inf

    def restart(self) -> None:
        """So that an outage is not taken for load."""
        self._history.clear()

    def measured(self, result: Result, number: int) -> Result:
        """The result with its `load`. `number` counts the frames that came before this one."""
        assert result.captured is not None
        self._used += 1
        history, schedule = self._history, self._stream.schedule
        detections = schedule.detections_due
        history.append((result.time, number, self._used, schedule.keyframes, detections))
        self._settled = min(self._settled, result.time + _SETTLING)
        settled = result.time >= self._settled
        oldest = max(result.time - self._span, self._settled if settled else -math.inf)
        while len(history) > 2 and history[1][0] <= oldest:
            history.popleft()
        seconds, offered, used, *done = np.subtract(history[-1], history[0]).tolist()
        # A camera slower than a rate limits that rate through no fault of the machine.
        possible = np.minimum(self._wanted * seconds, offered)
        short = (np.add(done, 1) < _SLACK * possible) & (True, detections > 0)
        seconds = max(seconds, 1e-3)
        self.offered = offered / seconds
        load = Load(
            lag=max(0.0, time.time() - result.captured),
            dropped=max(0, number + 1 - self._used),
            fps=used / seconds,
            keyframe_rate=done[0] / seconds,
            detector_rate=done[1] / seconds,
            overloaded=result.time >= self._settled + _SETTLING and bool(short.any()),
        )
        if load.overloaded and result.time - self._warned > _WARNING_PERIOD:
            self._warned = result.time
            log.warning(
                "%s: the machine cannot keep up: %.1f keyframes and %.1f detections a second, "
                "of %g and %g; lower the rates or run fewer sources",
                *(result.source, load.keyframe_rate, load.detector_rate, *self._wanted),
            )
        return replace(result, load=load)
