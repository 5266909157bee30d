"""A YOLO detector in ONNX, in any of its layouts, wrapped in our inputs and outputs."""

import ast
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from hoiedge.bundles.manifest import Resize
from hoiedge.detection.pose import KEYPOINTS
from hoiedge.errors import InputError, UsageError
from hoiedge_export.detectors.wrapped import Size, WrappedDetector
from hoiedge_export.foreign import Nodes, folded, lengths, read_model, try_out
from hoiedge_export.onnx_graphs import constants

Layout = Literal["legacy", "raw", "corners", "selected"]
"""`legacy` is [N, 5 + classes] and `raw` [4 + classes, N], both before suppression. `corners`
is `raw` with xyxy boxes. `selected` is [N, 6], after it. A pose model's keypoints come last."""

DEFAULT_SIZE = (640, 640)
_STRIDE = 32


def load_yolo(path: Path, size: Size | None = None, labels: Sequence[str] = ()) -> WrappedDetector:
    """`labels` replace the class names in the file's metadata; old files have none."""
    model = _read(path)
    notes = _metadata(model)
    names = tuple(labels) or _names(notes, path)
    if notes.get("task", "detect") not in ("detect", "pose") or "DETR" in notes.get("head", ""):
        raise InputError(
            f"{path} is a {notes.get('head', '')} model for the task {notes.get('task')}; "
            "bring a YOLO model for detect or pose"
        )
    size = _fix_size(model, notes, size, path)
    feed = {model.graph.input[0].name: np.zeros((1, 3, *size[::-1]), np.float32)}
    shape = try_out(model, feed, path)[model.graph.output[0].name].shape
    points, depth = notes.get("kpt_shape", (0, 0))
    layout = _layout(shape, notes, len(names), points * depth)
    if layout is None:
        raise InputError(
            f"{path} has an output of shape {list(shape)}, which is no YOLO layout for "
            f"{len(names)} classes: [1, 4 + classes, N], [1, N, 5 + classes] or [1, N, 6]"
        )
    pose = (points, depth) == (KEYPOINTS, 3)
    overlap = 1.0 if layout == "selected" else 0.45 if layout == "legacy" else 0.7
    if layout == "selected" and (cut := _before_suppression(folded(model))):
        (rows,) = try_out(cut[0], feed, path).values()
        if rows.shape[:-1] == (1, 4 + len(names) + points * depth):
            model, overlap = cut
            layout = "corners" if (rows[0, 2:4] >= rows[0, :2]).all() else "raw"
    wrapped = folded(_wrap(model, layout, size, len(names), pose))
    return WrappedDetector(wrapped, names, Resize("letterbox", size), 0.15, 0.4, overlap)


def _read(path: Path) -> onnx.ModelProto:
    model = read_model(path)
    takes = [
        (v.type.tensor_type.elem_type, [n or 1 for n in lengths(v)]) for v in model.graph.input
    ]
    if [(kind, shape[:-2]) for kind, shape in takes] != [(TensorProto.FLOAT, [1, 3])]:
        raise InputError(
            f"{path} must take one FP32 picture [1, 3, height, width]; export it again with a "
            "batch of 1"
        )
    return model


def _metadata(model: onnx.ModelProto) -> dict[str, Any]:
    notes: dict[str, Any] = {}
    for note in model.metadata_props:
        try:
            notes[note.key] = ast.literal_eval(note.value)
        except (ValueError, SyntaxError):
            notes[note.key] = note.value
    return notes


def _names(notes: dict[str, Any], path: Path) -> tuple[str, ...]:
    names = notes.get("names")
    if isinstance(names, dict):
        names = [names[key] for key in sorted(names, key=int)]
    if not isinstance(names, list):
        raise UsageError(
            f"{path} does not name its classes; list them with --detector-classes or, for a head "
            "detector, --head-classes"
        )
    return tuple(map(str, names))


def check_size(size: Size) -> None:
    if any(side % _STRIDE for side in size):
        raise UsageError(f"a YOLO detector's width and height must be multiples of {_STRIDE}")


def _fix_size(model: onnx.ModelProto, notes: dict[str, Any], size: Size | None, path: Path) -> Size:
    axes = model.graph.input[0].type.tensor_type.shape.dim
    own = axes[3].dim_value, axes[2].dim_value
    if all(own) and size not in (None, own):
        raise UsageError(f"{path} takes only {own[0]}x{own[1]}; export it again for another size")
    if not all(own):
        height, width = notes.get("imgsz", DEFAULT_SIZE)
        own = size or (width, height)
        check_size(own)
    for axis, length in zip(axes, (1, 3, *own[::-1]), strict=True):
        axis.dim_value = length
    return own


