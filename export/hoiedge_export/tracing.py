"""From a PyTorch module to an ONNX graph in the form that every back end takes."""

import io
import warnings
from collections.abc import Mapping, Sequence

import onnx
import torch

OPSET = 17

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
    return onnx.load_from_string(buffer.getvalue())
