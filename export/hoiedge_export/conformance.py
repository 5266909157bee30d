"""What a graph must avoid for TensorRT, beyond what a current builder would refuse.

Those are the limits of 10.3, the oldest that we support, and of our own back end, and what some
releases build without complaint and then compute wrongly.
"""

from collections.abc import Iterator

import onnx
from onnx import TensorProto, helper

from hoiedge_export.onnx_graphs import derived_from, element_types

_ONLY_FLOATS = ("Clip", "CumSum", "TopK")
# The inputs that decide the shape of an operator's output.
_SHAPING = {
    **dict.fromkeys(("Reshape", "Expand", "Tile", "TopK", "Pad", "Split"), slice(1, 2)),
    **dict.fromkeys(("Slice", "Resize"), slice(1, None)),
    **dict.fromkeys(("Range", "ConstantOfShape"), slice(None)),
}
_RESIZING = {"mode": (b"nearest", b"linear"), "antialias": (0,)}


def tensorrt_faults(model: onnx.ModelProto) -> list[str]:
    """Each kind of fault once; empty if there is none."""
    return list(dict.fromkeys(_faults(model)))


def _faults(model: onnx.ModelProto) -> Iterator[str]:
    opset = next(o.version for o in model.opset_import if not o.domain)
    if not 17 <= opset <= 20 or model.ir_version > 10:
        yield f"opset {opset} with IR version {model.ir_version}"
    graph, types = model.graph, element_types(model)
    varying = derived_from(graph, (value.name for value in graph.input))
    summed = [node.input[0] for node in graph.node if node.op_type == "CumSum"]
    if len(set(summed)) < len(summed):  # NVIDIA/TensorRT#4551
        yield "two CumSum nodes on one tensor"
    sampled = {types.get(node.input[0]) for node in graph.node if node.op_type == "GridSample"}
    if TensorProto.FLOAT in sampled and TensorProto.FLOAT16 in types.values():
        yield "GridSample in FP32 amid FP16"  # pytorch/TensorRT#4074
    for node in graph.node:
        kind = node.op_type
        if node.domain:
            yield f"the operator {kind}"
        if kind in _ONLY_FLOATS and types.get(node.input[0]) in (
            TensorProto.INT32,
            TensorProto.INT64,
        ):
            yield f"{kind} on integers"
        if TensorProto.DOUBLE in map(types.get, node.output):
            yield f"{kind} to DOUBLE"
        for attribute in node.attribute if kind == "Resize" else ():
            allowed = _RESIZING.get(attribute.name)
            if allowed and helper.get_attribute_value(attribute) not in allowed:
                yield f"Resize with that {attribute.name}"
        if not varying.isdisjoint(node.input[_SHAPING.get(kind, slice(0))]):
            yield f"{kind} to a shape that depends on an input's values"
