"""The check of an engine against its FP32 graph, with detectors that are wrong in one way each."""

from types import SimpleNamespace

import numpy as np
import pytest

from hoiedge.backends.onnx_runtime import CpuEngine
from hoiedge.backends.signature import Signature
from hoiedge.backends.verify import verify
from hoiedge.bundles.manifest import Graph
from hoiedge.errors import DeviceError
from tests.backends.graphs import parse

ROWS = 300
_HEAD = "g (float[1] x) => (float[300, 4] boxes, float[300] scores, int64[300] classes)"
_RANKED = "scores, rows = TopK(s, k)\n boxes = Gather(b, rows)\n classes = Gather(c, rows)"
_PLAIN = "scores = Identity(s)\n boxes = Identity(b)\n classes = Identity(c)"


def detections(kind):
    random = np.random.default_rng(0)
    scores = {
        "even": np.linspace(0.99, 0.01, ROWS),
        "a few confident": 0.02 + 0.9 * 0.7 ** np.arange(ROWS),
        "all nearly tied": np.linspace(0.101, 0.1, ROWS),
    }[kind]
    classes = random.integers(1, 2 if kind == "all nearly tied" else 80, ROWS)
    return {"b": np.float32(random.random((ROWS, 4))), "s": np.float32(scores), "c": classes}


def with_random_boxes(rows):
    def spoil(tensors):
        boxes = tensors["b"].copy()
        boxes[rows] = np.random.default_rng(1).random(boxes[rows].shape)
        return {"b": boxes}

    return spoil


FAULTS = {
    "every class 0": lambda t: {"c": 0 * t["c"]},
    "classes off by one": lambda t: {"c": t["c"] + 1},
    "every other box random": with_random_boxes(np.s_[::2]),
    "the weaker half random": with_random_boxes(np.s_[ROWS // 2 :]),
    "x and y swapped": lambda t: {"b": t["b"][:, [1, 0, 3, 2]]},
    "scores halved": lambda t: {"s": t["s"] / 2},
}


@pytest.fixture
def check(tmp_path):
    def run(built, exact, precision="fp16", ranked=True, source=None):
        """`built` are the engine's tensors, and `source` those of the graph it was built from."""
        for name, tensors in {"built": built, "exact": exact, "source": source or exact}.items():
            text = f"{_HEAD} {{ {_RANKED if ranked else _PLAIN} }}"
            model = parse(text, **tensors, **({"k": np.int64([ROWS])} if ranked else {}))
            (tmp_path / name).write_bytes(model.SerializeToString())
        engine, signature = CpuEngine(tmp_path / "built"), Signature.of("it", model, Graph(()))
        assert signature.ranked == ranked
        return verify(engine, signature, precision, tmp_path / "source", tmp_path / "exact")

    return run


@pytest.mark.parametrize("ranked", [True, False])
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("kind", ["even", "a few confident", "all nearly tied"])
def test_a_wrong_detector_is_refused(check, kind, fault, ranked):
    exact = detections(kind)
    for precision in ("fp32", "fp16", "int8"):
        with pytest.raises(DeviceError, match="refused"):
            check(exact | FAULTS[fault](exact), exact, precision, ranked)


def test_so_is_one_whose_only_wrong_boxes_are_the_confident_ones(check):
    exact = detections("a few confident")
    with pytest.raises(DeviceError, match="its output boxes"):
        check(exact | with_random_boxes(np.s_[:2])(exact), exact)


@pytest.mark.parametrize("kind", ["even", "a few confident", "all nearly tied"])
def test_rounding_may_reorder_rows_and_replace_a_few_weak_ones(check, kind):
    exact = detections(kind)
    noise = np.random.default_rng(2).normal(1, 1e-3, ROWS).astype(np.float32)
    rounded = exact | with_random_boxes(np.s_[-10:])(exact) | {"s": exact["s"] * noise}
    assert 0 < check(rounded, exact) < 0.01


@pytest.mark.parametrize("fault", ["every class 0", "the weaker half random"])
def test_what_int8_loses_in_its_scores_excuses_no_other_output(check, fault):
    exact = detections("even")
    lossy = exact | {"s": 0.8 * exact["s"]}
    assert check(lossy, exact, "int8", False, lossy) > 0.3
    with pytest.raises(DeviceError, match="refused"):
        check(lossy | FAULTS[fault](exact), exact, "int8", False, lossy)


def test_a_graph_that_finds_nothing_is_said_to_be_unchecked(check, caplog):
    nothing = {name: 0 * values for name, values in detections("even").items()}
    check(nothing, nothing)
    assert "unchecked" in caplog.text


def test_the_second_size_is_a_real_pictures_and_another_count(tmp_path):
    model = parse("g (float[n, height, width] x) => (float[n, height, width] y) { y = Neg(x) }")
    (path := tmp_path / "g").write_bytes(model.SerializeToString())
    graph = Graph((), {"n": (1, 1, 8), "height": (32, 480, 864), "width": (32, 864, 864)})
    shapes = []

    def run(inputs):
        shapes.append(inputs["x"].shape)
        return {"y": -inputs["x"]}

    verify(SimpleNamespace(run=run), Signature.of("g", model, graph), "fp32", path, path)
    assert shapes == [(1, 480, 864), (2, 360, 648)]
