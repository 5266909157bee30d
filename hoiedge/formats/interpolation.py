"""Tracks at any frame, from lines or rows that are given only now and then."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import pairwise
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

import numpy as np

from hoiedge.core.clocks import ROUNDING
from hoiedge.core.pixels import Frame
from hoiedge.errors import InputError
from hoiedge.formats.lines import TrackLine
from hoiedge.results import Box, Entity

HOLD = 1.5
"""Seconds for which a box stands when no other follows, and the longest gap that is bridged."""


def _towards(entity: Entity, box: Box, share: float) -> Entity:
    return entity.moved_to(tuple((entity.box + share * np.subtract(box, entity.box)).tolist()))


class LineTimeline:
    """Each line lists everything that is there at its time."""

    in_frames = False

    def __init__(self, path: Path, lines: Iterable[TrackLine]) -> None:
        self._path = path
        lines = sorted(lines, key=lambda line: line.time)
        self.times = [line.time for line in lines]
        self._sizes = [line.size for line in lines]
        self._lines = [line.to_entities() for line in lines]
        self.entities = [entity for line in self._lines for entity in line]

    def at(self, frame: Frame) -> tuple[Entity, ...]:
        row = bisect_right(self.times, frame.time + ROUNDING) - 1
        if row < 0 or frame.time - self.times[row] > HOLD:
            return ()
        if self._sizes[row] not in (None, size := frame.image.shape[1::-1]):
            raise InputError(f"{self._path} is for frames of size {self._sizes[row]}, not {size}")
        following = min(row + 1, len(self.times) - 1)
        age, gap = frame.time - self.times[row], self.times[following] - self.times[row]
        if age < ROUNDING or not 0 < gap <= HOLD:
            return self._lines[row]
        later = {entity.id: entity.box for entity in self._lines[following]}
        return tuple(_towards(e, later.get(e.id, e.box), age / gap) for e in self._lines[row])


class _Stretch(NamedTuple):
    """From one row of a track to its next."""

    entity: Entity
    next_box: Box
    gap: float
    """Until the next row; infinite if the track is absent in between, or ends."""
    stride: float
    """The track's usual gap."""


class RowTimeline:
    """Each track has rows at its own pace. One with a row on every frame is absent without one."""

    def __init__(self, rows: Mapping[float, Mapping[int, Entity]], in_frames: bool) -> None:
        """`rows` has the entities by time and ID. With `in_frames`, times are frames from 0."""
        self.in_frames = in_frames
        self.times = sorted(rows)
        self.entities = [entity for row in rows.values() for entity in row.values()]
        tracks = defaultdict(list)
        for time in self.times:
            for id in rows[time]:
                tracks[id].append(time)
        usual = _stride(self.times, 1 if in_frames else HOLD)
        stretches = {}
        for id, times in tracks.items():
            stride = _stride(times, usual)
            for time, later in zip(times, [*times[1:], times[-1]], strict=True):
                gap = math.inf if later == time or (in_frames and stride == 1) else later - time
                stretches[time, id] = _Stretch(rows[time][id], rows[later][id].box, gap, stride)
        self._stretches = [[stretches[time, id] for id in rows[time]] for time in self.times]
        self._longest = max(
            (s.stride if s.gap == math.inf else max(s.gap, s.stride) for s in stretches.values()),
            default=0,
        )

    def at(self, frame: Frame) -> tuple[Entity, ...]:
        now, hold = frame.time, HOLD
        if self.in_frames:
            now, hold = frame.index, HOLD * (frame.index / frame.time if frame.time else 1)
        limit, entities = now + ROUNDING, []
        first = bisect_right(self.times, limit - min(hold, self._longest))
        for row in range(first, bisect_right(self.times, limit)):
            age = limit - self.times[row]
            for entity, next_box, gap, stride in self._stretches[row]:
                if age < gap <= hold:
                    entities.append(_towards(entity, next_box, max(now - self.times[row], 0) / gap))
                elif age < stride and gap > hold:
                    entities.append(entity)
        return tuple(entities)


def _stride(times: list[float], default: float) -> float:
    return median_low([later - time for time, later in pairwise(times)] or [default])
