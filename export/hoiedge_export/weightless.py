"""Takes the model hub's weights out of a graph, leaving what `hoiedge.bundles.hub.bound` needs."""

from collections.abc import Iterator, Mapping
from hashlib import sha256

import msgspec
import numpy as np
import onnx
from onnx import numpy_helper

from hoiedge.bundles.hub import Derivation, HubFile, bound
from hoiedge.core.arrays import Array


class WeightStripper:
    """Recognises the hub's tensors in an FP32 graph by their values."""

    def __init__(self, origin: HubFile, fp32: onnx.ModelProto) -> None:
        self._origin = origin
        self._tensors = dict(origin.tensors())
        known = {_digest(s.floats(self._tensors)): s for s in _candidates(self._tensors)}
        digests = {t.name: _digest(numpy_helper.to_array(t)) for t in fp32.graph.initializer}
        self._derivations = {
            name: known[digest] for name, digest in digests.items() if digest in known
        }

    def __call__(self, model: onnx.ModelProto) -> onnx.ModelProto:
        """A weightless copy of that graph in any precision; binding it is checked to restore it."""
        weightless = onnx.ModelProto()
        weightless.CopyFrom(model)
        weightless.doc_string = msgspec.json.encode(self._origin).decode()
        del weightless.graph.value_info[:]
        names = {tensor.name for tensor in weightless.graph.initializer}
        for tensor in weightless.graph.initializer:
            base = tensor.name.removesuffix(".fp16").removesuffix("_quantized")
            if (derivation := self._derivations.get(base)) is None:
                continue
            if tensor.name.endswith("_quantized"):
                (scale,) = names & {f"{base}_scale", f"{base}_quantized_scale"}
                # A matrix product's channels are its columns.
                derivation = msgspec.structs.replace(
                    derivation, scale=scale, axis=int(len(tensor.dims) == 2)
                )
            tensor.doc_string = msgspec.json.encode(derivation).decode()
            for field in ("raw_data", "float_data", "int32_data"):
                tensor.ClearField(field)

        restored = onnx.load_from_string(b"".join(bound(weightless, self._tensors)))
        for ours, theirs in zip(restored.graph.initializer, model.graph.initializer, strict=True):
            got, expected = numpy_helper.to_array(ours), numpy_helper.to_array(theirs)
            slack = 1 if got.dtype.kind == "i" else 0  # a tie may round either way
            np.testing.assert_allclose(got, expected, rtol=1e-6, atol=slack, err_msg=ours.name)
        return weightless


def _candidates(tensors: Mapping[str, Array]) -> Iterator[Derivation]:
    norms = [key.removesuffix(".running_var") for key in tensors if key.endswith(".running_var")]
    for key, values in tensors.items():
        yield Derivation(key)
        if values.ndim == 2:
            yield Derivation(key, transposed=True)
        if values.ndim == 4:
            block = key.rsplit(".", 2)[0]
            for norm in norms:
                if norm.rsplit(".", 1)[0] == block and len(tensors[f"{norm}.bias"]) == len(values):
                    yield Derivation(key, norm=norm)
                    yield Derivation(key, norm=norm, bias=True)


def _digest(values: Array) -> bytes:
    return sha256(values.tobytes()).digest()
