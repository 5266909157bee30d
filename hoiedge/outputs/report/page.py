"""The page has no script, and its size does not grow with the number of events."""

import base64
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from html import escape
from importlib.resources import files
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np

from hoiedge.core.arrays import Array
from hoiedge.formats.event_rows import StoredEvent
from hoiedge.outputs import kinds
from hoiedge.outputs.paths import has_content
from hoiedge.outputs.pictures import jpeg, shrunk
from hoiedge.outputs.report.totals import Group, Total, person_of, stays, totals

_ROWS, _LANES, _PICTURES = 30, 40, 300
_BINS, _SHADES = 600, 4
_PICTURE_SIDE = 480
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def render(title: str, events: Sequence[StoredEvent]) -> str:
    style = files("hoiedge.outputs.report").joinpath("page.css").read_text("utf-8")
    deeds, visits = [event for event in events if event.is_deed], stays(events)
    others = [event for event in events if not event.is_deed and event.kind != "zone"]
    shown, aside = (deeds, others) if deeds else (others, [])
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="generator" content="hoiedge">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(title)}</title><style>{style}</style><h1>{escape(title)}</h1>",
        _note(_overview(events)),
        "<h2>Timeline</h2>" * bool(shown or visits),
        *_timeline([event for event in shown + visits if event.captured]),
        *_timeline([event for event in shown + visits if not event.captured]),
        '<div class="tables">',
        *_tables(shown, aside, visits),
        "</div>",
        *_gallery(events),
    ]
    return "\n".join(parts)


def _overview(events: Sequence[StoredEvent]) -> str:
    sources, people = {event.source for event in events}, set(map(person_of, events))
    text = f"Events: {len(events):,}. Tracked people: {len(people):,}. Sources: {len(sources):,}."
    if cut_off := sum(bool(event.cut_off) for event in events):
        text += f" Cut off by a kill: {cut_off:,}."
    return f"{text} Somebody who comes back may count as a new person."


def _note(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes else f"{seconds:.1f} s"


def _moment(seconds: float, is_unix: bool) -> str:
    return f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M:%S}" if is_unix else _duration(seconds)


def _action(event: StoredEvent, with_id: bool = False) -> str:
    thing = ", ".join(event.zones) if event.kind == "zone" else event.object_label or ""
    number = f"#{event.object}" if with_id and event.object is not None else ""
    ahead = f" in {event.horizon:g} s" if event.horizon else ""
    return f"{event.predicate} {thing}{number}".strip() + ahead


def _timeline(events: Sequence[StoredEvent]) -> Iterator[str]:
    """All on the clock, or all in seconds of video. The more events at a time, the darker."""
    if not events:
        return
    lanes: defaultdict[tuple[str, str], list[tuple[float, float]]] = defaultdict(list)
    for event in events:
        start = event.captured or event.start
        what = f"in {', '.join(event.zones)}" if event.kind == "zone" else _action(event)
        lanes[event.source, what].append((start, start + event.end - event.start))
    spans = {lane: np.array(own) for lane, own in lanes.items()}
    is_unix = bool(events[0].captured)
    first = min(own.min() for own in spans.values()) if is_unix else 0
    length = max(1, max(own.max() for own in spans.values()) - first)
    yield '<div class="timeline">'
    busiest = sorted(spans, key=lambda lane: -len(spans[lane]))[:_LANES]
    for source, own in groupby(sorted(busiest), key=lambda lane: lane[0]):
        yield f'<b style="grid-column:1/3">{escape(source)}</b>'
        for lane in own:
            bars = "".join(_bars((spans[lane] - first) / length))
            yield f'<span>{escape(lane[1])}</span><svg viewBox="0 0 {_BINS} 1" '
            yield f'preserveAspectRatio="none" shape-rendering="crispEdges">{bars}</svg>'
    ticks = (f"<span>{_moment(first + k * length / 4, is_unix)}</span>" for k in range(5))
    yield f'<span></span><div class="axis">{"".join(ticks)}</div></div>'
    if len(spans) > _LANES:
        yield _note(f"The {_LANES} lanes with the most events, of {len(spans):,}.")


