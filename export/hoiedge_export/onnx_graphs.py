"""Questions about an ONNX graph that several passes ask."""

from collections.abc import Callable, Iterable

import onnx

OPSET = 17
MOVES = frozenset(
    {
        *("Identity", "Reshape", "Transpose", "Flatten", "Squeeze", "Unsqueeze", "Expand"),
        *("Concat", "Split", "Slice", "Gather", "GatherElements", "Tile"),
    }
)
"""Operators that rearrange values without changing them."""


def element_types(model: onnx.ModelProto) -> dict[str, int]:
    """Each tensor's `TensorProto` type, as far as it can be inferred."""
    graph = onnx.shape_inference.infer_shapes(model).graph
    typed = (*graph.input, *graph.value_info, *graph.output)
    types = {value.name: value.type.tensor_type.elem_type for value in typed}
    return types | {tensor.name: tensor.data_type for tensor in graph.initializer}


def constants(graph: onnx.GraphProto) -> dict[str, onnx.TensorProto]:
    """The initializers, and the values of the Constant nodes."""
    found = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            found[node.output[0]] = node.attribute[0].t
    return found


def derived_from(graph: onnx.GraphProto, sources: Iterable[str]) -> set[str]:
    """The sources, and the tensors that depend on their values, not merely on their shapes."""
    found = set(sources)
    for node in graph.node:
        if node.op_type not in ("Shape", "Size") and not found.isdisjoint(node.input):
            found.update(node.output)
    return found


def between(graph: onnx.GraphProto, chosen: Callable[[onnx.NodeProto], bool]) -> set[str]:
    """The outputs of the chosen nodes, and of the nodes on a path from one of them to another."""
    ends = {name for node in graph.node if chosen(node) for name in node.output}
    before = set(ends)
    for node in reversed(graph.node):
        if node.op_type != "Shape" and not before.isdisjoint(node.output):
            before.update(node.input)
    return derived_from(graph, ends) & before
