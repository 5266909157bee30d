"""An FP32 graph in FP16 or INT8. Inputs and outputs keep their types."""

import logging
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization

from hoiedge.core.arrays import Array
from hoiedge_export.onnx_graphs import MOVES, between, element_types

_HEAVY = {"Conv", "ConvTranspose", "Gemm", "MatMul"}
# These stay in FP16 between heavy operators. The rest (norms of vectors, and all that follows the
# last heavy operator, such as box arithmetic) would overflow or lose digits that matter.
_BETWEEN = MOVES | {
    *("Add", "Sub", "Mul", "Relu", "LeakyRelu", "Sigmoid", "HardSigmoid", "HardSwish", "Erf"),
    *("Tanh", "Softmax", "LayerNormalization", "BatchNormalization", "Resize"),
    *("MaxPool", "AveragePool", "GlobalAveragePool"),
}


def to_fp16(model: onnx.ModelProto) -> onnx.ModelProto:
    """Run the matrix products and convolutions, and the layers between them, in FP16.

    Those that are already quantised are left alone.
    """
    graph = onnx.GraphProto()
    graph.CopyFrom(model.graph)
    weights = {tensor.name: tensor for tensor in graph.initializer}
    floats = {name for name, kind in element_types(model).items() if kind == TensorProto.FLOAT}
    quantised = {node.output[0] for node in graph.node if node.op_type == "DequantizeLinear"}
    inner = between(graph, lambda node: node.op_type in _HEAVY)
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
        if node.op_type in _HEAVY:
            half = quantised.isdisjoint(node.input)
        elif node.op_type == "GridSample":  # which TensorRT miscompiles in FP32 amid FP16
            half = True
        else:
            fits = node.op_type in _BETWEEN and not inner.isdisjoint(node.output)
            half = (fits or node.op_type == "Shape") and not born_half.isdisjoint(node.input)
        # Resize takes its scales in FP32 whatever it resizes.
        data = 1 if node.op_type == "Resize" else len(node.input)
        node.input[:] = [named(name, half and k < data) for k, name in enumerate(node.input)]
        if half:
            born_half.update(floats.intersection(node.output))
            node.output[:] = [named(name, True) for name in node.output]
        nodes.append(node)
    for output in graph.output:
        named(output.name, False)

    return _rebuilt(model, nodes, graph.initializer)


def with_fp16_rounding(model: onnx.ModelProto) -> onnx.ModelProto:
    """The graph as a GPU runs it, for measuring on a CPU: each FP16 tensor is really rounded.

    ONNX Runtime on a CPU keeps FP32 between FP16 operators, which would hide an overflow.
    """
    result = onnx.ModelProto()
    result.CopyFrom(model)
    types, nodes = element_types(model), []
    for tensor in result.graph.initializer:
        if tensor.data_type == TensorProto.FLOAT16:
            widened = numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(widened, tensor.name))
    for node in result.graph.node:
        nodes.append(node)
        for k, name in enumerate(node.output):
            if types.get(name) != TensorProto.FLOAT16:
                continue
            if node.op_type == "Cast":
                node.attribute[0].i = TensorProto.FLOAT
            node.output[k] = exact = f"{name}.exact"
            nodes += [
                helper.make_node("Cast", [exact], [f"{name}.half"], to=TensorProto.FLOAT16),
                helper.make_node("Cast", [f"{name}.half"], [name], to=TensorProto.FLOAT),
            ]
    return _rebuilt(model, nodes, result.graph.initializer)


def to_int8(
    model: onnx.ModelProto,
    calibration: Iterable[Mapping[str, Array]],
    symmetric: bool = False,
    keep: Collection[str] = (),
) -> onnx.ModelProto:
    """Quantise the convolutional part statically, with the ranges that `calibration` produces.

    `symmetric` gives TensorRT's form: only what enters a convolution is quantised, so that what
    follows can be fused into it, and the rest of the graph is in FP16. Otherwise it is the CPU's:
    unsigned activations, and weights of 7 bits, which cannot saturate on processors without VNNI.
    The nodes named in `keep` stay in floating point.
    """
    samples = iter(calibration)

    class SampleReader(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> Mapping[str, Array] | None:
            return next(samples, None)

    kinds = ["Conv"] if symmetric else ["Conv", "Add", "Relu", "MaxPool"]
    part = between(model.graph, lambda node: node.op_type == "Conv")
    chosen = [n.name for n in model.graph.node if n.output[0] in part and n.name not in keep]
    with _round_trip(model) as (source, target):
        quantization.quantize_static(
            source,
            target,
            SampleReader(),
            quant_format=quantization.QuantFormat.QDQ,
            op_types_to_quantize=kinds,
            nodes_to_quantize=chosen,
            per_channel=True,
            reduce_range=not symmetric,
            activation_type=quantization.QuantType["QInt8" if symmetric else "QUInt8"],
            weight_type=quantization.QuantType.QInt8,
            extra_options={
                "ActivationSymmetric": symmetric,
                "QuantizeBias": not symmetric,
                "OpTypesToExcludeOutputQuantization": kinds if symmetric else [],
            },
        )
        quantised = onnx.load(target)
    return to_fp16(quantised) if symmetric else quantised


def to_dynamic_int8(model: onnx.ModelProto, nodes: list[str] | None = None) -> onnx.ModelProto:
    """Quantise products with a weight matrix (those named, or all), for the CPU alone."""
    with _round_trip(model) as (source, target):
        quantization.quantize_dynamic(
            source, target, ["MatMul"], per_channel=True, reduce_range=True, nodes_to_quantize=nodes
        )
        return onnx.load(target)


def _rebuilt(
    model: onnx.ModelProto, nodes: list[onnx.NodeProto], weights: Iterable[TensorProto]
) -> onnx.ModelProto:
    used = {name for node in nodes for name in node.input}
    kept = [tensor for tensor in weights if tensor.name in used]
    graph = helper.make_graph(nodes, model.graph.name, model.graph.input, model.graph.output, kept)
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)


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
