"""Graphs that ship without the model hub's weights, and get them on first use.

In such a weightless graph, an initializer without data has a `Derivation` in its doc string, and
the graph's own doc string names the `HubFile`.
"""

import logging
import os
from collections.abc import Mapping
from pathlib import Path

import msgspec
import numpy as np
import onnx
from onnx import helper, numpy_helper
from safetensors.numpy import load_file

from hoiedge.core.arrays import Array
from hoiedge.core.files import sha256
from hoiedge.errors import BundleError

log = logging.getLogger(__name__)


class HubFile(msgspec.Struct, frozen=True):
    repository: str
    revision: str
    sha256: str

    def fetch(self) -> Path:
        """The weights' place in the hub's own cache, downloading them if need be."""
        for again in (False, True):
            path = _download(self, again)
            if sha256(path) == self.sha256:
                return path
            log.warning("%s has the wrong hash", path)
        raise BundleError(f"the weights of {self.repository} are not the ones expected")

    def tensors(self) -> dict[str, Array]:
        return load_file(self.fetch())


def _download(file: HubFile, again: bool) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # read when the client is imported
    from huggingface_hub import hf_hub_download

    name = "model.safetensors"
    try:
        return Path(
            hf_hub_download(file.repository, name, revision=file.revision, force_download=again)
        )
    except Exception as error:  # the hub's client passes on those of its HTTP library
        raise BundleError(
            f"cannot download {file.repository} from huggingface.co ({error}); "
            "without a network, run `hoiedge export starter` elsewhere and copy the folder"
        ) from error


class Derivation(msgspec.Struct, frozen=True, omit_defaults=True):
    """How an initializer derives from the hub's tensors."""

    key: str
    transposed: bool = False
    norm: str | None = None
    """A batch norm to fold into the convolution `key`."""
    bias: bool = False
    """Take the folded convolution's bias, not its weight."""
    scale: str | None = None
    """The initializer with the quantisation step of each channel along `axis`."""
    axis: int = 0

    def floats(self, tensors: Mapping[str, Array]) -> Array:
        values = tensors[self.key]
        if self.norm:
            parts = ("weight", "bias", "running_mean", "running_var")
            gain, shift, mean, variance = (tensors[f"{self.norm}.{part}"] for part in parts)
            values = fold_norm(values, gain, shift, mean, variance)[self.bias]
        return values.T if self.transposed else values


def fold_norm(
    kernel: Array, gain: Array, shift: Array, mean: Array, variance: Array, epsilon: float = 1e-5
) -> tuple[Array, Array]:
    """The weight and bias of a convolution without bias, with the batch norm after it."""
    factor = gain / np.sqrt(variance + np.float32(epsilon))
    return kernel * factor[:, None, None, None], shift - mean * factor


def hub_file(model: onnx.ModelProto) -> HubFile | None:
    """What a graph lacks; None if it is whole."""
    return msgspec.json.decode(model.doc_string, type=HubFile) if model.doc_string else None


def bind(model: onnx.ModelProto, tensors: Mapping[str, Array]) -> None:
    """Fill a weightless graph, in place."""
    initializers = {tensor.name: tensor for tensor in model.graph.initializer}
    for tensor in initializers.values():
        if not tensor.doc_string:
            continue
        derivation = msgspec.json.decode(tensor.doc_string, type=Derivation)
        values = derivation.floats(tensors).reshape(tensor.dims)
        if derivation.scale:
            shape = [-1 if axis == derivation.axis else 1 for axis in range(values.ndim)]
            values = np.rint(
                values / numpy_helper.to_array(initializers[derivation.scale]).reshape(shape)
            )
        tensor.raw_data = values.astype(helper.tensor_dtype_to_np_dtype(tensor.data_type)).tobytes()
        tensor.ClearField("doc_string")
    model.ClearField("doc_string")
