"""Graphs that ship without the model hub's weights, and get them on first use.

In such a weightless graph, an initializer without data has a `Derivation` in its doc string, and
the graph's own doc string names the `HubFile`.
"""

import logging
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.request import Request, urlopen

import msgspec
import numpy as np
import onnx
from onnx import helper, numpy_helper

from hoiedge.core.arrays import Array
from hoiedge.core.files import atomic, cache_folder, sha256
from hoiedge.errors import BundleError, HoiEdgeError

log = logging.getLogger(__name__)
_BLOCK = 16 << 20
_LONGEST_WAIT = 1_000_000
"""Seconds. The hub's client overflows on a timeout of weeks, which is a way of asking for none."""


def configure_client() -> None:
    """Call it before anything imports the hub's client, which then reads the environment."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import constants

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)


class HubFile(msgspec.Struct, frozen=True, omit_defaults=True):
    repository: str
    revision: str
    sha256: str
    parts: tuple[tuple[int, int], ...] = ()
    """If given, only these byte ranges are downloaded and hashed: the header, then some tensors."""
    file: str = "model.safetensors"

    def fetch(self) -> Path:
        """The weights' place in the hub's cache or ours, downloading them if need be."""
        configure_client()
        for again in (False, True):
            try:
                path = self._download_parts(again) if self.parts else self._download(again)
            except HoiEdgeError:
                raise
            except Exception as error:  # the hub's client passes on those of its HTTP library
                raise BundleError(
                    f"cannot download {self.repository} from huggingface.co ({error}); "
                    "without a network, run `hoiedge export starter` elsewhere and copy the folder"
                ) from error
            if sha256(path) == self.sha256:
                return path
            log.warning("%s has the wrong hash", path)
        raise BundleError(f"the weights of {self.repository} are not the ones expected")

    def tensors(self) -> Mapping[str, Array]:
        return _Tensors(self.fetch(), self.parts[1][0] - self.parts[0][1] if self.parts else 0)

    def _download(self, again: bool) -> Path:
        from huggingface_hub import hf_hub_download

        return Path(
            hf_hub_download(
                self.repository, self.file, revision=self.revision, force_download=again
            )
        )

    def _download_parts(self, again: bool) -> Path:
        from huggingface_hub import constants, hf_hub_url
        from rich.console import Console
        from rich.progress import track

        path = cache_folder() / "weights" / self.sha256
        if again or not path.exists():
            if constants.HF_HUB_OFFLINE:
                raise ConnectionError("HF_HUB_OFFLINE is set")
            url = hf_hub_url(self.repository, self.file, revision=self.revision)
            blocks = [(k, min(k + _BLOCK, b)) for a, b in self.parts for k in range(a, b, _BLOCK)]
            with atomic(path) as draft, draft.open("wb") as file:
                for start, end in track(blocks, self.repository, console=Console(stderr=True)):
                    file.write(_read_range(url, start, end))
        return path


def _read_range(url: str, start: int, end: int) -> bytes:
    try:
        with urlopen(
            Request(url, headers={"Range": f"bytes={start}-{end - 1}"}), timeout=60
        ) as got:
            return bytes(got.read(end - start))
    except OSError as error:  # or it would pass for a fault of the disk
        raise RuntimeError(error) from error


class _Tensors(Mapping[str, Array]):
    """A safetensors file that lacks the first `skipped` bytes of its data, read as it is asked."""

    def __init__(self, path: Path, skipped: int) -> None:
        with path.open("rb") as file:
            header = msgspec.json.decode(file.read(int.from_bytes(file.read(8), "little")))
            self._origin = file.tell() - skipped
        self._path = path
        self._entries = {
            key: entry
            for key, entry in header.items()
            if entry.get("dtype") == "F32" and entry["data_offsets"][0] >= skipped
        }

    def __getitem__(self, key: str) -> Array:
        (start, end), shape = self._entries[key]["data_offsets"], self._entries[key]["shape"]
        values = np.fromfile(self._path, "<f4", (end - start) // 4, offset=self._origin + start)
        return values.reshape(shape)

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)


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


def bound(model: onnx.ModelProto, tensors: Mapping[str, Array]) -> Iterator[bytes]:
    """The serialised graph with its weights, a tensor at a time, so that little memory is needed.

    Protobuf reads messages that are laid end to end as one.
    """
    initializers = {tensor.name: tensor for tensor in model.graph.initializer}
    frame = onnx.ModelProto()
    frame.CopyFrom(model)
    frame.ClearField("doc_string")
    frame.graph.ClearField("initializer")
    yield frame.SerializeToString()
    for tensor in initializers.values():
        piece = onnx.ModelProto()
        filled = piece.graph.initializer.add()
        filled.CopyFrom(tensor)
        if tensor.doc_string:
            derivation = msgspec.json.decode(tensor.doc_string, type=Derivation)
            values = derivation.floats(tensors).reshape(tensor.dims)
            if derivation.scale:
                shape = [-1 if axis == derivation.axis else 1 for axis in range(values.ndim)]
                step = numpy_helper.to_array(initializers[derivation.scale]).reshape(shape)
                values = np.rint(values / step)
            filled.raw_data = values.astype(
                helper.tensor_dtype_to_np_dtype(tensor.data_type)
            ).tobytes()
            filled.ClearField("doc_string")
        yield piece.SerializeToString()
