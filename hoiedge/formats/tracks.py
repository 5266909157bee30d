"""The user's own tracks, from our JSON lines or from MOTChallenge text."""

from bisect import bisect_right
from collections.abc import Collection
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


def read_tracks(
    path: Path, source: str, alias: str = "", others: Collection[str] = ()
) -> RecordedTracks:
    """For `source`, which results call `alias`. `others` are the sources that share the file."""
    text = read_text(path)
    if not text.strip():
        raise InputError(f"{path} is empty")
    if text.lstrip()[0] in "{[":
        return _TimedTracks(path, text, source, alias, others)
    return _MotTracks(path, text)


class _TimedTracks:
    """Lines at any rate; boxes between two lines are interpolated."""

    def __init__(
        self, path: Path, text: str, source: str, alias: str, others: Collection[str]
    ) -> None:
        lines = list(read_records_as(Record, path, text))
        names = {record.source for _, record in lines}
        if len(names - {None}) > (0 if others else 1):
            file = Path(source).name
            # A video may have been moved since; but then its file's name must tell it apart.
            moved = {n for n in names if n and Path(n).name == file}
            if any(Path(other).name == file for other in others):
                moved = set()
            mine = {alias or source} & names or {source} & names or moved
            if len(mine) != 1:
                raise InputError(
                    f"with several sources, lines go by `source`, and in {path} none is plainly "
                    f"{source}"
                )
            lines = [line for line in lines if line[1].source in mine]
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


def _moved(entity: Entity, change: np.typing.ArrayLike) -> Entity:
    return entity.moved_to(tuple(np.add(entity.box, change).tolist()))


class _MotTracks:
    """frame, id, left, top, width, height[, score[, class, visibility]]; frames count from 1."""

    def __init__(self, path: Path, text: str) -> None:
        rows = list(dropwhile(lambda row: not row.is_number(0), read_rows(path, text)))
        if not rows:
            raise InputError(f"{path} is neither JSON lines nor MOTChallenge text")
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
