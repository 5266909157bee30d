"""The base of networks that read the model hub's tensors as they are."""

from collections.abc import Mapping

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from hoiedge.bundles.hub import HubFile
from hoiedge.bundles.manifest import Variant
from hoiedge.bundles.writer import BundleWriter
from hoiedge.core.arrays import Array
from hoiedge_export.precision import to_fp16
from hoiedge_export.weightless import WeightStripper

_HEAD_WIDTH = 64


class FrozenTransformer(nn.Module):
    """Each tensor stays whole in the exported graph, so that it can be taken out again."""

    def __init__(self, tensors: Mapping[str, Array]) -> None:
        super().__init__()
        for key, values in tensors.items():
            linear = key.endswith(".weight") and values.ndim == 2 and "embedding" not in key
            tensor = torch.tensor(values.T if linear else values).contiguous()
            self.register_buffer(key.replace(".", "_"), tensor)

    def tensor(self, key: str) -> Tensor:
        return self.get_buffer(key.replace(".", "_"))

    def linear(self, tokens: Tensor, key: str) -> Tensor:
        return tokens @ self.tensor(f"{key}.weight") + self.tensor(f"{key}.bias")

    def norm(self, tokens: Tensor, key: str) -> Tensor:
        gain, shift = self.tensor(f"{key}.weight"), self.tensor(f"{key}.bias")
        return functional.layer_norm(tokens, [len(gain)], gain, shift, 1e-6)

    def attend(self, tokens: Tensor, keys: list[str], count: int, width: int) -> Tensor:
        """Self-attention over [N, count, width]; `keys` name the query, key and value layers."""
        shape = -1, count, width // _HEAD_WIDTH, _HEAD_WIDTH
        query, key, value = (self.linear(tokens, name).reshape(shape) for name in keys)
        logits = query.transpose(1, 2) @ key.permute(0, 2, 3, 1) * _HEAD_WIDTH**-0.5
        mixed: Tensor = logits.softmax(-1) @ value.transpose(1, 2)
        return mixed.transpose(1, 2).reshape(-1, count, width)


def write_frozen(
    writer: BundleWriter, role: str, origin: HubFile, fp32: onnx.ModelProto, int8: onnx.ModelProto
) -> tuple[Variant, ...]:
    """A graph in each precision, without the hub's weights."""
    strip = WeightStripper(origin, fp32)
    return (
        writer.add(role, strip(int8), "int8", ("cpu",)),
        writer.add(role, strip(to_fp16(fp32)), "fp16"),
        writer.add(role, strip(fp32)),
    )
