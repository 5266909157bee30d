"""FP16 and INT8 forms of a graph, and the rules of what TensorRT takes."""

from contextlib import nullcontext

import numpy as np
import onnx
import pytest
import torch

from hoiedge.backends.onnx_runtime import CpuEngine
from hoiedge.bundles.manifest import Graph
from hoiedge.errors import DeviceError
from hoiedge_export.conformance import tensorrt_faults
from hoiedge_export.onnx_graphs import element_types
from hoiedge_export.precision import to_dynamic_int8, to_fp16, to_int8, with_fp16_rounding
from hoiedge_export.tracing import trace
from tests.backends.graphs import parse
from tests.backends.real_tensorrt import build_model


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.block = torch.nn.Conv2d(3, 8, 3), torch.nn.Conv2d(8, 8, 3, padding=1)
        self.last, self.linear = torch.nn.Conv2d(8, 8, 1), torch.nn.Linear(8, 4, bias=False)

    def forward(self, frame):
        rows = self.stem(frame[None].permute(0, 3, 1, 2).float() / 255).relu()
        rows = self.last(torch.nn.functional.silu(self.block(rows)) + rows)
        rows = torch.nn.functional.interpolate(rows, scale_factor=2)
        return self.linear(rows.flatten(2).transpose(1, 2)) * 1e6 + frame.shape[0]


def frames(count, seed):
    random = np.random.default_rng(seed)
    return [{"frame": random.integers(0, 256, (12, 10, 3), np.uint8)} for _ in range(count)]


def run(model, inputs):
    return CpuEngine(model.SerializeToString(), 1).run(inputs)["y"]


@pytest.fixture(scope="module")
def traced():
    torch.manual_seed(0)
    network, (inputs,) = Network(), frames(1, 0)
    model = trace(network, {"frame": (torch.zeros(6, 6, 3).byte(), ["h", "w"])}, {"y": ()})
    return model, inputs, network(torch.tensor(inputs["frame"])).detach().numpy()


@pytest.mark.builder
@pytest.mark.parametrize(
    ("convert", "tolerance", "for_tensorrt"),
    [
        (lambda model: model, 1e-5, True),
        (to_fp16, 2e-3, True),
        (lambda model: to_int8(model, frames(8, 1), symmetric=True), 0.03, True),
        (lambda model: to_int8(model, frames(8, 1)), 0.03, False),
        (to_dynamic_int8, 0.03, False),
    ],
    ids=["fp32", "fp16", "int8 for tensorrt", "int8 for the cpu", "dynamic int8"],
)
def test_each_form_matches_pytorch(traced, convert, tolerance, for_tensorrt):
    model, inputs, expected = traced
    before = model.SerializeToString()
    converted = convert(model)
    assert model.SerializeToString() == before
    onnx.checker.check_model(converted, full_check=True)
    with nullcontext() if for_tensorrt else pytest.raises(DeviceError, match="cannot read"):
        build_model(converted, Graph((), {"h": (4, 12, 64), "w": (4, 10, 64)}))
    found = run(with_fp16_rounding(converted), inputs)
    assert found.dtype == np.float32
    assert np.linalg.norm(found - expected) < tolerance * np.linalg.norm(expected)


def test_fp16_runs_from_the_first_heavy_operator_to_the_last_without_a_cast(traced):
    half = to_fp16(traced[0])
    types = element_types(half)
    casts = [node.output[0] for node in half.graph.node if node.op_type == "Cast"]
    assert [types[name] for name in casts].count(onnx.TensorProto.FLOAT16) == 1
    heavy = [node for node in half.graph.node if node.op_type in ("Conv", "MatMul")]
    assert [types[node.output[0]] for node in heavy] == [onnx.TensorProto.FLOAT16] * 4


def test_rounding_shows_an_overflow_between_operators():
    text = "g (float[1, 1] x) => (float[1, 1] y) { big = MatMul(x, up)\n y = MatMul(big, down) }"
    half = to_fp16(parse(text, up=np.float32([[1000]]), down=np.float32([[0.001]])))
    assert np.isinf(run(with_fp16_rounding(half), {"x": np.float32([[1000]])}))


@pytest.mark.parametrize(
    ("inputs", "nodes", "fault"),
    [
        ("int64[2] x", "t = Clip(x, two)\n y = Cast<to = 1>(t)", "Clip on integers"),
        ("float[2] x", "t = Cast<to = 11>(x)\n y = Cast<to = 1>(t)", "Cast to DOUBLE"),
        ("float[4] x, int64[2] s", "y = Reshape(x, s)", "depends on an input's values"),
        ("float[1, 1, 2, 2] x", 'y = Resize<mode = "cubic">(x, , twice)', "that mode"),
        ("float[2, 2, 2] x", "t = CumSum(x, two)\n y = CumSum(x, two)", "two CumSum"),
        ("float[1, 1, 2, 2] x, float16[1] h", "y = GridSample(x, x)", "GridSample in FP32"),
    ],
)
def test_what_some_tensorrt_refuses_or_miscompiles_is_found(inputs, nodes, fault):
    weights = {"twice": np.float32([1, 1, 2, 2]), "two": np.int64(2)}
    model = parse(f"g ({inputs}) => (float[?] y) {{ {nodes} }}", **weights)
    assert any(fault in found for found in tensorrt_faults(model))
