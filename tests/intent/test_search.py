import math
from itertools import pairwise, product

import numpy as np
import pytest
from scipy.stats import expon, multivariate_normal

from hoiedge.intent.energy import Candidates
from hoiedge.intent.gaussians import Dynamics
from hoiedge.intent.graphs import TaskGraph
from hoiedge.intent.model import Links
from hoiedge.intent.search import PERSISTENCE, GraphTables, Search
from hoiedge.intent.skeleton import unit
from tests.intent.tools import random_gaussians

INTENTIONS, PERIOD = 4, 0.2


class Problem:
    """Three frames. Each intention has one link to fill, from two candidates."""

    def __init__(self, seed):
        random = np.random.default_rng(seed)
        self.graphs = [self.graph(random, size) for size in random.permutation([1, 2, 3])]
        self.dynamics = Dynamics(random.normal(0, 0.6, (16, 3, 3)), random_gaussians(random, 16))
        self.steps = random.choice([0.1, PERIOD, 0.7], 3)
        points = random.integers(1, 4, 3)
        self.directions = [unit(random.normal(size=(p, 3))) for p in points]
        if seed % 4 == 0:
            self.directions[random.integers(3)] = None
        self.energies = [random.exponential(4, (INTENTIONS, p)) for p in points]
        self.objects = [random.exponential(4, (2 * INTENTIONS, p)) for p in points]

    @staticmethod
    def graph(random, size):
        following = random.random((size, size)) * (1 - np.eye(size))
        return TaskGraph(
            random.permutation(INTENTIONS)[:size],
            random.dirichlet(np.ones(size)),
            following / following.sum(1, keepdims=True).clip(1e-9),
            random.uniform(0.3, 2, size),
            np.zeros(size, bool),
        )

    def search(self, width):
        search = Search(GraphTables(self.graphs, self.dynamics, PERIOD), width)
        links = Links(np.arange(INTENTIONS), None, None, None)
        for frame, step in enumerate(self.steps):
            costs = {"relation": self.objects[frame]}
            candidates = Candidates(links, 2 * links.intentions, (0, 1) * INTENTIONS, costs)
            search.advance(
                self.energies[frame] + candidates.best(costs), self.directions[frame], step
            )
        return search

    def brute_force(self, graph):
        """The energy of every sequence of (slot, point, object), as an array with their axes."""
        states = [
            list(product(range(len(graph.first)), range(e.shape[1]), (0, 1))) for e in self.energies
        ]
        weights = np.minimum(self.steps / PERSISTENCE, 1)
        first, second, third = (
            weights[t] * np.array([self.single(graph, t, *state) for state in states[t]])
            for t in range(3)
        )
        early, late = (
            np.array([[self.pair(graph, t, a, b, weights[t]) for b in after] for a in before])
            for t, (before, after) in enumerate(pairwise(states), 1)
        )
        first = first - np.log([graph.first[slot] for slot, _, _ in states[0]])
        return states, first[:, None, None] + (early + second)[..., None] + late + third

    def single(self, graph, frame, slot, point, choice):
        intention = graph.intentions[slot]
        return (
            self.energies[frame][intention, point]
            + self.objects[frame][2 * intention + choice, point]
        )

    def pair(self, graph, frame, before, after, weight):
        step, lasting = self.steps[frame], graph.durations[before[0]]
        if before[0] == after[0]:
            energy = -expon.logsf(step, scale=lasting) if len(graph.first) > 1 else 0
        else:
            leaving = expon.cdf(max(step, PERSISTENCE), scale=lasting)
            energy = -math.log(leaving * graph.following[before[0], after[0]])
        earlier, later = self.directions[frame - 1 : frame + 1]
        if earlier is None or later is None:
            return energy
        row = graph.intentions[before[0]] * INTENTIONS + graph.intentions[after[0]]
        mean = self.dynamics.matrices[row] @ earlier[before[1]]
        covariance = self.dynamics.noise.covariances[row] * max(step / PERIOD, 1)
        return energy - weight * multivariate_normal.logpdf(later[after[1]], mean, covariance)


@pytest.mark.parametrize("seed", range(24))
def test_a_wide_beam_equals_brute_force_and_a_narrow_one_reports_a_real_path(seed):
    problem = Problem(seed)
    wide, narrow = problem.search(width=3), problem.search(width=1)
    for task, graph in enumerate(problem.graphs):
        states, energies = problem.brute_force(graph)
        best = np.unravel_index(energies.argmin(), energies.shape)
        assert wide.totals[task] == pytest.approx(energies.min())
        assert wide.trace(task) == [states[t][row][:2] for t, row in enumerate(best)]
        rows = [
            [states[t].index((*s, c)) for c in (0, 1)] for t, s in enumerate(narrow.trace(task))
        ]
        assert narrow.totals[task] == pytest.approx(energies[np.ix_(*rows)].min())


def test_forgiving_caps_the_deficit_and_keeps_each_path():
    search = Problem(1).search(width=3)
    before, paths = search.totals, [search.trace(task) for task in range(3)]
    assert np.ptp(before) > 0.5
    search.limit_lead(0.5)
    assert search.totals == pytest.approx(np.minimum(before - before.min(), 0.5))
    assert [search.trace(task) for task in range(3)] == paths