def _layout(
    shape: tuple[int, ...], notes: dict[str, Any], classes: int, extra: int
) -> Layout | None:
    """The metadata comes first, since a legacy model of one class also has six columns."""
    if len(shape) != 3:
        return None
    arguments = notes.get("args")
    if notes.get("end2end") or (isinstance(arguments, dict) and arguments.get("nms")):
        return "selected" if shape[2] == 6 + extra else None
    if "task" not in notes and shape[2] == 5 + classes:
        return "legacy"
    if shape[1] == 4 + classes + extra:
        return "raw"
    return "selected" if "task" in notes and shape[2] == 6 + extra else None


def _before_suppression(model: onnx.ModelProto) -> tuple[onnx.ModelProto, float] | None:
    """The graph up to where Ultralytics' NMS begins, and that NMS's IoU; None if it has none.

    TensorRT-RTX cannot build that part, and the runtime suppresses anyway.
    """
    graph = model.graph
    kinds = [node.op_type for node in graph.node]
    if not {"NonZero", "NonMaxSuppression"} <= set(kinds):
        return None
    makers = {name: node for node in graph.node for name in node.output}
    node: onnx.NodeProto | None = graph.node[kinds.index("NonZero")]
    while node and node.op_type != "Transpose":
        node = makers.get(node.input[0])
    overlap = constants(graph).get([*graph.node[kinds.index("NonMaxSuppression")].input, ""][3])
    if node is None or overlap is None:
        return None
    graph.value_info.append(helper.make_tensor_value_info(node.input[0], TensorProto.FLOAT, None))
    front = onnx.utils.Extractor(model).extract_model([graph.input[0].name], node.input[:1])
    return front, round(numpy_helper.to_array(overlap).item(), 6)


def _wrap(
    model: onnx.ModelProto, layout: Layout, size: Size, classes: int, pose: bool
) -> onnx.ModelProto:
    inner = onnx.compose.add_prefix_graph(model.graph, "yolo/")
    image = helper.make_tensor_value_info("image", TensorProto.UINT8, [1, *size[::-1], 3])
    graph = helper.make_graph([], "detector", [image], [], inner.initializer)
    add = Nodes(graph)
    planes = add("Transpose", add("Cast", "image", to=TensorProto.FLOAT), perm=[0, 3, 1, 2])
    add("Div", add("Gather", planes, [2, 1, 0], axis=1), 255.0, name=inner.input[0].name)
    graph.node.extend(inner.node)
    rows = add("Squeeze", inner.output[0].name, [0])
    if layout in ("raw", "corners"):
        rows = add("Transpose", rows, perm=[1, 0])

    def columns(first: int, count: int) -> str:
        return add("Slice", rows, [first], [first + count], [1])

    if layout == "selected":
        end, corners, score = 6, columns(0, 4), columns(4, 1)
        best = add("Cast", columns(5, 1), to=TensorProto.INT64)
    else:
        end = classes + (5 if layout == "legacy" else 4)
        if layout == "corners":
            corners = columns(0, 4)
        else:
            centre, half = columns(0, 2), add("Mul", columns(2, 2), 0.5)
            corners = add("Concat", add("Sub", centre, half), add("Add", centre, half), axis=1)
        scores = columns(end - classes, classes)
        best = add("ArgMax", scores, axis=1)
        score = add("GatherElements", scores, best, axis=1)
        if layout == "legacy":
            score = add("Mul", score, columns(4, 1))

    def output(name: str, kind: int, *axes: int) -> None:
        graph.output.append(helper.make_tensor_value_info(name, kind, [None, *axes]))

    width, height = map(float, size)
    output(add("Div", corners, [width, height] * 2, name="boxes"), TensorProto.FLOAT, 4)
    output(add("Squeeze", score, [1], name="scores"), TensorProto.FLOAT)
    output(add("Squeeze", best, [1], name="classes"), TensorProto.INT64)
    if pose:
        points = add("Reshape", columns(end, 3 * KEYPOINTS), [-1, KEYPOINTS, 3])
        scaled = add("Div", points, [width, height, 1.0], name="keypoints")
        output(scaled, TensorProto.FLOAT, KEYPOINTS, 3)
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)
