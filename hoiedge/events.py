"""From what is seen on each keyframe to events with a start and an end."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from hoiedge.results import HANDLING_PREDICATES, PERSON, SPATIAL_PREDICATES, Entity, Result

COLUMNS = (
    *("source", "start", "end"),
    *("subject", "subject_label", "predicate", "object", "object_label"),
    *("score", "horizon", "zones", "captured", "kind", "subject_zones", "object_zones"),
)
_PATIENCE = 1.25
"""Seconds for which an interaction may be missing without ending its event."""
_LABEL_MEMORY = 60.0
"""Seconds for which an ID that is out of view keeps its label."""

Kind = Literal["interaction", "activity", "zone", "intent"]
Key = tuple[int, str, int | None, float]


@dataclass(frozen=True, slots=True)
class Event:
    """Something that a person did from the keyframe at `start` to the one at `end`.

    Its entities are as last seen, but keep the labels that they had in their first event.
    """

    source: str
    subject: Entity
    predicate: str
    object: Entity | None
    """Only an interaction has one."""
    horizon: float
    start: float
    end: float
    score: float
    """The mean over the keyframes that had it."""
    keyframes: int
    zones: tuple[str, ...] = ()
    """Those that either of the two was in at some time, sorted by name."""
    captured: float | None = None
    """For a live source, `start` in seconds since the Unix epoch."""
    kind: Kind = "interaction"
    subject_zones: tuple[str, ...] = ()
    object_zones: tuple[str, ...] = ()
    """Where each was at the start, so that what is carried off keeps the shelf it came from."""

    @property
    def key(self) -> Key:
        """The same at its start and its end, and shared by no event of its stream in between."""
        return (
            self.subject.id,
            self.predicate,
            self.object.id if self.object else None,
            self.horizon,
        )

    @property
    def entities(self) -> tuple[Entity, ...]:
        """The subject, then any object."""
        return (self.subject, self.object) if self.object else (self.subject,)

    @property
    def is_spatial(self) -> bool:
        return self.kind == "interaction" and self.predicate in SPATIAL_PREDICATES

    @property
    def text(self) -> str:
        """Such as `person#1 hold cup#4 0.91`."""
        thing = f" {self.object}" if self.object else ""
        if self.kind == "zone":
            thing = f" {self.zones[0]}"
        ahead = f" in {self.horizon:g} s" if self.horizon else ""
        return f"{self.subject} {self.predicate}{thing} {self.score:.2f}{ahead}"

    def __str__(self) -> str:
        return f"{self.start:.1f}-{self.end:.1f} s: {self.text}"

    def to_dict(self) -> dict[str, Any]:
        """The form of one row of `--events`."""
        when = self.source, round(self.start, 3), round(self.end, 3)
        who = self.subject.id, self.subject.label, self.predicate
        what = (self.object.id, self.object.label) if self.object else (None, None)
        rest = round(self.score, 3), self.horizon, list(self.zones)
        captured = self.captured and round(self.captured, 3)
        last = captured, self.kind, list(self.subject_zones), list(self.object_zones)
        return dict(zip(COLUMNS, (*when, *who, *what, *rest, *last), strict=True))


OnEvent = Callable[[Event], object] | None


class _Fact(NamedTuple):
    """What holds on one keyframe. An event is a run of facts with one key."""

    kind: Kind
    subject: Entity
    predicate: str
    score: float
    zones: tuple[str, ...]
    object: Entity | None = None
    horizon: float = 0
    sure: bool = True
    """Whether it may start an event, and not only keep one going."""


_FactKey = tuple[Kind, int, str, int | None, float]


def _facts(result: Result) -> Iterator[_Fact]:
    """Each kind of event is one loop here."""
    done = {(i.subject.id, i.predicate, i.object.id) for i in result.interactions if not i.horizon}
    for i in result.interactions:
        # What is done already is not also about to be done.
        if not i.horizon or (i.subject.id, i.predicate, i.object.id) not in done:
            sure = i.score >= result.event_threshold or i.predicate in SPATIAL_PREDICATES
            yield _Fact(
                "interaction", i.subject, i.predicate, i.score, i.zones, i.object, i.horizon, sure
            )
    for person in (entity for entity in result.entities if entity.label == PERSON):
        for phrase, score in person.activities.items():
            yield _Fact("activity", person, phrase, score, person.zones)
        for zone in person.zones:
            yield _Fact("zone", person, zone, person.score, (zone,))
        if intent := person.intent:
            yield _Fact("intent", person, intent.intention, intent.confidence, person.zones)


def scores(result: Result) -> dict[Key, float]:
    """By `Event.key`, the score on this one keyframe."""
    return {_key(fact)[1:]: fact.score for fact in _facts(result) if fact.kind != "zone"}


def _crossing(stay: Event, predicate: str, time: float) -> Event:
    """The moment at which a stay in a zone began or ended."""
    captured = stay.captured and stay.captured + time - stay.start
    return replace(
        stay, predicate=predicate, start=time, end=time, captured=captured, subject_zones=stay.zones
    )


def _key(fact: _Fact) -> _FactKey:
    thing = fact.object.id if fact.object else None
    return fact.kind, fact.subject.id, fact.predicate, thing, fact.horizon


def _is_momentary(event: Event) -> bool:
    return event.kind == "interaction" and event.predicate in HANDLING_PREDICATES


def _has_started(event: Event) -> bool:
    return event.keyframes > (0 if _is_momentary(event) else 1)


class EventTracker:
    """Events of one stream. One keyframe alone starts or ends none but `pick_up` and `put_down`.

    A callback that raises keeps no other from being called. The first error is raised afterwards.
    """

    def __init__(
        self,
        on_start: OnEvent = None,
        on_end: OnEvent = None,
        *,
        zone_events: bool = False,
        intent_events: bool = False,
    ) -> None:
        self._wanted = {"zone": zone_events, "intent": intent_events}
        self._on_start, self._on_end = on_start, on_end
        self._calls: deque[tuple[OnEvent, Event]] = deque()
        self._open: dict[_FactKey, Event] = {}
        self._labels: dict[int, tuple[str, float]] = {}
        """By ID: its label in its first event, and when it was last in view."""
        self._unsure: list[_FactKey] = []
        self._keyframes = 0
        self._time = 0.0

    @property
    def current(self) -> list[Event]:
        """The events that have started and not ended."""
        return [e for e in self._open.values() if _has_started(e) and e.kind != "zone"]

    def update(self, result: Result) -> None:
        if result.restarted:
            self._end_all()
        if result.keyframe:
            self._advance(result)
        self._call_back()

    def close(self) -> None:
        """End what is going on, as at an outage or a cut. The tracker may be used again."""
        self._end_all()
        self._call_back()

    def _advance(self, result: Result) -> None:
        present = {_key(f): f for f in _facts(result) if self._wanted.get(f.kind, True)}
        # What was unsure on the first keyframe was kept in case that was a picture's only one.
        for key in self._unsure:
            self._open.pop(key, None)
        self._unsure = [key for key, fact in present.items() if not (fact.sure or self._keyframes)]
        for key, event in list(self._open.items()):
            missed_twice = key not in present and event.end < self._time
            kind, subject, predicate, thing, _ = key
            put_down = (kind, subject, "put_down", thing, 0) in present
            let_go = put_down and predicate in ("hold", "carry")
            at_once = key not in present and (let_go or _is_momentary(event))
            if at_once or (missed_twice and result.time - event.end > _PATIENCE):
                del self._open[key]
                if _has_started(event):
                    self._tell(event, starts=False)
        in_view = {entity.id for entity in result.entities}
        self._labels = {
            id: (label, result.time if id in in_view else seen)
            for id, (label, seen) in self._labels.items()
            if id in in_view or result.time - seen < _LABEL_MEMORY
        }
        for key, now in present.items():
            if now.sure or key in self._open or not self._keyframes:
                self._extend(key, now, result)
        self._keyframes += 1
        self._time = result.time

    def _extend(self, key: _FactKey, now: _Fact, result: Result) -> None:
        time = result.time
        event = self._open.get(key) or Event(
            *(result.source, now.subject, now.predicate, now.object, now.horizon, time, time, 0, 0),
            kind=now.kind,
            subject_zones=now.subject.zones,
            object_zones=now.object.zones if now.object else (),
        )
        count = event.keyframes + 1
        score = event.score + (now.score - event.score) / count
        had_started, event = (
            _has_started(event),
            replace(
                event,
                subject=now.subject,
                object=now.object,
                end=time,
                score=score,
                keyframes=count,
                zones=tuple(sorted({*event.zones, *now.zones})),
                captured=event.captured or result.captured,
            ),
        )
        if _has_started(event):
            thing = now.object and self._labelled(now.object, time)
            event = replace(event, subject=self._labelled(now.subject, time), object=thing)
            if not had_started:
                self._tell(event, starts=True)
        self._open[key] = event

    def _labelled(self, entity: Entity, time: float) -> Entity:
        return replace(entity, label=self._labels.setdefault(entity.id, (entity.label, time))[0])

    def _end_all(self) -> None:
        for event in self._open.values():
            # A picture on its own has no second keyframe to wait for.
            if self._keyframes == 1 and not _has_started(event):
                self._tell(event, starts=True)
            if self._keyframes == 1 or _has_started(event):
                self._tell(event, starts=False)
        self._open, self._labels, self._keyframes = {}, {}, 0

    def _tell(self, event: Event, starts: bool) -> None:
        if event.kind == "zone":
            moment = ("enter", event.start) if starts else ("leave", event.end)
            crossing = _crossing(event, *moment)
            self._calls += [(self._on_start, crossing), (self._on_end, crossing)]
        else:
            self._calls.append((self._on_start if starts else self._on_end, event))

    def _call_back(self) -> None:
        errors = []
        while self._calls:
            callback, event = self._calls.popleft()
            try:
                if callback:
                    callback(event)
            except BaseException as error:
                errors.append(error)
        if errors:
            raise errors[0]
