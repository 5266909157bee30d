"""A user's detector once it has our inputs and outputs, and before it goes into a bundle."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx

from hoiedge.backends.onnx_runtime import import_onnxruntime
from hoiedge.bundles.manifest import Resize
from hoiedge.detection.detector import MIN_SIDE

OUTPUTS = ("boxes", "scores", "classes")
Size = tuple[int, int]
"""Width and height."""


@dataclass(frozen=True)
class Candidate:
    model: onnx.ModelProto
    """In FP32."""
    labels: tuple[str, ...]
    resize: Resize
    low: float
    high: float
    overlap: float


def dimensions(resize: Resize) -> dict[str, tuple[int, int, int]]:
    """The sizes that the graph's input may take. Only `fit` leaves them to the frame."""
    if resize.mode != "fit":
        return {}
    long, short = resize.size
    return {"height": (MIN_SIDE, short, long), "width": (MIN_SIDE, long, long)}


def folded(model: onnx.ModelProto) -> onnx.ModelProto:
    """With its constants worked out: at a fixed size, that is all the arithmetic on shapes."""
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.log_severity_level = 4
    with TemporaryDirectory() as folder:
        options.optimized_model_filepath = str(Path(folder, "folded.onnx"))
        onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
        result = onnx.load(options.optimized_model_filepath)
    used = {node.domain for node in result.graph.node}
    opsets = [opset for opset in result.opset_import if opset.domain in used]
    # The quantiser chooses nodes by name, and other people's graphs need not have any.
    for number, node in enumerate(result.graph.node):
        node.name = f"{node.op_type}_{number}"
    return onnx.helper.make_model(result.graph, opset_imports=opsets, ir_version=model.ir_version)
