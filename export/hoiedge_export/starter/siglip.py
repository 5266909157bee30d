"""SigLIP's vision tower as a graph."""

import onnx
import torch
from torch import Tensor
from torch.nn import functional

from hoiedge.bundles.hub import HubFile
from hoiedge.bundles.manifest import Graph, TextSpec
from hoiedge.bundles.writer import BundleWriter
from hoiedge_export.layers import normalise
from hoiedge_export.precision import to_dynamic_int8
from hoiedge_export.starter.frozen import FrozenTransformer, write_frozen
from hoiedge_export.tracing import trace

SIGLIP = HubFile(
    "google/siglip-base-patch16-224",
    "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    "7a3f735ec6fbcd13e8692385668ca17ef1c64852245c14b629e357adb95e598a",
    parts=((0, 48_440), (441_135_424, 812_672_320)),
)
TEXT = TextSpec(
    SIGLIP.repository,
    SIGLIP.revision,
    parts=((0, 48_440), (48_440, 441_135_424)),
    sha256="6a1d73a7e6c73cb43064b0f4379d71e2ae0218b5918bcf61464443f304a989cb",
    tokenizer="c6e405cb7c670d56636a9402c81023a55bc6c3c53d89cf02b92f5c5005bfe920",
)
WIDTH, SIZE = 768, 224
TEMPERATURE = 117.33
"""The model's own factor from cosines to logits."""
_PATCH, _LAYERS, _HEADS = 16, 12, 12
_TOKENS = (SIZE // _PATCH) ** 2
_OUTLIERS = "layers_5_mlp_fc2"
"""Its input has values of 170 deviations, which would leave the rest a few levels of INT8."""


class VisionTower(FrozenTransformer):
    def __init__(self) -> None:
        tensors = SIGLIP.tensors()
        prefix = "vision_model."
        super().__init__({k.removeprefix(prefix): tensors[k] for k in tensors})

    def _mlp(self, tokens: Tensor, key: str) -> Tensor:
        hidden = functional.gelu(self.linear(tokens, f"{key}.fc1"), approximate="tanh")
        return self.linear(hidden, f"{key}.fc2")

    def _pool(self, tokens: Tensor) -> Tensor:
        """Attention with one fixed query, so keys and values need not be projected per token."""
        weight = self.tensor("head.attention.in_proj_weight").reshape(3, _HEADS, -1, WIDTH)
        bias = self.tensor("head.attention.in_proj_bias").reshape(3, _HEADS, -1)
        query = (weight[0] * self.tensor("head.probe")).sum(2) + bias[0]
        filters = (query[..., None] * weight[1]).sum(1) * (WIDTH // _HEADS) ** -0.5
        means = (tokens @ filters.T).softmax(1).transpose(1, 2) @ tokens
        values = (means.transpose(0, 1) @ weight[2].transpose(1, 2)).transpose(0, 1) + bias[2]
        pooled = self.linear(values.reshape(-1, WIDTH), "head.attention.out_proj")
        return pooled + self._mlp(self.norm(pooled, "head.layernorm"), "head.mlp")

    def forward(self, crops: Tensor) -> Tensor:
        """BGR bytes [N, 224, 224, 3] to unit vectors [N, 768]."""
        key = "embeddings.patch_embedding"
        kernel, bias = self.tensor(f"{key}.weight"), self.tensor(f"{key}.bias")
        patches = functional.conv2d(normalise(crops, [0.5] * 3, [0.5] * 3), kernel, bias, _PATCH)
        places = self.tensor("embeddings.position_embedding.weight")
        tokens = patches.flatten(2).transpose(1, 2) + places
        for layer in (f"encoder.layers.{k}" for k in range(_LAYERS)):
            parts = [f"{layer}.self_attn.{part}_proj" for part in "qkv"]
            mixed = self.attend(self.norm(tokens, f"{layer}.layer_norm1"), parts, _TOKENS, WIDTH)
            tokens = tokens + self.linear(mixed, f"{layer}.self_attn.out_proj")
            tokens = tokens + self._mlp(self.norm(tokens, f"{layer}.layer_norm2"), f"{layer}.mlp")
        pooled = self._pool(self.norm(tokens, "post_layernorm"))
        return pooled / pooled.square().sum(1, keepdim=True).sqrt()

    def to_onnx(self) -> onnx.ModelProto:
        inputs = {"crops": (torch.zeros(2, SIZE, SIZE, 3, dtype=torch.uint8), ["count"])}
        return trace(self, inputs, {"embeddings": ["count"]}, fold_constants=False)


def quantised(fp32: onnx.ModelProto) -> onnx.ModelProto:
    """The encoder's products in INT8; the pooling is cheap and stays exact."""
    names = (tensor.name for tensor in fp32.graph.initializer)
    weights = {name for name in names if "encoder_layers" in name and _OUTLIERS not in name}
    return to_dynamic_int8(fp32, [n.name for n in fp32.graph.node if weights.intersection(n.input)])


def pack_encoder(writer: BundleWriter) -> Graph:
    fp32 = VisionTower().to_onnx()
    variants = write_frozen(writer, "encoder", SIGLIP, fp32, quantised(fp32))
    return Graph(variants, {"count": (1, 1, 8)}, "count")
