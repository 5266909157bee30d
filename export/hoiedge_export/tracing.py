"""From a PyTorch module to an ONNX graph in the form that every back end takes."""

import io
import warnings
from collections.abc import Mapping, Sequence

import onnx
import torch
from onnx import TensorProto, helper

from hoiedge_export.onnx_graphs import MOVES, OPSET

Axes = Sequence[str | None]
"""A name for each leading axis of a tensor that is dynamic, and None for each that is not."""


def trace(
    module: torch.nn.Module,
    inputs: Mapping[str, tuple[torch.Tensor, Axes]],
    outputs: Mapping[str, Axes],
    fold_constants: bool = True,
) -> onnx.ModelProto:
    """Export `module(*inputs)`, given each input's name, an example of it and its dynamic axes."""
    axes = {**{name: spec[1] for name, spec in inputs.items()}, **outputs}
    buffer = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        # The TorchScript exporter writes opset 17 directly, which TensorRT 10.3 reads in full.
        torch.onnx.export(
            module.eval(),
            tuple(example for example, _ in inputs.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes={
                name: {k: axis for k, axis in enumerate(names) if axis}
                for name, names in axes.items()
            },
            opset_version=OPSET,
            do_constant_folding=fold_constants,
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    _widen_bytes_first(model.graph)
    return model


def _widen_bytes_first(graph: onnx.GraphProto) -> None:
    """TensorRT can do nothing with bytes but cast them, not even index them or take their shape."""
    for value in graph.input:
        if value.type.tensor_type.elem_type != TensorProto.UINT8:
            continue
        moved = {value.name}
        for node in graph.node:
            if node.op_type in MOVES and moved.issuperset(node.input[: _data_inputs(node)]):
                moved.update(node.output)
        readers = [node for node in graph.node if not moved.isdisjoint(node.input)]
        last = {node.op_type for node in readers if moved.isdisjoint(node.output)}
        only_cast = all(node.op_type == "Cast" for node in readers)
        leaves = any(output.name in moved for output in graph.output)
        if only_cast or leaves or not last <= {"Cast", "Shape"}:
            continue
        wide = f"{value.name}.float"
        for node in readers:
            node.input[:] = [wide if name == value.name else name for name in node.input]
        graph.node.insert(
            0, helper.make_node("Cast", [value.name], [wide], wide, to=TensorProto.FLOAT)
        )


def _data_inputs(node: onnx.NodeProto) -> int:
    return len(node.input) if node.op_type == "Concat" else 1
