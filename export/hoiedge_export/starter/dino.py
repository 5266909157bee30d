"""The first blocks of DINOv2-small, frozen, reading the hub's tensors as they are."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hoiedge.bundles.hub import HubFile
from hoiedge_export.layers import normalise

DINO = HubFile(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
)
PATCH = 14
WIDTH = 384
_HEADS = 6
_TRAINED_GRID = 37


def _resampler(size: int) -> Tensor:
    """[size, 37]: bicubic interpolation as a matrix, since TensorRT has no such resize."""
    identity = torch.eye(_TRAINED_GRID)[None, None]
    return functional.interpolate(identity, (size, _TRAINED_GRID), mode="bicubic")[0, 0]


class Dino(nn.Module):
    def __init__(self, blocks: int, size: tuple[int, int]) -> None:
        """For pictures of width and height `size`, both multiples of 14."""
        super().__init__()
        self._blocks = blocks
        self.columns, self.rows = size[0] // PATCH, size[1] // PATCH
        self._down, self._across = _resampler(self.rows), _resampler(self.columns)
        for key, values in DINO.tensors().items():
            if not key.startswith("encoder.") or int(key.split(".")[2]) < blocks:
                linear = key.endswith("weight") and values.ndim == 2
                name = key.replace(".", "_")
                self.register_buffer(
                    name, torch.tensor(values.T if linear else values).contiguous()
                )

    def _tensor(self, key: str) -> Tensor:
        return self.get_buffer(key.replace(".", "_"))

    def _linear(self, tokens: Tensor, key: str) -> Tensor:
        return tokens @ self._tensor(f"{key}.weight") + self._tensor(f"{key}.bias")

    def _norm(self, tokens: Tensor, key: str) -> Tensor:
        gain, shift = self._tensor(f"{key}.weight"), self._tensor(f"{key}.bias")
        return functional.layer_norm(tokens, (WIDTH,), gain, shift, 1e-6)

    def _embed(self, images: Tensor) -> Tensor:
        table = self._tensor("embeddings.position_embeddings")
        grid = (self._down @ table[0, 1:].reshape(_TRAINED_GRID, -1)).reshape(self.rows, -1, WIDTH)
        places = (self._across @ grid).reshape(-1, WIDTH)
        key = "embeddings.patch_embeddings.projection"
        kernel, bias = self._tensor(f"{key}.weight"), self._tensor(f"{key}.bias")
        patches = (
            functional.conv2d(normalise(images), kernel, bias, PATCH).flatten(2).transpose(1, 2)
        )
        first = self._tensor("embeddings.cls_token") + table[:, :1]
        return torch.cat([first.expand(images.shape[0], 1, WIDTH), patches + places], 1)

    def forward(self, images: Tensor) -> Tensor:
        """BGR bytes [N, H, W, 3] to [N, 1 + rows x columns, 384]; the class token is first."""
        tokens, count = self._embed(images), 1 + self.rows * self.columns
        for block in (f"encoder.layer.{k}" for k in range(self._blocks)):
            normed = self._norm(tokens, f"{block}.norm1")
            query, key, value = (
                self._linear(normed, f"{block}.attention.attention.{part}").reshape(
                    -1, count, _HEADS, WIDTH // _HEADS
                )
                for part in ("query", "key", "value")
            )
            logits = query.transpose(1, 2) @ key.permute(0, 2, 3, 1) * (WIDTH // _HEADS) ** -0.5
            mixed = (logits.softmax(-1) @ value.transpose(1, 2)).transpose(1, 2)
            update = self._linear(
                mixed.reshape(-1, count, WIDTH), f"{block}.attention.output.dense"
            )
            tokens = tokens + update * self._tensor(f"{block}.layer_scale1.lambda1")
            hidden = self._linear(self._norm(tokens, f"{block}.norm2"), f"{block}.mlp.fc1")
            update = self._linear(functional.gelu(hidden), f"{block}.mlp.fc2")
            tokens = tokens + update * self._tensor(f"{block}.layer_scale2.lambda1")
        return tokens
