"""Tracks as a table with a row per box: by its header, or else in MOTChallenge's columns."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile
from pathlib import Path
from typing import Literal

from hoiedge.core.boxes import are_fractions
from hoiedge.core.checks import checked_entities
from hoiedge.core.labels import tidy
from hoiedge.errors import InputError, UsageError
from hoiedge.formats.class_numbers import name_classes
from hoiedge.formats.interpolation import RowTimeline
from hoiedge.formats.lines import check_time
from hoiedge.formats.tables import Header, Row, read_rows
from hoiedge.results import PERSON, Box, Entity, Gaze

_Layout = Literal["corners", "corner and size", "centre and size"]
# Corners go first, because beside them a width and a height may be the picture's.
_BOXES: dict[_Layout, tuple[str, ...]] = {
    "corners": (
        *("x0 y0 x1 y1", "x1 y1 x2 y2", "xmin ymin xmax ymax", "minx miny maxx maxy"),
        *("left top right bottom", "xtl ytl xbr ybr"),
    ),
    "centre and size": ("cx cy w h", "xc yc w h", "xcenter ycenter w h", "centerx centery w h"),
    "corner and size": ("left top w h", "xmin ymin w h", "x0 y0 w h", "x1 y1 w h", "x y w h"),
}
_FRAMES_FROM_0 = ("frameindex", "frameidx")
_FRAMES = ("frame", "framenumber", "framenum", "frameno", "frameid", *_FRAMES_FROM_0)
_IDS = ("trackerid", "trackid", "track", "objectid", "objid", "targetid", "id")
_MODEL_CLASSES = ("classid", "cls", "categoryid", "labelid")
_CLASSES = ("classname", "label", "class", "category", "name", "type", *_MODEL_CLASSES)
_EXAMPLE = "frame,id,left,top,width,height,score,class"


@dataclass(frozen=True)
class _Columns:
    """The defaults are MOTChallenge's."""

    time: int = 0
    id: int = 1
    box: tuple[int, ...] = (2, 3, 4, 5)
    score: int | None = 6
    label: int | None = 7
    source: int | None = None
    gaze: tuple[int, ...] = ()
    layout: _Layout = "corner and size"
    first_frame: int | None = 1
    """None where the times are seconds."""
    has_header: bool = False
    box_is_named: bool = False
    """Whether a header rules out the other layouts; `x, y, w, h` is written for two."""
    from_model: bool = False
    """Whether the header says that the class numbers are a model's, not MOTChallenge's."""


def read_track_table(path: Path, text: str) -> dict[str | None, RowTimeline]:
    """By the name in the column `source`; None if there is none."""
    columns, rows = _find_columns(path, read_rows(path, text))
    labels = _labels(path, columns, rows)
    sources: defaultdict[str | None, dict[float, dict[int, Entity]]] = defaultdict(dict)
    for row, label in zip(rows, labels, strict=True):
        own = sources[row.text(columns.source) or None]
        if label is None:
            continue
        try:
            time, entity = _time(columns, row), _entity(columns, row, label)
        except UsageError as error:
            raise InputError(f"{row.place}: {error}") from error
        if own.setdefault(time, {}).setdefault(entity.id, entity) != entity:
            unit = "time" if columns.first_frame is None else "frame"
            when = row.text(columns.time)
            raise InputError(f"{row.place}: {unit} {when} already has the ID {entity.id}")
    if columns.label is None:
        _refuse_unnamed_classes(columns, rows)
    if not any(sources.values()):
        raise InputError(f"{path} holds no track; rows with the ID -1 or a score of 0 are left out")
    timelines = {
        name: RowTimeline(own, columns.first_frame is not None) for name, own in sources.items()
    }
    boxes = [entity.box for timeline in timelines.values() for entity in timeline.entities]
    if not columns.box_is_named and are_fractions(boxes):
        raise InputError(
            f"{path} has boxes in fractions of the picture, which may start at a corner or at the "
            "centre; in a header, call their columns left,top,width,height or cx,cy,width,height"
        )
    return timelines


def _find_columns(path: Path, rows: list[Row]) -> tuple[_Columns, list[Row]]:
    body = list(dropwhile(lambda row: sum(map(row.is_number, range(len(row.cells)))) < 4, rows))
    above = rows[: len(rows) - len(body)]
    narrowest = min(6, len(body[0].cells)) if body else 6  # anything shorter is a title
    if header := next((row for row in reversed(above) if len(row.cells) >= narrowest), None):
        named = Header(header)
        body = named.body(rows)
        return _named_columns(named, body), body
    if not body:
        raise InputError(f"{path} is neither JSON lines nor a table of {_EXAMPLE}")
    # Of ten columns, the last three are a class and padding, or a place in the world.
    given = [row for row in body if row.text(7)]
    in_world = all(len(row.cells) >= 10 and row.is_number(7) for row in given) and (
        any(row.number(7) % 1 for row in given)
        or all(row.number(7) == -1 for row in given)
        or all(row.cells[7:10] == ["0"] * 3 for row in given)
    )
    return _Columns(label=None if in_world else 7), body


