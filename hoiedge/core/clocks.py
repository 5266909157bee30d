"""When stages are due, by the video's clock, and how long they take, by the wall's."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

ROUNDING = 0.006
"""Seconds by which a time in a file may be after its frame's: enough for two decimals."""
LONGEST_PERIOD = 12.0
"""Seconds between the frames of the slowest source that is still followed as video."""
MISSED_PERIODS = 2.5
"""A slow source has paused when no frame comes for this many of its periods."""
_LAPS_KEPT = 4096


def longest_pause(keyframe_rate: float) -> float:
    """Seconds without a frame after which the past is no guide."""
    return 3 + 1 / keyframe_rate


class Cadence:
    """Picks the first frame at or after each multiple of a period, so that it never drifts."""

    def __init__(self, rate: float) -> None:
        self.rate = rate
        self._next = -math.inf

    def due(self, time: float) -> bool:
        # Containers round their timestamps, commonly to a millisecond.
        time += 5e-4
        if time < self._next:
            return False
        self._next = (math.floor(time * self.rate) + 1) / self.rate
        return True


class Stopwatch:
    """Seconds spent per stage: running totals, and the latest laps."""

    def __init__(self) -> None:
        self.calls: Counter[str] = Counter()
        self.seconds: defaultdict[str, float] = defaultdict(float)
        self.laps: defaultdict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_LAPS_KEPT))

    @contextmanager
    def lap(self, stage: str) -> Iterator[None]:
        start = perf_counter()
        yield
        seconds = perf_counter() - start
        self.calls[stage] += 1
        self.seconds[stage] += seconds
        self.laps[stage].append(seconds)
