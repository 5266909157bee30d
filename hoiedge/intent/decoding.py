"""From one person's frames to their intents: at once, after a fixed lag, or in hindsight."""

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np

from hoiedge.core.arrays import Floats
from hoiedge.errors import InputError, UsageError
from hoiedge.intent.energy import Energy, Evidence, PatchEncoder
from hoiedge.intent.features import FeatureReader
from hoiedge.intent.frames import Frame
from hoiedge.intent.handling import MEMORY
from hoiedge.intent.model import IntentModel
from hoiedge.intent.network import log_softmax
from hoiedge.intent.restart import RestartingEnergy
from hoiedge.intent.search import WIDTH, GraphTables, Search
from hoiedge.intent.terms import TERMS
from hoiedge.results import Intent

_PATH_WEIGHT = 0.1
"""The weight of a path's energy in a task's probability; it is low because the terms overlap."""
_LARGEST_LEAD = 5 / _PATH_WEIGHT
"""In a stream, the most energy by which a task can fall behind."""
_LONGEST_STEP = 2.0
"""Seconds. A longer absence counts as this long in the transitions."""
_LOOK_AHEAD = MEMORY / 2
"""Seconds. The running means of that much later are centred on a frame."""

Decision = tuple[float, Intent | None]
"""A frame's time; the intent is None if nobody was in it, or they did none of the tasks."""


class Recogniser:
    """A model made ready to run. All that concerns one person is in a `Decoder`."""

    def __init__(self, model: IntentModel, describe: PatchEncoder | None = None) -> None:
        self.model = model
        self.energy = Energy(model, describe)
        self.tables = GraphTables(model.graphs, model.dynamics, model.period)

    def run(
        self, frames: Iterable[Frame], lag: float = math.inf, width: int = WIDTH
    ) -> Iterator[Decision]:
        """Decide each frame once `lag` more seconds have been seen, or the frames have ended."""
        decoder = Decoder(self, lag, width)
        for frame in frames:
            yield from decoder.push(frame)
        yield from decoder.finish()


class Decoder:
    """Follows one person. With a finite lag its memory is bounded, and the task may change."""

    def __init__(
        self,
        recogniser: Recogniser,
        lag: float = 0,
        width: int = WIDTH,
        terms: Collection[str] = TERMS,
        closed_set: bool = False,
    ) -> None:
        """With `closed_set`, the person is taken to do one of the tasks, however unlike it."""
        if not lag >= 0:
            raise UsageError(f"the lag is {lag}; give 0 or more seconds")
        self._model = recogniser.model
        self._energy = RestartingEnergy(recogniser.energy)
        self._lag = lag
        self._closed_set = closed_set
        self._terms = frozenset(terms) & frozenset(self._model.terms)
        self._reader = FeatureReader()
        self._search = Search(recogniser.tables, width)
        self._pending: deque[tuple[float, Evidence | None]] = deque()
        self._history: Floats | float = 0.0
        self._time = -math.inf
        self._last_seen: float | None = None

    def push(self, frame: Frame) -> list[Decision]:
        """The frames that are now `lag` seconds old; with no lag, this one."""
        if not frame.time > self._time:
            raise InputError(f"a frame at {frame.time} s follows one at {self._time} s")
        self._time = frame.time
        evidence = self._energy.weigh(frame, self._reader.read(frame)) if frame.occupied else None
        return self.take(frame.time, evidence)

    def take(self, time: float, evidence: Evidence | None) -> list[Decision]:
        """`push` for a frame that has been weighed already."""
        if evidence is not None:
            step = self._model.period if self._last_seen is None else time - self._last_seen
            self._last_seen = time
            sights = evidence.sights if "dynamics" in self._terms else None
            self._search.advance(
                evidence.total(self._terms, len(self._model.intentions)),
                sights.directions if sights else None,
                min(step, max(_LONGEST_STEP, self._model.period)),
            )
            if math.isfinite(self._lag):
                self._search.limit_lead(_LARGEST_LEAD)
            if evidence.history is not None and "history" in self._terms:
                self._history = evidence.history
        self._pending.append((time, evidence))
        return self._decide(time - self._lag)

    def finish(self) -> list[Decision]:
        """The frames still undecided."""
        return self._decide(math.inf)

    def _decide(self, until: float) -> list[Decision]:
        if not self._pending or self._pending[0][0] > until:
            return []
        beliefs = np.exp(log_softmax(-_PATH_WEIGHT * self._search.totals - self._history))
        task, belief = int(beliefs.argmax()), float(beliefs.max())
        path = deque(self._search.trace(task))
        decisions: list[Decision] = []
        seen = [(time, evidence) for time, evidence in self._pending if evidence]
        while self._pending and self._pending[0][0] <= until:
            time, evidence = self._pending.popleft()
            intent = None
            if evidence:
                slot, point = path.popleft()
                _, later = seen[bisect_right(seen, time + _LOOK_AHEAD, key=lambda s: s[0]) - 1]
                if self._closed_set or not later.unlike[task]:
                    intent = self._intent(evidence, task, belief, slot, point)
            decisions.append((time, intent))
        self._search.keep(len(path))
        return decisions

    def _intent(
        self, evidence: Evidence, task: int, confidence: float, slot: int, point: int
    ) -> Intent:
        model, sights, candidates = self._model, evidence.sights, evidence.candidates
        graph = model.graphs[task]
        intention = int(graph.intentions[slot])
        following = graph.intentions[graph.following[slot].argmax()]
        measured = sights if sights and sights.measured else None
        used = evidence.terms & self._terms
        return Intent(
            intention=model.intentions[intention],
            task=model.tasks[task],
            confidence=confidence,
            next_intention=None if graph.final[slot] else model.intentions[following],
            direction=_known(measured.directions[point]) if measured else evidence.facing,
            point=_known(measured.points[point]) if measured else None,
            pixel=_known(sights.pixels[point]) if sights else None,
            objects=candidates.chosen(used, intention, point) if candidates else (),
            left_out=tuple(term for term in TERMS if term not in used),
        )


def _known(values: Floats) -> Any:
    return tuple(values.tolist()) if np.isfinite(values).all() else None
