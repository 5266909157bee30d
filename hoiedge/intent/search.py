"""Beam search over task, intention and attention, a frame at a time.

Hypotheses that agree on the present are merged, and every intention of every task keeps its own
`width` best attention points. A single beam would fill with variants of the current best
hypothesis, and drop a task that only later proves right.

With one point per frame,
or a beam as wide as the proposals, the search is exact.
"""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from hoiedge.core.arrays import Floats, Ints
from hoiedge.intent.gaussians import Dynamics
from hoiedge.intent.graphs import TaskGraph

WIDTH = 3
PERSISTENCE = 0.5
"""Seconds of frames that count as one independent observation."""

_ROW, _COLUMN = np.triu_indices(3)
_TWICE = np.where(_ROW == _COLUMN, 1, 2)


def weight_of(step: float) -> float:
    """The weight of a frame's evidence, so that a higher frame rate does not raise confidence."""
    return min(step / PERSISTENCE, 1.0)


class GraphTables:
    """The task graphs as tables [S tasks, K slots], padded to the largest. Searches share one."""

    def __init__(
        self, graphs: Sequence[TaskGraph], dynamics: Dynamics | None, period: float
    ) -> None:
        self.period = period
        """The seconds between the frames that the dynamics were learnt on."""
        shape = len(graphs), max(len(graph.intentions) for graph in graphs)
        self.intentions = np.zeros(shape, int)
        self.first = np.full(shape, np.inf)
        self._following = np.full((*shape, shape[1]), np.inf)
        self._rates = np.ones(shape)
        for task, graph in enumerate(graphs):
            own = slice(len(graph.intentions))
            self.intentions[task, own] = graph.intentions
            self.first[task, own] = -np.log(graph.first)
            with np.errstate(divide="ignore"):
                self._following[task, own, own] = -np.log(graph.following)
            self._rates[task, own] = 1 / graph.durations if own.stop > 1 else 1e-12
        self.forms: Floats | None = None
        """[S, K, 10, K * 10]: the dynamics' energy, bilinear in two directions' monomials."""
        if dynamics is not None:
            count = math.isqrt(len(dynamics.matrices))
            pairs = self.intentions[:, :, None] * count + self.intentions[:, None]
            self.forms = _forms(dynamics)[pairs].swapaxes(2, 3).reshape(*shape, 10, -1)
            self.floors = dynamics.noise.floors[pairs]

    def transitions(self, step: float) -> Floats:
        """[S, K, K]: the energy of going from one intention to another within `step` seconds."""
        # One path stands for all whose change falls within the same observation. Otherwise a
        # faster camera would make every change less likely.
        leaving = -np.expm1(-self._rates * max(step, PERSISTENCE))
        energies = self._following - np.log(leaving)[..., None]
        slots = np.arange(leaving.shape[1])
        energies[:, slots, slots] = self._rates * step
        return np.asarray(energies)


class Search:
    """One person's hypotheses."""

    def __init__(self, tables: GraphTables, width: int = WIDTH) -> None:
        self._tables = tables
        self._width = width
        self._energies: Floats = tables.first[..., None]
        self._monomials: Floats | None = None
        self._backpointers: deque[tuple[Ints, Ints]] = deque()
        self._started = False
        self._tasks, self._slots = (axis[..., None] for axis in np.indices(tables.first.shape))

    @property
    def totals(self) -> Floats:
        """[S]: the least energy of each task so far."""
        return np.asarray(self._energies.min((1, 2)))

    def advance(self, energies: Floats, directions: Floats | None, step: float) -> None:
        """Take in a frame, `step` seconds after the last.

        `energies` are [L, P] for each intention and attention point. `directions` are those
        points' [P, 3], or None to leave out the dynamics.
        """
        tables, weight = self._tables, weight_of(step)
        tasks, slots, width = self._energies.shape
        monomials = None if directions is None else _monomials(directions)
        # Axes: task, earlier slot, earlier hypothesis, slot, attention point.
        links = tables.transitions(step) if self._started else np.where(np.eye(slots), 0, np.inf)
        paths = (self._energies[..., None] + links[..., None, :])[..., None]
        if not (tables.forms is None or monomials is None or self._monomials is None):
            spread = max(step / tables.period, 1)
            floors = weight * (tables.floors + 1.5 * math.log(spread))
            moves = (self._monomials @ tables.forms).reshape(-1, 10) @ (
                monomials.T * (weight / spread)
            )
            moves = moves.reshape(tasks, slots, width, slots, -1)
            moves += paths + floors[:, :, None, :, None]
            paths = moves
        paths = paths.reshape(tasks, slots * width, slots, -1)
        totals = paths.min(1) + weight * energies[tables.intentions]
        points = totals.argsort(-1)[..., : self._width]
        reached = np.minimum(points, paths.shape[-1] - 1)
        parents = paths[self._tasks, :, self._slots, reached].argmin(-1)
        self._energies = totals[self._tasks, self._slots, points]
        self._monomials = None if monomials is None else monomials[points]
        self._backpointers.append((parents.astype(np.int32), points.astype(np.int16)))
        self._started = True

    def limit_lead(self, most: float) -> None:
        """Bring every task within `most` of the best, so that a person may take up a new one."""
        totals = self.totals
        self._energies = self._energies - np.maximum(totals - most, totals.min())[:, None, None]

    def trace(self, task: int) -> list[tuple[int, int]]:
        """The task's best slot and attention point in each frame kept, oldest first."""
        best = int(self._energies[task].argmin())
        path = []
        for parents, points in reversed(self._backpointers):
            slot, rank = divmod(best, points.shape[2])
            path.append((slot, int(points[task, slot, rank])))
            best = int(parents[task, slot, rank])
        return path[::-1]

    def keep(self, frames: int) -> None:
        """Drop the backpointers of all but the last so many frames."""
        while len(self._backpointers) > frames:
            self._backpointers.popleft()


def _monomials(directions: Floats) -> Floats:
    """[P, 10]: one, the coordinates, and their products."""
    products = directions[:, _ROW] * directions[:, _COLUMN]
    return np.column_stack([np.ones(len(directions)), directions, products])


def _forms(dynamics: Dynamics) -> Floats:
    """[L * L, 10, 10]: half the squared Mahalanobis length of `after - matrix @ before`.

    Written out in monomials, the energy of every pair of points is two matrix products.
    """
    precisions = np.linalg.inv(dynamics.noise.covariances)
    mixed = dynamics.matrices.swapaxes(1, 2) @ precisions
    forms = np.zeros((len(precisions), 10, 10))
    forms[:, 0, 4:] = precisions[:, _ROW, _COLUMN] * _TWICE / 2
    forms[:, 4:, 0] = (mixed @ dynamics.matrices)[:, _ROW, _COLUMN] * _TWICE / 2
    forms[:, 1:4, 1:4] = -mixed
    return forms
