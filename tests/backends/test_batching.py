"""Threads that queue for an engine share a run, and get what they would get alone."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np

from hoiedge.backends.batching import BatchingEngine
from hoiedge.backends.select import open_backend
from hoiedge.core.engine import REPEATABLE
from hoiedge.errors import DeviceError
from tests.backends import graphs
from tests.sources.servers import until


class Doubling:
    inputs, outputs = ("x",), ("y",)

    def __init__(self, fault=lambda rows: 0):
        self.runs, self.open, self._fault = [], Event(), fault

    def run(self, offered):
        self.runs.append(len(x := offered["x"]))
        assert self.open.wait(60)
        return {"y": 2 * x + self._fault(len(x))}


def queue_up(engine, inner, shapes, repeatable=True):
    """The first holds the engine until all the rest wait. Returns each one's error."""

    def work(x):
        REPEATABLE.set(repeatable)
        return np.abs(engine.run({"x": x})["y"] - 2 * x).max()

    inner.open.clear()
    inner.runs.clear()
    random = np.random.default_rng(0)
    with ThreadPoolExecutor(len(shapes)) as pool:
        futures = []
        for count, shape in enumerate(shapes):
            futures.append(pool.submit(work, random.integers(99, size=shape)))
            until(lambda: inner.runs and len(engine._waiting) == count)  # noqa: B023
        inner.open.set()
    return [future.exception() or future.result() for future in futures]


def test_what_queues_up_makes_one_run_and_is_compared_only_once():
    engine = BatchingEngine(inner := Doubling(), 8)
    shapes = [(1, 3), (2, 3), (1, 3), (2, 3)]
    assert queue_up(engine, inner, shapes) == [0] * 4
    assert inner.runs[:2] == [1, 5] and sorted(inner.runs[2:]) == [1, 2]
    assert queue_up(engine, inner, shapes) == [0] * 4
    assert inner.runs == [1, 5]


def test_a_batch_keeps_to_the_profile_and_to_one_shape():
    engine = BatchingEngine(inner := Doubling(), 4)
    assert queue_up(engine, inner, [(1, 3), (2, 3), (2, 3), (2, 3), (1, 5)], False) == [0] * 5
    assert sorted(inner.runs) == [1, 1, 2, 4]


def test_where_a_batch_rounds_otherwise_only_cameras_share_runs():
    engine, shapes = BatchingEngine(inner := Doubling(lambda rows: rows > 1), 8), [(1, 3)] * 4
    assert queue_up(engine, inner, shapes) == [0] * 4
    assert queue_up(engine, inner, shapes) == [0] * 4 and inner.runs == [1] * 4
    assert queue_up(engine, inner, shapes, False) == [0, 1, 1, 1] and inner.runs == [1, 3]


def test_a_failure_reaches_every_caller_and_holds_none_up():
    def fail(rows):
        raise DeviceError("lost")

    engine = BatchingEngine(inner := Doubling(fail), 8)
    assert {type(error) for error in queue_up(engine, inner, [(1, 3)] * 3)} == {DeviceError}


def test_each_back_end_batches_only_a_graph_whose_tensors_all_have_the_axis(device, tmp_path):
    backend = open_backend(device)
    assert not isinstance(backend.load(*graphs.pooling(tmp_path)), BatchingEngine)
    model = graphs.parse(
        "g (float[n, 3] x) => (float[n, 8] y) { y = MatMul(x, w) }", w=graphs.WEIGHTS
    )
    engine = backend.load(*graphs.store(tmp_path, "g", model, {"n": (1, 2, 8)}, "n"))
    assert isinstance(engine, BatchingEngine)
    inputs = [np.random.default_rng(k).random((1 + k % 11, 3), np.float32) for k in range(200)]
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(lambda x: engine.run({"x": x})["y"], inputs))
    for x, y in zip(inputs, together, strict=True):
        graphs.close(y, x @ graphs.WEIGHTS)
        np.testing.assert_array_equal(y, engine.run({"x": x})["y"])
