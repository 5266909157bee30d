"""Whether a graph keeps to what TensorRT 10.3, the oldest that we support, can build.

The rules are those of the operator table of TensorRT's ONNX parser. Operators that no detector or
transformer needs are left out, so passing is the stronger statement.
"""

from collections.abc import Iterator

import onnx
from onnx import TensorProto, helper, numpy_helper

from hoiedge_export.onnx_graphs import MOVES, constants, derived_from, element_types

_FLOATS = {TensorProto.FLOAT, TensorProto.FLOAT16}
_NUMBERS = _FLOATS | {TensorProto.INT32, TensorProto.INT64}
_VALUES = _NUMBERS | {TensorProto.BOOL}
# The types that each operator takes as its first input.
_OPERATORS = {
    operator: types
    for types, operators in (
        (_FLOATS, "ArgMax ArgMin Atan AveragePool BatchNormalization Ceil Clip Conv ConvTranspose"),
        (_FLOATS, "Cos CumSum Einsum Elu Erf Exp Floor Gelu Gemm GlobalAveragePool GlobalMaxPool"),
        (_FLOATS, "GridSample HardSigmoid HardSwish InstanceNormalization IsInf IsNaN LeakyRelu"),
        (_FLOATS, "LayerNormalization Log LogSoftmax MatMul MaxPool NonMaxSuppression PRelu"),
        (_FLOATS, "QuantizeLinear Reciprocal Relu Resize Round Sigmoid Sin Softmax Softplus"),
        (_FLOATS, "Sqrt Tanh TopK"),
        (_NUMBERS, "Abs Add Div Equal Greater GreaterOrEqual Less LessOrEqual Max Min Mod Mul Neg"),
        (_NUMBERS, "Pad Pow Range ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum"),
        (_NUMBERS, "ScatterElements ScatterND Sign Sub Sum"),
        (_VALUES, " ".join(MOVES) + " Constant ConstantOfShape GatherND NonZero Shape Size Trilu"),
        (_VALUES | {TensorProto.UINT8}, "Cast"),
        ({TensorProto.BOOL}, "And Not Or Where Xor"),
        ({TensorProto.INT8}, "DequantizeLinear"),
    )
    for operator in operators.split()
}
# The inputs that decide the shape of an operator's output.
_SHAPING = {
    **dict.fromkeys(("Reshape", "Expand", "Tile", "TopK", "Pad", "Split"), slice(1, 2)),
    **dict.fromkeys(("Slice", "Resize"), slice(1, None)),
    **dict.fromkeys(("Range", "ConstantOfShape"), slice(None)),
}
_SETTINGS = {
    ("Resize", "mode"): (b"nearest", b"linear"),
    ("Resize", "antialias"): (0,),
    ("Resize", "coordinate_transformation_mode"): (
        b"half_pixel",
        b"pytorch_half_pixel",
        b"asymmetric",
        b"align_corners",
    ),
    ("ScatterND", "reduction"): (b"none",),
    ("ScatterElements", "reduction"): (b"none",),
    ("TopK", "sorted"): (1,),
    ("MaxPool", "dilations"): ([1, 1],),
}
_TOP_K_LIMIT = 3840


def tensorrt_faults(model: onnx.ModelProto) -> list[str]:
    """What TensorRT would refuse, each kind of fault once; empty if nothing."""
    return list(dict.fromkeys(_faults(model)))


def _faults(model: onnx.ModelProto) -> Iterator[str]:
    opset = next(o.version for o in model.opset_import if not o.domain)
    if not 17 <= opset <= 20 or model.ir_version > 10:
        yield f"opset {opset} with IR version {model.ir_version}"
    graph, types = model.graph, element_types(model)
    fixed = constants(graph)
    varying = derived_from(graph, (value.name for value in graph.input))
    outputs = {value.name for value in graph.output}
    for node in graph.node:
        kind = node.op_type
        if node.domain or kind not in _OPERATORS:
            yield f"the operator {kind}"
            continue
        if node.input and (first := types.get(node.input[0], 0)) not in _OPERATORS[kind]:
            yield f"{kind} on {TensorProto.DataType.Name(first)}"
        for name in node.output:
            if types.get(name) == TensorProto.DOUBLE:
                yield f"{kind} to DOUBLE"
            if types.get(name) == TensorProto.UINT8 and name not in outputs:
                yield "UINT8 inside the graph"
        for attribute in node.attribute:
            allowed = _SETTINGS.get((kind, attribute.name))
            if allowed and helper.get_attribute_value(attribute) not in allowed:
                yield f"{kind} with that {attribute.name}"
        if not varying.isdisjoint(node.input[_SHAPING.get(kind, slice(0))]):
            yield f"{kind} to a shape that depends on an input's values"
        yield from _operand_faults(node, types, fixed)


def _operand_faults(
    node: onnx.NodeProto, types: dict[str, int], fixed: dict[str, TensorProto]
) -> Iterator[str]:
    kind = node.op_type
    if kind in ("QuantizeLinear", "DequantizeLinear"):
        scale, zero = (fixed.get(name) for name in [*node.input, ""][1:3])
        if scale is None or not (numpy_helper.to_array(scale) > 0).all():
            yield f"{kind} without a positive constant scale"
        if zero is None or zero.data_type != TensorProto.INT8 or numpy_helper.to_array(zero).any():
            yield f"{kind} without a zero point of 0 in INT8"
    elif kind == "TopK":
        count = fixed.get(node.input[1])
        if count is not None and numpy_helper.to_array(count).item() >= _TOP_K_LIMIT:
            yield f"TopK of {_TOP_K_LIMIT} or more"
    elif kind.startswith(("CumSum", "Reduce")) and set(node.input[1:]) - {"", *fixed}:
        yield f"{kind} along axes that are not constant"
    # In a strongly typed network nothing is converted for us.
    operands = node.input[:1] if kind in ("Resize", "Pow") else node.input
    if {types.get(name) for name in operands} >= _FLOATS:
        yield f"{kind} on a mix of FP16 and FP32"
