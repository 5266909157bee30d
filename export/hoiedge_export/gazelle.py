"""A Gaze-LLE file (Ryan et al. 2025, in PINTO0309's ONNX form) as a bundle's gaze graph."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper

from hoiedge.bundles.manifest import Graph
from hoiedge.bundles.writer import BundleWriter
from hoiedge.errors import InputError
from hoiedge.results import HEATMAP_SIZE
from hoiedge_export.foreign import Nodes, folded, lengths, read_model, try_out, write_variants

_IMAGE, _HEADS = "image_bgr", "bboxes_x1y1x2y2"
_EXPECTED = (
    f"a Gaze-LLE file takes {_IMAGE} [1, 3, H, W] of a fixed size and {_HEADS} [1, N, 4] for any "
    "N, and returns heatmap [N, h, w] and perhaps inout [N]"
)
_DIMENSIONS = {"height": (16, 720, 4096), "width": (16, 1280, 4096), "people": (1, 2, 16)}
_TRIAL_HEADS = np.array([[[0.1, 0.1, 0.3, 0.3], [0.5, 0.2, 0.6, 0.4]]], np.float32)


def load_gazelle(path: Path) -> onnx.ModelProto:
    """Takes `frame`, `size` and `heads`; returns `heatmaps` and, if the file has it, `in_frame`."""
    model = read_model(path)
    takes = {value.name: lengths(value) for value in model.graph.input}
    image, heads = takes.get(_IMAGE, []), takes.get(_HEADS, [])
    if (
        len(takes) != 2
        or (len(image), len(heads)) != (4, 3)
        or (image[0] > 1 or image[1] != 3 or 0 in image[2:])
        or (heads[0] > 1 or heads[1:] != [0, 4])
    ):
        found = ", ".join(f"{name} {[n or '?' for n in axes]}" for name, axes in takes.items())
        raise InputError(f"{path} takes {found}; {_EXPECTED}")
    trial = {_IMAGE: np.zeros((1, *image[1:]), np.float32), _HEADS: _TRIAL_HEADS}
    gives = {name: values.shape for name, values in try_out(model, trial, path).items()}
    heatmap = gives.get("heatmap", ())
    if len(heatmap) != 3 or heatmap[0] != 2 or gives.get("inout", (2,)) != (2,):
        found = ", ".join(f"{name} {list(shape)}" for name, shape in gives.items())
        raise InputError(f"for two heads, {path} returns {found}; {_EXPECTED}")
    return folded(_wrap(model, image[2:], "inout" in gives))


def write_gazelle(model: onnx.ModelProto, writer: BundleWriter, role: str) -> Graph:
    return Graph(tuple(write_variants(writer, role, model)), _DIMENSIONS, "people")


def _wrap(model: onnx.ModelProto, sides: list[int], in_frame: bool) -> onnx.ModelProto:
    tensor, real = helper.make_tensor_value_info, TensorProto.FLOAT
    inputs = [
        tensor("frame", TensorProto.UINT8, ["height", "width", 3]),
        tensor("size", real, [2]),
        tensor("heads", real, ["people", 4]),
    ]
    outputs = [tensor("heatmaps", real, ["people", HEATMAP_SIZE, HEATMAP_SIZE])]
    inner = onnx.compose.add_prefix_graph(model.graph, "gazelle/")
    graph = helper.make_graph([], "gaze", inputs, outputs, inner.initializer)
    add = Nodes(graph)

    def resized(planes: str, *shape: int | str, name: str = "") -> str:
        parts = [[length] if isinstance(length, int) else length for length in shape]
        return add(
            "Resize", planes, "", "", add("Concat", *parts, axis=0), mode="linear", name=name
        )

    planes = add("Transpose", add("Cast", "frame", to=real), perm=[2, 0, 1])
    resized(add("Unsqueeze", planes, [0]), 1, 3, *sides, name=f"gazelle/{_IMAGE}")
    fractions = add("Clip", add("Div", "heads", add("Concat", "size", "size", axis=0)), 0.0, 1.0)
    add("Unsqueeze", fractions, [0], name=f"gazelle/{_HEADS}")
    graph.node.extend(inner.node)
    people = add("Shape", "heads", end=1)
    maps = resized(add("Unsqueeze", "gazelle/heatmap", [1]), people, 1, HEATMAP_SIZE, HEATMAP_SIZE)
    add("Squeeze", maps, [1], name="heatmaps")
    if in_frame:
        graph.output.append(
            tensor(add("Identity", "gazelle/inout", name="in_frame"), real, ["people"])
        )
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)