def _named_columns(header: Header, rows: Sequence[Row]) -> _Columns:
    box, layout = _box_columns(header)
    frame, id = header.find(*_FRAMES), header.find(*_IDS)
    time = header.find("time", "timestamp", "seconds") if frame is None else frame
    if time is None or id is None:
        missing = "frame or time" if time is None else "id"
        advice = " (to supervision's CSVSink, give custom_data={'frame_index': index})"
        raise InputError(
            f"{header.row.place}: no column is called {missing}"
            + advice * (time is None and "trackerid" in header.names)
        )
    first_frame = None
    if frame is not None:
        from_0 = header.names[frame] in _FRAMES_FROM_0 or any(not r.number(frame) for r in rows)
        first_frame = 0 if from_0 else 1
    label = header.find(*_CLASSES)
    gaze = header.find("gazex"), header.find("gazey")
    return _Columns(
        time,
        id,
        box,
        header.find("score", "confidence", "conf"),
        label,
        header.find("source", "video"),
        tuple(k for k in gaze if k is not None and None not in gaze),
        layout,
        first_frame,
        has_header=True,
        box_is_named=layout != "corner and size" or not header.names[box[0]].endswith("x"),
        from_model=label is not None and header.names[label] in _MODEL_CLASSES,
    )


def _box_columns(header: Header) -> tuple[tuple[int, ...], _Layout]:
    # `bb_width` is `w`, and goes before a plain `width`, which may be the picture's.
    columns: dict[str, int] = {}
    for name in sorted(header.names, key=lambda name: not name.startswith(("bb", "box"))):
        short = re.sub("^(bbox|bb|box)", "", name).replace("centre", "center")
        if name and (column := header.find(name)) is not None:
            columns.setdefault({"width": "w", "height": "h"}.get(short, short), column)
    for layout, spellings in _BOXES.items():
        for names in map(str.split, spellings):
            if columns.keys() >= set(names):
                return tuple(columns[name] for name in names), layout
    raise InputError(
        f"{header.row.place}: the header names no box; call its columns left,top,width,height, "
        "x1,y1,x2,y2 or cx,cy,width,height"
    )


def _refuse_unnamed_classes(columns: _Columns, rows: Sequence[Row]) -> None:
    """Every track is about to be taken for a person, so no other column may look like a class."""
    width = max((len(row.cells) for row in rows), default=0)
    known = {columns.time, columns.id, *columns.box, columns.source, *columns.gaze}
    # With nothing after it, MOTChallenge's seventh column may be a class in the score's place.
    known |= {columns.score} if columns.has_header or width > 7 else set()
    for column in set(range(width)) - known:
        cells = {(r.text(columns.source), r.text(columns.id), r.text(column)) for r in rows}
        fixed_per_track = len(cells) == len({cell[:2] for cell in cells})
        varies = len({cell[2] for cell in cells}) > 1
        measured = (row.is_number(column) and row.number(column) % 1 for row in rows)
        if fixed_per_track and varies and not any(measured):
            raise InputError(
                f"{rows[0].place}: column {column + 1} may be a class; if so, call it `class` "
                f"in a header such as {_EXAMPLE}, and if not, delete it"
            )


def _labels(path: Path, columns: _Columns, rows: Sequence[Row]) -> list[str | None]:
    """Each row's class; None for a row that is to be left out."""
    column = columns.label
    labels: list[str | int | None] = []
    for row in rows:
        if columns.has_header and row.text(columns.id) == "-1":  # not confirmed by a tracker
            labels.append(None)
        elif column is None or not (columns.has_header or row.text(column)):
            labels.append(PERSON)
        elif row.is_number(column):  # MOTChallenge marks what is to be ignored with a score of 0
            labels.append(row.whole_number(column) if _score(columns, row) else None)
        elif any(map(str.isalpha, row.text(column))):
            labels.append(tidy(row.text(column)))
        else:
            raise InputError(f"{row.place}: {row.text(column)!r} is not a class's name or number")
    annotated = columns.score is not None and all(_score(columns, row) in (0, 1) for row in rows)
    numbers = {label for label in labels if isinstance(label, int)}
    names = name_classes(path, numbers, annotated and not columns.from_model, columns.from_model)
    return [names[label] if isinstance(label, int) else label for label in labels]


def _score(columns: _Columns, row: Row) -> float:
    return row.number(columns.score) if columns.score is not None and row.text(columns.score) else 1


def _time(columns: _Columns, row: Row) -> float:
    if columns.first_frame is None:
        check_time(time := row.seconds(columns.time))
        return time
    if (index := row.whole_number(columns.time) - columns.first_frame) < 0:
        raise UsageError(f"frames count from 1; to count from 0, add a header such as {_EXAMPLE}")
    return index


def _entity(columns: _Columns, row: Row, label: str) -> Entity:
    if not row.text(columns.id) or (id := row.whole_number(columns.id)) < 0:
        raise UsageError("expected a track ID from 0; pass detections through a tracker first")
    x, y, third, fourth = map(row.number, columns.box)
    if columns.layout == "centre and size":
        x, y = x - third / 2, y - fourth / 2
    box: Box = (x, y, third, fourth)
    if columns.layout != "corners":
        box = (x, y, x + third, y + fourth)
    gaze = None
    if any(map(row.text, columns.gaze)):
        gaze = Gaze((row.number(columns.gaze[0]), row.number(columns.gaze[1])))
    score = _score(columns, row)
    return checked_entities([Entity(id, label, box, score if 0 <= score <= 1 else 1, gaze=gaze)])[0]
