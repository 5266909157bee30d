"""An FP32 graph in FP16 or INT8. Inputs and outputs keep their types."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization

from hoiedge.arrays import Array

_HEAVY = {"Conv", "ConvTranspose", "Gemm", "MatMul"}
# These stay in FP16 between heavy operators. The rest (norms of vectors, box arithmetic, the final
# sigmoids) would overflow or lose digits that matter.
_BETWEEN = {
    *("Add", "Sub", "Mul", "Relu", "Erf", "Tanh", "Softmax", "LayerNormalization"),
    *("BatchNormalization", "MaxPool", "AveragePool", "GlobalAveragePool", "Identity", "Shape"),
    *("Reshape", "Transpose", "Flatten", "Squeeze", "Unsqueeze", "Expand", "Concat", "Split"),
    *("Slice", "Gather"),
}


def to_fp16(model: onnx.ModelProto) -> onnx.ModelProto:
    """Run the matrix products and convolutions, and the layers between them, in FP16."""
    result = onnx.shape_inference.infer_shapes(model)
    graph = result.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    typed = (*graph.input, *graph.value_info, *graph.output)
    floats = {v.name for v in typed if v.type.tensor_type.elem_type == TensorProto.FLOAT}
    floats |= {name for name, tensor in weights.items() if tensor.data_type == TensorProto.FLOAT}
    nodes: list[onnx.NodeProto] = []
    born_half: set[str] = set()
    cast: set[str] = set()

    def named(name: str, half: bool) -> str:
        """The tensor in the precision wanted, converting it on first need."""
        if name not in floats:
            return name
        wanted, other = (f"{name}.fp16", name) if half else (name, f"{name}.fp16")
        if (name in born_half) != half and name not in cast:
            cast.add(name)
            if name in weights:
                values = numpy_helper.to_array(weights[name]).clip(-65504, 65504)
                graph.initializer.append(numpy_helper.from_array(values.astype(np.float16), wanted))
            else:
                kind = TensorProto.FLOAT16 if half else TensorProto.FLOAT
                nodes.append(helper.make_node("Cast", [other], [wanted], f"{name}.cast", to=kind))
        return wanted

    for node in graph.node:
        follows = node.op_type in _BETWEEN and not born_half.isdisjoint(node.input)
        half = node.op_type in _HEAVY or follows
        node.input[:] = [named(name, half) for name in node.input]
        if half:
            born_half.update(floats.intersection(node.output))
            node.output[:] = [named(name, True) for name in node.output]
        nodes.append(node)
    for output in graph.output:
        named(output.name, False)

    used = {name for node in nodes for name in node.input}
    kept = [tensor for tensor in graph.initializer if tensor.name in used]
    converted = helper.make_graph(nodes, graph.name, graph.input, graph.output, kept)
    return helper.make_model(
        converted, opset_imports=model.opset_import, ir_version=model.ir_version
    )


def to_int8(
    model: onnx.ModelProto, calibration: Iterable[Mapping[str, Array]], symmetric: bool = False
) -> onnx.ModelProto:
    """Quantise the convolutional part statically, with the ranges that `calibration` produces.

    `symmetric` gives TensorRT's form. Otherwise it is the CPU's: unsigned activations, and weights
    of 7 bits, which cannot saturate on processors without VNNI.
    """
    samples = iter(calibration)

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> Mapping[str, Array] | None:
            return next(samples, None)

    with _round_trip(model) as (source, target):
        quantization.quantize_static(
            source,
            target,
            Reader(),
            quant_format=quantization.QuantFormat.QDQ,
            op_types_to_quantize=["Conv", "Add", "Relu", "MaxPool"],
            nodes_to_quantize=_convolutional_part(model.graph),
            per_channel=True,
            reduce_range=not symmetric,
            activation_type=quantization.QuantType["QInt8" if symmetric else "QUInt8"],
            weight_type=quantization.QuantType.QInt8,
            extra_options={"ActivationSymmetric": symmetric, "QuantizeBias": not symmetric},
        )
        return onnx.load(target)


def to_dynamic_int8(model: onnx.ModelProto, nodes: list[str] | None = None) -> onnx.ModelProto:
    """Quantise products with a weight matrix (those named, or all), for the CPU alone."""
    with _round_trip(model) as (source, target):
        quantization.quantize_dynamic(
            source, target, ["MatMul"], per_channel=True, reduce_range=True, nodes_to_quantize=nodes
        )
        return onnx.load(target)


def _convolutional_part(graph: onnx.GraphProto) -> list[str]:
    """The convolutions, and the nodes that lie between two of them."""
    after: set[str] = set()
    for node in graph.node:
        if node.op_type == "Conv" or (node.op_type != "Shape" and after.intersection(node.input)):
            after.update(node.output)
    before: set[str] = set()
    for node in reversed(graph.node):
        if node.op_type == "Conv" or before.intersection(node.output):
            before.update(node.input, node.output)
    between = after & before
    return [node.name for node in graph.node if node.output[0] in between]


@contextmanager
def _round_trip(model: onnx.ModelProto) -> Iterator[tuple[Path, Path]]:
    """The quantiser works from file to file, and logs advice that is not meant for our users."""
    logging.disable(logging.WARNING)
    try:
        with TemporaryDirectory() as folder:
            source = Path(folder, "source.onnx")
            onnx.save(model, source)
            yield source, Path(folder, "target.onnx")
    finally:
        logging.disable(logging.NOTSET)
