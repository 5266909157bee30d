"""The label table: start, end, intention and task."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from hoiedge.core.labels import tidy
from hoiedge.errors import InputError
from hoiedge.formats.tables import read_rows
from hoiedge.intent.frames import Frame

_COLUMNS = ("start", "end", "intention", "task")


@dataclass(frozen=True)
class Span:
    """Seconds from `start` up to, but not including, `end`."""

    start: float
    end: float
    intention: str | None = None
    task: str | None = None
    subject: str | None = None


def read_spans(path: Path) -> list[Span]:
    """Columns go by the header's names, in any order; without a header, as in `_COLUMNS`."""
    rows = read_rows(path)
    columns = {name: column for column, name in enumerate(_COLUMNS)}
    width = len(columns)
    for number, row in enumerate(rows):
        # `Start time (s)` is the start.
        names = [re.split(r"[\W_]+", cell.lower())[0] for cell in row.cells]
        if {"start", "end"} <= set(names):
            columns = {name: names.index(name) for name in (*_COLUMNS, "subject") if name in names}
            width, rows = len(names), [r for r in rows[number + 1 :] if r.cells != row.cells]
            if not {"intention", "task"} & set(columns) or max(map(names.count, columns)) > 1:
                raise InputError(f"{row.place}: name each of {', '.join(_COLUMNS)} once")
            break
    spans = []
    for row in rows:
        if len(row.cells) > width:
            raise InputError(
                f"{row.place} has {len(row.cells)} cells for {width} columns; "
                "quote any cell that holds the separator"
            )
        cells = {name: "".join(row.cells[k : k + 1]) for name, k in columns.items()}
        start, end = (row.seconds(columns[name]) for name in _COLUMNS[:2])
        if not 0 <= start < end:
            raise InputError(f"{row.place}: a span cannot run from {start:g} s to {end:g} s")
        words = (tidy(cells.get(name, "")) or None for name in ("intention", "task", "subject"))
        spans.append(Span(start, end, *words))
    if not spans:
        raise InputError(f"{path} holds no labels; give rows of {', '.join(_COLUMNS)}")
    return spans


def labelled(
    frames: Sequence[Frame], spans: Sequence[Span], task: str | None = None
) -> tuple[Frame, ...]:
    """The frames with their labels; where spans overlap, the one that starts later wins.

    A gap between two spans of one task belongs to it, and `task` covers whatever is left.
    """
    times = [frame.time + 1e-6 for frame in frames]
    spans = sorted(spans, key=lambda span: span.start)
    tasked = (span for span in spans if span.task)
    gaps = [Span(a.end, b.start, task=a.task) for a, b in pairwise(tasked) if a.task == b.task]
    intentions: list[str | None] = [None] * len(frames)
    tasks = [task] * len(frames)
    for span in (*gaps, *spans):
        for row in range(bisect_left(times, span.start), bisect_left(times, span.end)):
            intentions[row] = span.intention or intentions[row]
            tasks[row] = span.task or tasks[row]
    return tuple(
        replace(frame, intention=intention, task=own)
        for frame, intention, own in zip(frames, intentions, tasks, strict=True)
    )
