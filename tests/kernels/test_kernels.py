import subprocess
import threading
import time
from itertools import permutations

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from hoiedge.core.boxes import iou
from hoiedge.kernels import assign, match_boxes
from tests.support import ROOT


def is_matching(rows, columns):
    return len(set(rows)) == len(rows) == len(set(columns)) == len(columns)


@pytest.mark.parametrize("kind", ["uniform", "ties", "negative", "product"])
def test_assignment_costs_what_scipy_finds(kind):
    rng = np.random.default_rng(0)
    for _ in range(300):
        shape = rng.integers(0, 40, 2)
        cost = {
            "uniform": rng.random(shape),
            "ties": rng.integers(0, 3, shape),
            "negative": rng.normal(-5, 1e6, shape),
            "product": np.outer(rng.random(shape[0]), rng.random(shape[1])).T,
        }[kind]
        rows, columns = assign(cost)
        assert is_matching(rows, columns) and len(rows) == min(shape)
        assert cost[rows, columns].sum() == pytest.approx(cost[linear_sum_assignment(cost)].sum())


def test_forbidden_pairs_give_the_most_matches_then_the_least_cost():
    rng = np.random.default_rng(1)
    for _ in range(400):
        cost = rng.normal(0, 1, rng.integers(1, 6, 2)) * 10.0 ** rng.integers(-9, 9)
        cost[rng.random(cost.shape) < rng.random()] = np.inf
        wide = cost if cost.shape[0] <= cost.shape[1] else cost.T
        choices = (
            wide[range(len(wide)), order] for order in permutations(range(wide.shape[1]), len(wide))
        )
        fewest, least = min((-np.isfinite(c).sum(), c[np.isfinite(c)].sum()) for c in choices)
        rows, columns = assign(cost)
        assert is_matching(rows, columns) and len(rows) == -fewest
        assert cost[rows, columns].sum() == pytest.approx(least, rel=1e-9, abs=0)


def test_boxes_get_the_total_overlap_that_scipy_finds():
    rng = np.random.default_rng(2)
    for _ in range(300):
        corners = (rng.uniform(0, rng.uniform(10, 300), (rng.integers(40), 2)) for _ in range(2))
        a, b = (np.hstack([c, c + rng.uniform(0, 60, c.shape)]).astype("f") for c in corners)
        gate = rng.choice([0, 0.1, 0.4])
        overlap = iou(a[:, None].astype(float), b.astype(float))
        overlap[overlap < gate] = 0
        rows, columns = match_boxes(a, b, gate)
        assert is_matching(rows, columns) and (overlap[rows, columns] > 0).all()
        best = overlap[linear_sum_assignment(overlap, maximize=True)].sum()
        assert overlap[rows, columns].sum() == pytest.approx(best)


@pytest.mark.parametrize("bad", [np.nan, -np.inf, 1e300])
def test_bad_costs_are_refused(bad):
    with pytest.raises(ValueError, match="NaN"):
        assign([[1, 2], [3, bad]])


def test_bad_boxes_and_shapes_are_refused():
    with pytest.raises(ValueError, match="NaN"):
        match_boxes([[0, 0, 1, np.nan]], np.zeros((0, 4)), 0.1)
    with pytest.raises(ValueError, match="shape"):
        match_boxes(np.zeros((2, 4)), np.zeros((2, 3)), 0.1)
    with pytest.raises(ValueError, match="matrix"):
        assign([1, 2])


def test_other_threads_run_during_a_call():
    cost = np.outer(np.arange(900.0), np.arange(900.0))  # slow to solve
    span, ticks = [], []

    def solve():
        span.append(time.perf_counter())
        assign(cost)
        span.append(time.perf_counter())

    worker = threading.Thread(target=solve)
    worker.start()
    while worker.is_alive():
        ticks.append(time.perf_counter())
        time.sleep(0.001)
    quarter = (span[1] - span[0]) / 4
    assert any(span[0] + quarter < tick < span[1] - quarter for tick in ticks)


def test_clean_under_sanitizers(tmp_path):
    kernels, program = ROOT / "kernels", tmp_path / "exercise"
    sources = [kernels / "assignment.c", kernels / "boxes.c", ROOT / "tests/kernels/exercise.c"]
    flags = ["-std=c11", "-O1", "-Wall", "-Wextra", "-Wconversion", "-Werror"]
    flags += ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    subprocess.run(["cc", *flags, "-I", kernels, *sources, "-o", program], check=True)
    run = subprocess.run([program], capture_output=True, text=True, check=False)
    assert (run.returncode, run.stderr) == (0, "")
