"""Counts and times. What one person does at once, such as `hold` and `carry`, counts once."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass

from hoiedge.formats.event_rows import StoredEvent

Group = tuple[str, ...]
Person = tuple[str, str, int]
"""Source, run and ID, since IDs start over with each of the first two."""


@dataclass(frozen=True)
class Total:
    events: int = 0
    people: int = 0
    seconds: float = 0
    """Added up over the people."""


def person_of(event: StoredEvent) -> Person:
    return event.source, event.run, event.subject


def totals(
    events: Iterable[StoredEvent], groups_of: Callable[[StoredEvent], Iterable[Group]]
) -> dict[Group, Total]:
    """The longest first."""
    counts: Counter[Group] = Counter()
    seconds: defaultdict[Group, float] = defaultdict(float)
    counted_until: defaultdict[Group, dict[Person, float]] = defaultdict(dict)
    for event in sorted(events, key=lambda event: event.start):
        person = person_of(event)
        for group in groups_of(event):
            until = counted_until[group].get(person, -math.inf)
            counts[group] += 1
            seconds[group] += max(0, event.end - max(event.start, until))
            counted_until[group][person] = max(until, event.end)
    order = sorted(counts, key=lambda group: (-seconds[group], -counts[group]))
    return {g: Total(counts[g], len(counted_until[g]), seconds[g]) for g in order}


def stays(events: Sequence[StoredEvent]) -> list[StoredEvent]:
    """An event for each `enter`, which lasts until its `leave` if that is there."""
    found: list[StoredEvent] = []
    inside: dict[tuple[Person, tuple[str, ...]], StoredEvent] = {}
    for event in sorted((e for e in events if e.kind == "zone"), key=lambda e: e.start):
        key = person_of(event), event.zones
        if event.predicate == "enter":
            inside[key] = copy(event)
            found.append(inside[key])
        elif stay := inside.pop(key, None):
            stay.end = event.end
    return found