def _bars(spans: Array) -> Iterator[str]:
    """`spans` is [events, 2], in fractions of the timeline."""
    starts, ends = np.minimum((spans * _BINS).astype(int), _BINS - 1).T
    steps = np.bincount(starts, minlength=_BINS + 1) - np.bincount(ends + 1, minlength=_BINS + 1)
    counts, left = steps.cumsum()[:-1], 0
    for shade, bins in groupby(np.ceil(_SHADES * counts / counts.max()).tolist()):
        width = len(list(bins))
        if shade:
            opacity = 0.2 + 0.8 * shade / _SHADES
            yield f'<rect x="{left}" width="{width}" height="1" opacity="{opacity:.1f}"/>'
        left += width


def _tables(
    shown: Sequence[StoredEvent], aside: Sequence[StoredEvent], visits: Sequence[StoredEvent]
) -> Iterator[str]:
    def rows(found: dict[Group, Total]) -> dict[Group, list[str]]:
        listed = list(found.items())[:_ROWS]
        return {g: [f"{t.events:,}", f"{t.people:,}", _duration(t.seconds)] for g, t in listed}

    def in_zones(event: StoredEvent) -> list[Group]:
        return [(event.source, zone) for zone in event.zones]

    def person(event: StoredEvent) -> list[Group]:
        return [(f"{event.subject_label}#{event.subject}", f"{event.source} {event.run}")]

    def origin(event: StoredEvent) -> list[Group]:
        return [(event.source, zone, _action(event)) for zone in event.object_zones]

    with_object = [event for event in shown if event.object is not None]
    for title, names, found in (
        ("By action", ["action"], totals(shown, lambda e: [(_action(e),)])),
        ("By person", ["person", "source"], totals(shown, person)),
        ("By object", ["object"], totals(with_object, lambda e: [(e.object_label or "",)])),
        ("By zone", ["source", "zone"], totals(shown, in_zones)),
        ("Visits to zones", ["source", "zone"], totals(visits, in_zones)),
        ("By where the object was", ["source", "zone", "action"], totals(shown, origin)),
        ("Forecasts and spatial events", ["what"], totals(aside, lambda e: [(_action(e),)])),
    ):
        if found:
            yield f"<section><h2>{title}</h2><table>"
            yield _row("th", names, ["events", "people", "time"])
            yield from (_row("td", group, figures) for group, figures in rows(found).items())
            more = _note(f"The longest {_ROWS} of {len(found):,}.") * (len(found) > _ROWS)
            yield f"</table>{more}</section>"


def _row(tag: str, names: Sequence[str], figures: Sequence[str]) -> str:
    cells = [f"<{tag}>{escape(name)}</{tag}>" for name in names]
    cells += [f'<{tag} class="figure">{figure}</{tag}>' for figure in figures]
    return f"<tr>{''.join(cells)}</tr>"


def _gallery(events: Sequence[StoredEvent]) -> Iterator[str]:
    pictured = [event for event in events if event.snapshot]
    chosen = [event for event in pictured if event.is_deed or event.kind == "zone"] or pictured
    chosen.sort(key=lambda event: event.captured or event.start)
    count = min(len(chosen), _PICTURES)
    figures = list(filter(None, (_figure(chosen[k * len(chosen) // count]) for k in range(count))))
    if chosen:
        yield "<h2>Snapshots</h2>"
        yield f'<div class="gallery">{"".join(figures)}</div>'
    if count < len(chosen):
        yield _note(f"An even sample of {count} from {len(chosen):,}.")
    if len(figures) < count:
        yield _note(f"{count - len(figures)} are left out, as their files are gone.")


def _figure(event: StoredEvent) -> str | None:
    """A table may name any file, so only our own snapshots are taken into the page."""
    try:
        path = Path(event.snapshot or "")
        if not has_content(path) or not kinds.SNAPSHOT.is_ours(path):
            return None
        image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)
    except (OSError, ValueError):
        return None
    if image is None:
        return None
    content = base64.b64encode(jpeg(shrunk(np.asarray(image, np.uint8), _PICTURE_SIDE), 70))
    when = _moment(event.captured or event.start, bool(event.captured))
    lasted = f"for {_duration(event.end - event.start)}" * (event.end > event.start)
    score = "" if event.score is None else f"score {event.score:.2f}"
    details = filter(None, [event.source, when, lasted, score, event.id])
    return (
        f'<figure><img alt="" src="data:image/jpeg;base64,{content.decode()}"><figcaption>'
        f"{escape(f'{event.subject_label}#{event.subject} {_action(event, with_id=True)}')}"
        f"<small>{escape(' · '.join(details))}</small></figcaption></figure>"
    )
