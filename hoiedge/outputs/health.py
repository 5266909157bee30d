"""`/health` for a watchdog and `/metrics` for Prometheus. Neither shows a picture."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

import msgspec
from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest

from hoiedge.core.clocks import LONGEST_PERIOD, MISSED_PERIODS, Stopwatch
from hoiedge.core.pixels import Pixels
from hoiedge.events import Event
from hoiedge.outputs.receiver import Receiver, Row
from hoiedge.outputs.run import Run
from hoiedge.outputs.server import Answer
from hoiedge.results import Load, Result, Status

_STATES = ("connecting", "running", "stalled", "lost", "ended", "failed")
_SILENCE = LONGEST_PERIOD * MISSED_PERIODS
"""Seconds without a result after which even the slowest source has stalled."""
_OF_LOAD = {
    "lag": ("lag_seconds", "gauge", "From a frame's arrival to its result."),
    "fps": ("frame_rate", "gauge", "Frames used a second."),
    "keyframe_rate": ("keyframe_rate", "gauge", "Keyframes a second."),
    "detector_rate": ("detector_rate", "gauge", "Detections a second."),
    "overloaded": ("overloaded", "gauge", "1 while the machine cannot keep up."),
}


class _Source:
    def __init__(self) -> None:
        self.status = Status("connecting")
        self.heard = time.monotonic()
        self.load: Load | None = None
        self.frames = self.dropped = 0
        self.events: Counter[tuple[str, str, float]] = Counter()

    @property
    def state(self) -> str:
        silent = time.monotonic() - self.heard > _SILENCE
        return "stalled" if silent and self.status.state == "running" else self.status.state


class Health(Receiver):
    def __init__(self, run: Run) -> None:
        self.stopwatches: dict[str, Stopwatch] = {}
        self._run = run
        self._sources = {name: _Source() for name in run.sources}
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def frame(self, pixels: Pixels, result: Result) -> None:
        source = self._sources[result.source]
        source.heard, source.load, source.frames = time.monotonic(), result.load, result.frame + 1
        source.dropped = result.load.dropped if result.load else 0

    def started(self, event: Event, row: Row) -> None:
        self._sources[event.source].events[event.kind, event.predicate, event.horizon] += 1

    def changed(self, name: str, status: Status) -> None:
        source = self._sources[name]
        source.status, source.heard, source.load = status, time.monotonic(), None

    def answer(self, name: str) -> Answer | None:
        if name == "metrics":
            return Answer(
                generate_latest(self._registry), "text/plain; version=0.0.4; charset=utf-8"
            )
        if name != "health":
            return None
        state = self._describe()
        status = HTTPStatus.OK if state["ok"] else HTTPStatus.SERVICE_UNAVAILABLE
        return Answer(msgspec.json.encode(state), "application/json", status)

    def _describe(self) -> dict[str, Any]:
        sources = {
            name: {"state": one.state, "reason": one.status.reason}
            | (load.to_dict() if (load := one.load) else {})
            for name, one in self._sources.items()
        }
        faults = [f"{one.name}: {one.fault}" for one in self._run.backlogs if one.fault]
        faults += filter(None, [self._run.fault])
        working = all(source["state"] in ("running", "ended") for source in sources.values())
        return {"ok": working and not faults, "sources": sources, "faults": faults}

    def collect(self) -> Iterator[Metric]:
        samples = defaultdict(list)
        for family, value, labels in self._samples():
            samples[family].append((labels, value))
        for (name, kind, meaning), own in samples.items():
            metric = Metric(f"hoiedge_{name}", meaning, kind)
            for labels, value in own:
                metric.add_sample(metric.name + "_total" * (kind == "counter"), labels, value)
            yield metric

    def _samples(self) -> Iterator[tuple[tuple[str, str, str], float, dict[str, str]]]:
        """The pipeline's thread goes on meanwhile, so whatever may grow is copied."""
        for name, one in self._sources.items():
            of, now = {"source": name}, one.state
            for state in _STATES:
                yield (
                    ("source_state", "gauge", "1 for the present state."),
                    state == now,
                    of | {"state": state},
                )
            yield ("frames", "counter", "Frames used."), one.frames, of
            yield ("dropped_frames", "counter", "Frames passed over."), one.dropped, of
            if load := one.load:
                yield from ((family, getattr(load, k), of) for k, family in _OF_LOAD.items())
            for (kind, predicate, horizon), count in dict(one.events).items():
                what = {"kind": kind, "predicate": predicate, "horizon": f"{horizon:g}"}
                yield ("events", "counter", "Events started."), count, of | what
        for name, watch in self.stopwatches.copy().items():
            for stage, seconds in dict(watch.seconds).items():
                of = {"source": name, "stage": stage}
                yield ("stage_seconds", "counter", "Time spent in a stage."), seconds, of
                yield ("stage_calls", "counter", "Runs of a stage."), watch.calls[stage], of
        for backlog in self._run.backlogs:
            of = {"output": backlog.name}
            yield ("messages_delivered", "counter", "Sent or written."), backlog.delivered, of
            yield ("messages_dropped", "counter", "Given up."), backlog.dropped, of
            yield ("messages_waiting", "gauge", "In the queue."), len(backlog.rows), of
        yield ("failed_writes", "counter", "As on a full disk."), self._run.failed_writes, {}
