"""One GPU run for the work that several threads bring to an engine at once."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from threading import Condition

import numpy as np

from hoiedge.bundles.manifest import Graph
from hoiedge.core.arrays import Array
from hoiedge.core.engine import REPEATABLE, Engine, Tensor

log = logging.getLogger(__name__)


def batching(engine: Engine, graph: Graph, axes: Iterable[Sequence[object]]) -> Engine:
    """`axes` are those of each input and output. All must begin with the graph's batch axis."""
    if graph.batch and not graph.resident and all(graph.batch in own[:1] for own in axes):
        return BatchingEngine(engine, graph.dimensions[graph.batch][2])
    return engine


@dataclass(eq=False)
class _Job:
    inputs: dict[str, Array]
    repeatable: bool
    outputs: dict[str, Array] | None = None

    @property
    def rows(self) -> int:
        return len(next(iter(self.inputs.values())))

    @property
    def layout(self) -> list[object]:
        return [(values.shape[1:], values.dtype) for values in self.inputs.values()]


class BatchingEngine:
    """No run waits for company: what has queued up during one run makes the next.

    A GPU may choose other kernels, which round otherwise, for another batch size. So for work that
    must repeat, each new pair of sizes is also run alone, and one difference ends its batching.
    """

    def __init__(self, engine: Engine, most_rows: int) -> None:
        self.inputs, self.outputs = engine.inputs, engine.outputs
        self._engine, self._most_rows = engine, most_rows
        self._changed = Condition()
        self._waiting: list[_Job] = []
        self._running = False
        self._exact = True
        self._compared: set[tuple[int, int]] = set()

    def run(self, offered: Mapping[str, Tensor]) -> dict[str, Tensor]:
        job = _Job({name: offered[name] for name in self.inputs}, REPEATABLE.get())
        if not all(isinstance(tensor, np.ndarray) for tensor in job.inputs.values()):
            return self._engine.run(job.inputs)
        with self._changed:
            self._waiting.append(job)
            try:
                self._changed.wait_for(lambda: job.outputs is not None or not self._running)
            finally:
                self._waiting.remove(job)
            if job.outputs is not None:
                return job.outputs
            jobs, self._running = self._company(job), True
        try:
            return self._serve(jobs)
        finally:  # after a failure, each of the others tries for itself
            with self._changed:
                self._running = False
                self._changed.notify_all()

    def _company(self, first: _Job) -> list[_Job]:
        jobs, rows = [first], first.rows
        for job in self._waiting:
            allowed = self._exact or not (job.repeatable or first.repeatable)
            fits = job.layout == first.layout and rows + job.rows <= self._most_rows
            if job.outputs is None and allowed and fits:
                jobs.append(job)
                rows += job.rows
        return jobs

    def _serve(self, jobs: list[_Job]) -> dict[str, Array]:
        """Gives each job its outputs, and returns those of the first."""
        if len(jobs) == 1:
            return self._engine.run(jobs[0].inputs)
        joined = {name: np.concatenate([job.inputs[name] for job in jobs]) for name in self.inputs}
        outputs, ends = self._engine.run(joined), np.cumsum([job.rows for job in jobs]).tolist()
        shares = [
            self._checked(job, {n: v[end - job.rows : end] for n, v in outputs.items()}, ends[-1])
            for job, end in zip(jobs, ends, strict=True)
        ]
        for job, share in zip(jobs, shares, strict=True):
            job.outputs = share
        return shares[0]

    def _checked(self, job: _Job, share: dict[str, Array], total: int) -> dict[str, Array]:
        if not job.repeatable or (self._exact and (job.rows, total) in self._compared):
            return share
        alone = self._engine.run(job.inputs)
        if self._exact and any(alone[name].tobytes() != share[name].tobytes() for name in alone):
            log.debug("a batch changes the rounding of %s; files will not share runs", self.outputs)
            self._exact = False
        self._compared.add((job.rows, total))
        return alone
