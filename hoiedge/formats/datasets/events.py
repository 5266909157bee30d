"""Labels as the table of `hoiedge run --events`, corrected by the user: a row per span of time."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import get_args

from hoiedge.core.checks import checked_label
from hoiedge.core.clocks import ROUNDING
from hoiedge.core.labels import tidy
from hoiedge.errors import InputError, UsageError
from hoiedge.events import Kind
from hoiedge.formats.datasets.faults import Faults
from hoiedge.formats.datasets.labelled import Clip, Moment, Triplet, usual_rate
from hoiedge.formats.lines import check_pairs, check_predicate
from hoiedge.formats.names import file_name
from hoiedge.formats.tables import Header, Row, read_rows

log = logging.getLogger(__name__)

_NEEDED = ("start", "end", "subject", "predicate", "object")
_WITHOUT_OBJECT = set(get_args(Kind)) - {"interaction"}


@dataclass(frozen=True)
class EventRow:
    place: str
    source: str
    run: str
    start: float
    end: float
    triplet: Triplet
    classes: Mapping[int, str]
    """By ID, where the row names them."""


def read_events(path: Path, text: str, faults: Faults) -> list[EventRow]:
    """Forecasts, and events of a `kind` other than interaction, are no labels: they are skipped."""
    rows = read_rows(path, text)
    header = next((one for one in map(Header, rows) if _columns(one)), None)
    if header is None:
        raise InputError(
            f"{path} is neither JSON nor a table with a header of {', '.join(_NEEDED)}"
        )
    events, horizon, kind = [], header.find("horizon"), header.find("kind")
    for row in header.body(rows):
        with faults.at(row.place):
            forecast = horizon is not None and row.text(horizon) and row.number(horizon)
            if not forecast and row.text(kind) not in _WITHOUT_OBJECT:
                events.append(_event(header, row))
    return events


def _columns(header: Header) -> list[int]:
    """Those of `_NEEDED`; none if one is missing."""
    if not {"subject", "subjectid"} & set(header.names):
        return []
    found = [header.find(name, f"{name}time", f"{name}id") for name in _NEEDED]
    return [column for column in found if column is not None and None not in found]


def _event(header: Header, row: Row) -> EventRow:
    start, end, subject, predicate, other = _columns(header)
    check_predicate(row.text(predicate))
    triplet = row.whole_number(subject), tidy(row.text(predicate)), row.whole_number(other)
    span = row.seconds(start), row.seconds(end)
    if not 0 <= span[0] <= span[1]:
        raise UsageError(f"an event cannot run from {span[0]:g} s to {span[1]:g} s")
    labels = (row.text(header.find(name)) for name in ("subjectlabel", "objectlabel"))
    classes = {
        id: checked_label(tidy(label))
        for id, label in zip(triplet[::2], labels, strict=True)
        if label
    }
    source, run = row.text(header.find("source", "video")), row.text(header.find("run"))
    return EventRow(row.place, source, run, *span, triplet, classes)


def labelled_by(events: Sequence[EventRow], clips: Sequence[Clip], faults: Faults) -> list[Clip]:
    """The clips with the events' interactions in place of their own."""
    namesakes = defaultdict(list)
    for clip in clips:
        namesakes[file_name(clip.name)].append(clip)
    only = clips[0] if len(clips) == 1 else None
    sources = {event.source for event in events}
    triplets: defaultdict[int, defaultdict[float, set[Triplet]]] = defaultdict(
        lambda: defaultdict(set)
    )
    runs: dict[int, str] = {}
    for event in events:
        with faults.at(event.place):
            if only and (not event.source or (not only.name and len(sources - {""}) == 1)):
                clip = only
            else:
                clip = _named_clip(event.source, namesakes[file_name(event.source)])
            if event.run and runs.setdefault(id(clip), event.run) != event.run:
                raise UsageError("earlier rows are of another run, whose IDs and times differ")
            for moment in _moments_during(event, clip):
                triplets[id(clip)][moment.time].add(event.triplet)
    if idle := [clip.name for clip in clips if id(clip) not in triplets]:
        log.warning("no row labels %s; there, nothing counts as happening", ", ".join(idle))

    def relabelled(clip: Clip) -> Clip:
        own = triplets[id(clip)]
        moments = (replace(m, triplets=frozenset(own.get(m.time, ()))) for m in clip.moments)
        return replace(clip, moments=tuple(moments))

    return list(map(relabelled, clips))


def _named_clip(source: str, namesakes: Sequence[Clip]) -> Clip:
    """A row may leave out leading folders, but `monday/a.mp4` is not `tuesday/a.mp4`."""
    if not source:
        raise UsageError("the row has no `source`, and the lines have several")
    parts = PureWindowsPath(source).parts
    found = [clip for clip in namesakes if clip.name == source] or [
        clip for clip in namesakes if PureWindowsPath(clip.name).parts[-len(parts) :] == parts
    ]
    if len(found) != 1:
        count = "more than one" if found else "no"
        raise UsageError(f"the lines have {count} source called {source}")
    return found[0]


def _moments_during(event: EventRow, clip: Clip) -> list[Moment]:
    """Those that have both IDs. A span between two keyframes takes the nearer one."""
    times = [moment.time for moment in clip.moments]
    period = 1 / (usual_rate([times]) or 1)
    # The video goes on for up to a period after its last keyframe.
    if event.end > times[-1] + 1.1 * period:
        raise UsageError(f"it ends at {event.end:g} s, and the last line is at {times[-1]:g} s")

    def distance(moment: Moment) -> float:
        return max(event.start - moment.time, moment.time - event.end)

    moments = [moment for moment in clip.moments if distance(moment) <= ROUNDING]
    nearby = moments or [moment for moment in clip.moments if distance(moment) <= period]
    subject, _, other = event.triplet
    nearby = [m for m in nearby if {subject, other} <= {entity.id for entity in m.entities}]
    if not nearby:
        raise UsageError(
            f"no line from {event.start:g} s to {event.end:g} s has both IDs {subject} and {other}"
        )
    moments = nearby if moments else [min(nearby, key=distance)]
    for moment in moments:
        check_pairs(moment.entities, {(subject, other)})
    # An event keeps one class for an ID, though the detector's may change along its track.
    for id, label in event.classes.items():
        if not any(e.id == id and e.label == label for m in clip.moments for e in m.entities):
            found = next(entity for entity in moments[0].entities if entity.id == id)
            raise UsageError(f"the row has {label}#{id}, and the lines have {found}")
    return moments
