"""Two tiny graphs, one feeding the other, whose results NumPy can work out."""

import numpy as np
import onnx.parser

from hoiedge.bundles.manifest import Graph
from hoiedge.bundles.writer import BundleWriter
from hoiedge_export.precision import to_fp16

WEIGHTS = np.random.default_rng(0).standard_normal((3, 8), np.float32)
_HEADER = '<ir_version: 8, opset_import: ["" : 17]>'
_FEATURES = """features (uint8[height, 4, 3] frame) => (float[height, 4, 8] map) {
    pixels = Cast<to = 1>(frame)
    map = MatMul(pixels, weights)
}"""
_POOLING = """pooling (float[height, 4, 8] map, int64[picks] rows, float[2, picks] gains)
    => (float[picks, 8] picked, float[2, picks] doubled, float[8] peak) {
    columns = ReduceMean<axes = [1], keepdims = 0>(map)
    picked = Gather(columns, rows)
    doubled = Add(gains, gains)
    peak = ReduceMax<axes = [0], keepdims = 0>(columns)
}"""
HEIGHTS = {"height": (2, 6, 64)}


def parse(text, **weights):
    model = onnx.parser.parse_model(_HEADER + text)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(v, n) for n, v in weights.items())
    return model


def scaled(model, output, factor):
    """A broken copy of a graph: one of its outputs is multiplied by `factor`."""
    broken = onnx.load_from_string(model.SerializeToString())
    graph = broken.graph
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = ["intact" if name == output else name for name in names]
    kind = next(value.type.tensor_type.elem_type for value in graph.output if value.name == output)
    values = np.asarray(factor, onnx.helper.tensor_dtype_to_np_dtype(kind))
    graph.initializer.append(onnx.numpy_helper.from_array(values, "factor"))
    graph.node.append(onnx.helper.make_node("Mul", ["intact", "factor"], [output]))
    return broken


def store(folder, role, model, *settings):
    """The FP32 file and its graph, as a back end's `load` takes them."""
    writer = BundleWriter(folder)
    variants = writer.add(role, model), writer.add(role, to_fp16(model), "fp16")
    return folder / variants[0].file, Graph(variants, *settings)


def features(folder, resident=(), weights=WEIGHTS, heights=HEIGHTS):
    return store(folder, "features", parse(_FEATURES, weights=weights), heights, None, resident)


def pooling(folder):
    return store(folder, "pooling", parse(_POOLING), HEIGHTS | {"picks": (2, 3, 4)}, "picks")


def frame(seed, height=6):
    return np.random.default_rng(seed).integers(0, 256, (height, 4, 3), np.uint8)


def close(found, expected):
    np.testing.assert_allclose(np.asarray(found), expected, rtol=1e-4, atol=1e-3)
