"""The short table of events that a run ends with."""

import heapq

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from hoiedge.events import Event
from hoiedge.results import Result

_ROWS = 20
_SPATIAL_ROWS = 5
_MAX_LABELS = 10_000


class Summary:
    """Keeps only the events that it will show: the longest and surest of each kind."""

    def __init__(self, source: str, spatial: bool = False) -> None:
        """Unless `spatial` asks for them, spatial events are shown only if there are no others."""
        self._source, self._spatial = source, spatial
        self._count = self._interactions = 0
        self._labels: dict[int, str] = {}
        """The latest for each ID, since the tracker may change its mind between two events."""
        self._intents: dict[str, str] = {}
        self._best: dict[str, list[tuple[float, int, Event]]] = {
            "now": [],
            "spatial": [],
            "ahead": [],
        }

    def add(self, event: Event) -> None:
        self._count += 1
        for entity in event.entities:
            self._labels.setdefault(entity.id, entity.label)
        kind = "spatial" if event.is_spatial else "ahead" if event.horizon else "now"
        heapq.heappush(self._best[kind], (event.keyframes * event.score, -self._count, event))
        if len(self._best[kind]) > (_SPATIAL_ROWS if kind == "spatial" else _ROWS):
            heapq.heappop(self._best[kind])

    def note(self, result: Result) -> None:
        """Remember each entity's label, and the intents of the people seen most recently."""
        self._interactions += len(result.interactions)
        self._interactions += sum(len(entity.activities) for entity in result.entities)
        if len(self._labels) > _MAX_LABELS:
            kept = (event for best in self._best.values() for *_, event in best)
            shown = {entity.id for event in kept for entity in event.entities}
            self._labels = {number: self._labels[number] for number in shown}
        for entity in result.entities:
            self._labels[entity.id] = entity.label
            if entity.intent:
                self._intents.pop(str(entity), None)
                self._intents[str(entity)] = f"{entity} at {result.time:.1f} s: {entity.intent}"
        self._intents = dict(list(self._intents.items())[-_ROWS:])

    def show(self, console: Console) -> None:
        self._show_events(console)
        for line in self._intents.values():
            console.print(Text(line))

    def _show_events(self, console: Console) -> None:
        if not self._count:
            brief = (
                f"no events; the interactions ({self._interactions}) were too brief or "
                "too unsure, and --output FILE lists them"
            )
            found = brief if self._interactions else "no interactions"
            console.print(Text(f"{self._source}: {found}"))
            return
        console.print(Text(self._source, "bold"))
        now, spatial, ahead = ([item[2] for item in best] for best in self._best.values())
        if (now or ahead) and not self._spatial:
            spatial = []
        if now or spatial:
            console.print(_table("does", [now, spatial], self._labels))
        if ahead:
            console.print(_table("is about to", [ahead], self._labels))
        if rest := self._count - len(now + spatial + ahead):
            console.print(
                f"and {rest} shorter or spatial events; --events FILE lists them all",
                highlight=False,
            )


def _table(verb: str, sections: list[list[Event]], labels: dict[int, str]) -> Table:
    table = Table(
        "start", "end", "who", verb, "what", "score", box=box.SIMPLE_HEAD, show_edge=False
    )
    for column in (0, 1):
        table.columns[column].justify = "right"
    for events in sections:
        for e in sorted(events, key=lambda e: (e.start, [x.id for x in e.entities], -e.score)):
            does = f"{e.predicate} in {e.horizon:g} s" if e.horizon else e.predicate
            who, *what = (f"{labels[one.id]}#{one.id}" for one in e.entities)
            cells = (
                f"{e.start:.1f}",
                f"{e.end:.1f}",
                who,
                does,
                ", ".join(e.zones if e.kind == "zone" else what),
                f"{e.score:.2f}",
            )
            table.add_row(*map(Text, cells))
    return table
