"""Other people's ONNX files: reading them, wrapping them in our tensors, and storing them."""

import logging
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper, version_converter

from hoiedge.backends.onnx_runtime import CpuEngine, import_onnxruntime
from hoiedge.bundles.manifest import Device, Variant
from hoiedge.bundles.writer import BundleWriter
from hoiedge.core.arrays import Array
from hoiedge.core.files import sha256
from hoiedge.errors import InputError
from hoiedge_export.conformance import tensorrt_faults
from hoiedge_export.onnx_graphs import OPSET
from hoiedge_export.precision import to_fp16

log = logging.getLogger("hoiedge.export")


def describe(path: Path) -> str:
    """A file by its name and hash, for a manifest; a folder's place is nobody else's business."""
    if path.is_file():
        return f"{path.name}, sha256 {sha256(path)}"
    return path.resolve().name if path.is_dir() else str(path)


def read_model(path: Path) -> onnx.ModelProto:
    """An FP32 graph, brought up to our opset, whose inputs are only those that must be fed."""
    try:
        model = onnx.load(path, "protobuf")
        weights = {tensor.name: tensor.data_type for tensor in model.graph.initializer}
        # Before the checker, which has only the order of its nodes to say of such a file.
        if {TensorProto.FLOAT16, TensorProto.INT8, TensorProto.UINT8} & set(weights.values()):
            raise ValueError(
                "it is not in FP32; export it again without half=True or any quantisation, and "
                "hoiedge makes the other precisions"
            )
        onnx.checker.check_model(model)
        if next(o.version for o in model.opset_import if not o.domain) < OPSET:
            notes = {note.key: note.value for note in model.metadata_props}
            model = version_converter.convert_version(model, OPSET)
            helper.set_model_props(model, notes)
    except Exception as error:  # of the file system, protobuf, the checker or the converter
        raise InputError(f"cannot read {path} as ONNX: {error}") from error
    inputs = [value for value in model.graph.input if value.name not in weights]
    del model.graph.input[:]
    model.graph.input.extend(inputs)
    model.ir_version = min(max(model.ir_version, 8), 10)
    return model


def lengths(value: onnx.ValueInfoProto) -> list[int]:
    """Of a tensor's axes; 0 for a dynamic one."""
    return [max(axis.dim_value, 0) for axis in value.type.tensor_type.shape.dim]


def try_out(model: onnx.ModelProto, inputs: Mapping[str, Array], path: Path) -> dict[str, Array]:
    """Run it once: the shapes that a file declares for its outputs are often missing or wrong."""
    try:
        return CpuEngine(model.SerializeToString()).run(inputs)
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise InputError(f"{path} does not run: {error}") from error


class Nodes:
    """Appends nodes to a graph, using only operators that are alike in every opset from 17."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph = graph

    def __call__(self, kind: str, *operands: Any, name: str = "", **attributes: Any) -> str:
        """Operands that are not tensors' names become constants."""
        name = name or f"hoiedge/{len(self._graph.node)}"
        inputs = []
        for k, operand in enumerate(operands):
            if not isinstance(operand, str):
                values = np.asarray(operand)
                values = values.astype(np.float32 if values.dtype.kind == "f" else np.int64)
                operand = f"{name}/{k}"
                self._graph.initializer.append(numpy_helper.from_array(values, operand))
            inputs.append(operand)
        self._graph.node.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name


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


def write_variants(writer: BundleWriter, role: str, model: onnx.ModelProto) -> list[Variant]:
    """FP16 for the GPUs that can take the graph, then FP32 for those and the CPU."""
    gpus: tuple[Device, ...] = ("cuda", "tensorrt")
    if faults := tensorrt_faults(model):
        log.warning("the %s will not run on TensorRT, since it has %s", role, "; ".join(faults))
        gpus = ("cuda",)
    return [
        writer.add(role, to_fp16(model), "fp16", gpus),
        writer.add(role, model, "fp32", ("cpu", *gpus)),
    ]
