"""The user's own tracks, from our JSON lines or from MOTChallenge text."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import dropwhile
from pathlib import Path
from typing import Protocol

import numpy as np

from hoiedge.core.checks import checked_entities
from hoiedge.core.clocks import ROUNDING
from hoiedge.core.files import read_text
from hoiedge.core.labels import tidy
from hoiedge.core.pixels import Frame
from hoiedge.errors import InputError, UsageError
from hoiedge.formats.lines import Record, read_records_as
from hoiedge.formats.names import SourceNames
from hoiedge.formats.tables import Row, read_rows
from hoiedge.results import PERSON, Entity

_HOLD = 1.5
"""Seconds for which a line stands when no other follows."""
# MOT16 and later. The numbers left out mark occluders, reflections and other things to ignore.
_MOT_CLASSES = {
    -1: PERSON,
    1: PERSON,
    2: PERSON,
    3: "car",
    4: "bicycle",
    5: "motorcycle",
    7: PERSON,
}
_MOT_IGNORED = {6, 8, 9, 10, 11, 12, 13}


class RecordedTracks(Protocol):
    def at(self, frame: Frame) -> tuple[Entity, ...]: ...

    def check_end(self, last: Frame) -> None:
        """Raises `InputError` if the video that ended with this frame never met the tracks."""


def read_tracks(path: Path, source: str) -> RecordedTracks:
    return TracksFile(path).split([(source, source)])[0]


class TracksFile:
    """Read once, however many sources take their tracks from it."""

    def __init__(self, path: Path) -> None:
        text = read_text(path)
        if not text.strip():
            raise InputError(f"{path} is empty")
        self._path = path
        self._tracks: dict[str | None, RecordedTracks] = {}
        if text.lstrip()[0] in "{[":
            lines = defaultdict(list)
            for place, record in read_records_as(Record, path, text):
                lines[record.source].append((place, record))
            self._tracks = {name: _TimedTracks(path, own) for name, own in lines.items()}
        else:
            self._tracks = {None: _MotTracks(path, text)}

    def split(self, sources: Sequence[tuple[str, str]]) -> list[RecordedTracks]:
        """The tracks of each source, given as its location and the name that results call it."""
        locations = {location for location, _ in sources}
        if len(self._tracks) == 1 and (len(locations) == 1 or None in self._tracks):
            return [*self._tracks.values()] * len(sources)
        names = SourceNames(filter(None, self._tracks), locations)
        found = []
        for location, alias in sources:
            if (name := alias if alias in self._tracks else names.find(location)) is None:
                raise InputError(
                    f"with several sources, lines go by `source`, and in {self._path} none is "
                    f"plainly {location}"
                )
            found.append(self._tracks[name])
        return found


class _TimedTracks:
    """Lines at any rate; boxes between two lines are interpolated."""

    def __init__(self, path: Path, lines: Sequence[tuple[str, Record]]) -> None:
        by_time: dict[float, Record] = {}
        for place, record in lines:
            if by_time.setdefault(record.time, record) != record:
                raise InputError(f"{place}: an earlier line also has the time {record.time}")
        self._path = path
        self._times = sorted(by_time)
        self._records = [by_time[time] for time in self._times]

    def at(self, frame: Frame) -> tuple[Entity, ...]:
        row = bisect_right(self._times, frame.time + ROUNDING) - 1
        if row < 0 or frame.time - self._times[row] > _HOLD:
            return ()
        before, after = self._records[row], self._records[min(row + 1, len(self._times) - 1)]
        if before.size and before.size != (size := frame.image.shape[1::-1]):
            raise InputError(f"{self._path} is for frames of size {before.size}, not {size}")
        entities = before.to_entities()
        if frame.time - before.time < ROUNDING or not 0 < after.time - before.time <= _HOLD:
            return entities
        share = (frame.time - before.time) / (after.time - before.time)
        later = {entity.id: entity.box for entity in after.entities}
        return tuple(
            _moved(e, share * np.subtract(later.get(e.id, e.box), e.box)) for e in entities
        )

    def check_end(self, last: Frame) -> None:
        if self._times[0] > last.time + ROUNDING:
            raise InputError(
                f"{self._path} starts at {self._times[0]:g} s, and the video ends at "
                f"{last.time:.2f} s"
            )


def _moved(entity: Entity, change: np.typing.ArrayLike) -> Entity:
    return entity.moved_to(tuple(np.add(entity.box, change).tolist()))


class _MotTracks:
    """frame, id, left, top, width, height[, score[, class, visibility]]; frames count from 1."""

    def __init__(self, path: Path, text: str) -> None:
        rows = list(dropwhile(lambda row: not row.is_number(0), read_rows(path, text)))
        if not rows:
            raise InputError(f"{path} is neither JSON lines nor MOTChallenge text")
        self._path = path
        self._classes, self._ignored = _MOT_CLASSES, _MOT_IGNORED
        if (legend := path.with_name("labels.txt")).exists() and legend != path:  # as CVAT exports
            names = filter(str.strip, read_text(legend).splitlines())
            self._classes = {-1: PERSON, **dict(enumerate(map(tidy, names), 1))}
            self._ignored = set()
        self._frames: dict[int, dict[int, Entity]] = {}
        for row in rows:
            frame, entity = self._parse(row)
            if (
                entity
                and self._frames.setdefault(frame, {}).setdefault(entity.id, entity) != entity
            ):
                raise InputError(f"{row.place}: frame {frame} already has the ID {entity.id}")

    def _parse(self, row: Row) -> tuple[int, Entity | None]:
        frame, number, left, top, width, height = map(row.number, range(6))
        if frame < 1 or frame % 1 or number < 0 or number % 1:
            raise InputError(f"{row.place}: expected a frame number from 1 and a track ID from 0")
        score = row.number(6) if len(row.cells) > 6 else 1.0
        label = PERSON
        if len(row.cells) > 7 and not row.is_number(7):
            label = tidy(row.cells[7])
        elif len(row.cells) in (8, 9):  # with ten columns, the last three are world coordinates
            kind = int(row.number(7))
            if score == 0 or kind in self._ignored:
                return int(frame), None
            if kind not in self._classes:
                raise InputError(
                    f"{row.place}: unknown class {kind}; name it here or in labels.txt"
                )
            label = self._classes[kind]
        entity = Entity(int(number), label, (left, top, left + width, top + height))
        try:
            return int(frame), checked_entities(
                [replace(entity, score=score if 0 <= score <= 1 else 1)]
            )[0]
        except UsageError as error:
            raise InputError(f"{row.place}: {error}") from error

    def at(self, frame: Frame) -> tuple[Entity, ...]:
        return tuple(self._frames.get(frame.index + 1, {}).values())

    def check_end(self, last: Frame) -> None:
        if (first := min(self._frames, default=0)) > last.index + 1:
            raise InputError(
                f"{self._path} starts at frame {first}, and the video has {last.index + 1}"
            )
