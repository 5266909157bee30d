"""Modules whose arguments are named after the tensors that the runtime offers."""

from collections.abc import Callable, Mapping
from inspect import signature

import onnx
import torch
from onnx.numpy_helper import from_array, to_array
from torch import Tensor, nn

from hoiedge.core.arrays import Array
from hoiedge.core.stage import BODY_JOINTS
from hoiedge.results import HEATMAP_SIZE
from hoiedge_export.onnx_graphs import constants
from hoiedge_export.starter.person_network import FEATURES
from hoiedge_export.starter.siglip import WIDTH
from hoiedge_export.tracing import Axes, trace

_EXAMPLES: dict[str, tuple[Tensor, Axes]] = {
    "size": (torch.ones(2), []),
    "camera": (torch.ones(2), []),
    "boxes": (torch.ones(4, 4), ["entities"]),
    "classes": (torch.tensor([0, 0, 1, 2]), ["entities"]),
    "embeddings": (torch.ones(4, WIDTH), ["entities"]),
    "strengths": (torch.ones(4), ["entities"]),
    "certainties": (torch.ones(4), ["entities"]),
    "pairs": (torch.tensor([[0, 2], [0, 3], [1, 2]]), ["pairs"]),
    "pair_people": (torch.tensor([0, 0, 1]), ["pairs"]),
    "people": (torch.tensor([0, 1]), ["people"]),
    "heatmaps": (torch.ones(2, HEATMAP_SIZE, HEATMAP_SIZE), ["people"]),
    "in_frame": (torch.ones(2), ["people"]),
    "gaze_given": (torch.ones(2), ["people"]),
    "heads": (torch.ones(2, 4), ["people"]),
    "head_sizes": (torch.ones(2), ["people"]),
    "joints": (torch.ones(2, BODY_JOINTS, 3), ["people"]),
    "body_features": (torch.ones(2, FEATURES), ["people"]),
}


def arguments(method: Callable[..., object], offered: Mapping[str, Array]) -> dict[str, Tensor]:
    names = (name for name in signature(method).parameters if name != "self")
    return {name: torch.from_numpy(offered[name]) for name in names}


def trace_offered(
    module: nn.Module, method: Callable[..., object], outputs: Mapping[str, Axes]
) -> onnx.ModelProto:
    """The module takes the arguments of `method`. Folding would widen its FP16 tables."""
    inputs = {name: _EXAMPLES[name] for name in signature(method).parameters}
    model = trace(module, inputs, outputs, fold_constants=False)
    # Unfolded, a Python float is a double that is then cast, and TensorRT has no doubles.
    for tensor in constants(model.graph).values():
        if tensor.data_type == onnx.TensorProto.DOUBLE:
            tensor.CopyFrom(from_array(to_array(tensor).astype("float32"), tensor.name))
    return model
