"""A graph's inputs and outputs, and the sizes that its manifest allows them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from hoiedge.bundles.manifest import Graph
from hoiedge.errors import BundleError, UsageError

Shape = tuple[int, ...]
Axes = tuple[int | str, ...]
"""Each axis's length, or its name if it is dynamic."""
LEAST, USUAL, GREATEST = range(3)


@dataclass(frozen=True)
class Signature:
    name: str
    graph: Graph
    inputs: dict[str, Axes]
    outputs: dict[str, Axes]
    types: dict[str, np.dtype[Any]]
    ranked: bool
    """Whether the graph picks rows by score, so that rounding may reorder or swap them."""

    @classmethod
    def of(cls, name: str, model: onnx.ModelProto, graph: Graph) -> "Signature":
        inputs, outputs = _axes(model.graph.input), _axes(model.graph.output)
        for tensor, axes in inputs.items():
            for axis in axes:
                if isinstance(axis, str) and axis not in graph.dimensions:
                    raise BundleError(
                        f"the manifest gives no sizes for the axis {axis!r} of {tensor} in {name}; "
                        "export the bundle again"
                    )
        types = {
            value.name: onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
            for value in (*model.graph.input, *model.graph.output)
        }
        ranked = any(node.op_type in ("TopK", "NonMaxSuppression") for node in model.graph.node)
        return cls(name, graph, inputs, outputs, types, ranked)

    def shape(self, tensor: str, extent: int) -> Shape:
        """An input's LEAST, USUAL or GREATEST shape."""
        sizes = self.graph.dimensions
        return tuple(sizes[a][extent] if isinstance(a, str) else a for a in self.inputs[tensor])

    def batch_axis(self, tensor: str) -> int | None:
        axes = self.inputs[tensor] if tensor in self.inputs else self.outputs[tensor]
        batch = self.graph.batch
        return axes.index(batch) if batch and batch in axes else None

    def batches(self, shapes: Mapping[str, Shape]) -> int:
        """How many runs inputs of these shapes need. Shapes that no split can fit are refused."""
        lengths: dict[str, int] = {}
        for tensor, axes in self.inputs.items():
            shape = shapes[tensor]
            if len(shape) != len(axes) or any(
                length != (lengths.setdefault(axis, length) if isinstance(axis, str) else axis)
                for axis, length in zip(axes, shape, strict=True)
            ):
                raise BundleError(f"{self.name} takes {tensor} as {list(axes)}, not {list(shape)}")
        count = 1
        for axis, length in lengths.items():
            least, _, greatest = self.graph.dimensions[axis]
            runs = max(-(-length // greatest), 1) if axis == self.graph.batch else 1
            if not least * runs <= length <= greatest * runs:
                raise UsageError(
                    f"on TensorRT, {self.name} takes {axis} from {least} to {greatest}, not "
                    f"{length}; change its `dimensions` in the manifest, or use the device 'cuda'"
                )
            count = max(count, runs)
        return count


def _axes(values: Iterable[onnx.ValueInfoProto]) -> dict[str, Axes]:
    return {
        value.name: tuple(
            axis.dim_value if axis.HasField("dim_value") else axis.dim_param
            for axis in value.type.tensor_type.shape.dim
        )
        for value in values
    }
