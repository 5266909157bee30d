"""Rewriting a finished DETR graph in ways that change none of its numbers."""

from collections.abc import Iterable, Sequence

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from hoiedge.change.feature_map import FEATURE_MAP
from hoiedge_export.onnx_graphs import constants, derived_from


def without_padding_mask(model: onnx.ModelProto) -> onnx.ModelProto:
    """A picture is never padded, so its mask is all ones, and attention is masked with zeros.

    Positions then come from `Range`: TensorRT miscompiles two `CumSum` nodes on one tensor.
    """
    graph, nodes, values = model.graph, [], constants(model.graph)
    weights = list(graph.initializer)
    makers = {node.output[0]: node for node in graph.node}

    def is_mask(name: str) -> bool:
        node = makers.get(name.removesuffix(".fp16"))
        return node is not None and node.name.endswith(("/encoder/Where_1", "/decoder/Where_1"))

    for node in graph.node:
        if node.op_type == "CumSum" and "/position_embedding" in node.name:
            axis = numpy_helper.to_array(values[node.input[1]]).item()
            counting, numbers = _counting(node, axis)
            nodes += counting
            weights += numbers
        elif node.op_type == "Add" and "_attn/" in node.name and is_mask(node.input[1]):
            nodes.append(helper.make_node("Identity", node.input[:1], node.output, node.name))
        else:
            nodes.append(node)
    return _rewritten(model, nodes, weights)


def _counting(cumsum: onnx.NodeProto, axis: int) -> tuple[list[onnx.NodeProto], list[TensorProto]]:
    """What gives 1, 2, 3 and so on along that axis of ones [1, rows, columns]."""
    ones, own = cumsum.input[0], f"{cumsum.name}.{{}}".format
    numbers = {"one": 1, "axis": axis, "along": [-1 if k == axis else 1 for k in range(3)]}
    nodes = [
        helper.make_node("Shape", [ones], [own("shape")]),
        helper.make_node("Gather", [own("shape"), own("axis")], [own("length")]),
        helper.make_node("Add", [own("length"), own("one")], [own("end")]),
        helper.make_node("Range", [own("one"), own("end"), own("one")], [own("range")]),
        helper.make_node("Cast", [own("range")], [own("float")], to=TensorProto.FLOAT),
        helper.make_node("Reshape", [own("float"), own("along")], [own("line")]),
        helper.make_node("Expand", [own("line"), own("shape")], cumsum.output),
    ]
    for node in nodes:
        node.name = f"{node.output[0]}.node"
    return nodes, [
        numpy_helper.from_array(np.array(v, np.int64), own(k)) for k, v in numbers.items()
    ]


def split_backbone(model: onnx.ModelProto) -> tuple[onnx.ModelProto, onnx.ModelProto]:
    """The graph from `image` to `feature_map` [rows, columns, channels], and that from there on.

    The cut is where the last convolution's output is flattened into tokens. The graph may be in
    any precision, and without its weights.
    """
    graph = model.graph
    last = [node for node in graph.node if node.op_type == "Conv"][-1]
    after = derived_from(graph, last.output)
    cut = next(n.input[0] for n in graph.node if n.op_type == "Reshape" and n.input[0] in after)
    kind = TensorProto.FLOAT16 if cut.endswith(".fp16") else TensorProto.FLOAT
    channels = _channels(graph, last)
    value = helper.make_tensor_value_info(
        FEATURE_MAP, TensorProto.FLOAT, ("rows", "columns", channels)
    )
    batch = numpy_helper.from_array(np.zeros(1, np.int64), "split.batch")
    weights = [*graph.initializer, batch]
    leaving = [
        helper.make_node("Cast", [cut], ["split.float"], to=TensorProto.FLOAT),
        helper.make_node("Transpose", ["split.float"], ["split.last"], perm=(0, 2, 3, 1)),
        helper.make_node("Squeeze", ["split.last", batch.name], [FEATURE_MAP]),
    ]
    entering = [
        helper.make_node("Unsqueeze", [FEATURE_MAP, batch.name], ["split.last"]),
        helper.make_node("Transpose", ["split.last"], ["split.float"], perm=(0, 3, 1, 2)),
        helper.make_node("Cast", ["split.float"], [cut], to=kind),
    ]
    front = _needed([*graph.node, *leaving], [FEATURE_MAP])
    inside = derived_from(graph, ["image"]) & {name for node in front for name in node.output}
    rest = [node for node in graph.node if inside.isdisjoint(node.output)]
    # DETR reads the picture's shape only to make a mask of ones, which it scales to the map's.
    rest = [
        helper.make_node("Shape", [cut], node.output, node.name)
        if node.op_type == "Shape" and node.input[0] in inside
        else node
        for node in rest
    ]
    back = _needed([*entering, *rest], [output.name for output in graph.output])
    return (
        _model(model, front, graph.input, [value], weights),
        _model(model, back, [value], graph.output, weights),
    )


def with_planar_normalisation(model: onnx.ModelProto) -> onnx.ModelProto:
    """Normalise each colour alone: before INT8, ONNX Runtime broadcasts over three slowly."""
    graph, values = model.graph, constants(model.graph)
    pixels = derived_from(graph, ["image"])
    concat, scale, shift = (
        next(node for node in graph.node if node.op_type == kind and node.output[0] in pixels)
        for kind in ("Concat", "Mul", "Sub")
    )
    weights, nodes, colours = list(graph.initializer), [], []
    gains, shifts = (numpy_helper.to_array(values[n.input[1]]).ravel() for n in (scale, shift))
    for k, colour in enumerate(concat.input):
        steps = {"Squeeze": [1], "Mul": gains[k], "Sub": shifts[k], "Unsqueeze": [1]}
        for step, operand in steps.items():
            name = f"colour.{k}.{step}"
            weights.append(numpy_helper.from_array(np.array(operand), f"{name}.operand"))
            nodes.append(helper.make_node(step, [colour, weights[-1].name], [name], f"{name}.node"))
            colour = name
        colours.append(colour)
    nodes.append(helper.make_node("Concat", colours, shift.output, "colours", axis=1))
    rewritten = [new for node in graph.node for new in (nodes if node == shift else [node])]
    return _rewritten(model, rewritten, weights)


def _channels(graph: onnx.GraphProto, conv: onnx.NodeProto) -> int:
    kernel = conv.input[1]
    stored = next((node.input[0] for node in graph.node if kernel in node.output), kernel)
    return int(next(tensor.dims[0] for tensor in graph.initializer if tensor.name == stored))


def _needed(nodes: Sequence[onnx.NodeProto], outputs: Iterable[str]) -> list[onnx.NodeProto]:
    wanted, kept = set(outputs), []
    for node in reversed(nodes):
        if not wanted.isdisjoint(node.output):
            wanted.update(node.input)
            kept.append(node)
    return kept[::-1]


def _rewritten(
    model: onnx.ModelProto, nodes: Sequence[onnx.NodeProto], weights: Iterable[TensorProto]
) -> onnx.ModelProto:
    needed = _needed(nodes, [output.name for output in model.graph.output])
    return _model(model, needed, model.graph.input, model.graph.output, weights)


def _model(
    like: onnx.ModelProto,
    nodes: list[onnx.NodeProto],
    inputs: Iterable[onnx.ValueInfoProto],
    outputs: Iterable[onnx.ValueInfoProto],
    weights: Iterable[TensorProto],
) -> onnx.ModelProto:
    used = {name for node in nodes for name in node.input}
    kept = [tensor for tensor in weights if tensor.name in used]
    graph = helper.make_graph(nodes, like.graph.name, list(inputs), list(outputs), kept)
    return helper.make_model(
        graph,
        opset_imports=like.opset_import,
        ir_version=like.ir_version,
        doc_string=like.doc_string,
    )
