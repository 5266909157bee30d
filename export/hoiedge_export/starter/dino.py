"""The first blocks of DINOv2-small, frozen, reading the hub's tensors as they are."""

import torch
from torch import Tensor
from torch.nn import functional

from hoiedge.bundles.hub import HubFile
from hoiedge_export.layers import normalise
from hoiedge_export.starter.frozen import FrozenTransformer

DINO = HubFile(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
)
PATCH = 14
WIDTH = 384
_TRAINED_GRID = 37


def _resampler(size: int) -> Tensor:
    """[size, 37]: bicubic interpolation as a matrix, since TensorRT has no such resize."""
    identity = torch.eye(_TRAINED_GRID)[None, None]
    return functional.interpolate(identity, (size, _TRAINED_GRID), mode="bicubic")[0, 0]


class Dino(FrozenTransformer):
    def __init__(self, blocks: int, size: tuple[int, int]) -> None:
        """For pictures of width and height `size`, both multiples of 14."""
        tensors = DINO.tensors()
        used = (k for k in tensors if not k.startswith("encoder.") or int(k.split(".")[2]) < blocks)
        super().__init__({key: tensors[key] for key in used})
        self._blocks = blocks
        self.columns, self.rows = size[0] // PATCH, size[1] // PATCH
        self._down, self._across = _resampler(self.rows), _resampler(self.columns)

    def _embed(self, images: Tensor) -> Tensor:
        table = self.tensor("embeddings.position_embeddings")
        grid = (self._down @ table[0, 1:].reshape(_TRAINED_GRID, -1)).reshape(self.rows, -1, WIDTH)
        places = (self._across @ grid).reshape(-1, WIDTH)
        key = "embeddings.patch_embeddings.projection"
        kernel, bias = self.tensor(f"{key}.weight"), self.tensor(f"{key}.bias")
        patches = (
            functional.conv2d(normalise(images), kernel, bias, PATCH).flatten(2).transpose(1, 2)
        )
        first = self.tensor("embeddings.cls_token") + table[:, :1]
        return torch.cat([first.expand(images.shape[0], 1, WIDTH), patches + places], 1)

    def forward(self, images: Tensor) -> Tensor:
        """BGR bytes [N, H, W, 3] to [N, 1 + rows x columns, 384]; the class token is first."""
        return self.blocks(images)[-1]

    def blocks(self, images: Tensor) -> list[Tensor]:
        """The same after each block."""
        tokens, count, found = self._embed(images), 1 + self.rows * self.columns, []
        for block in (f"encoder.layer.{k}" for k in range(self._blocks)):
            parts = [f"{block}.attention.attention.{part}" for part in ("query", "key", "value")]
            mixed = self.attend(self.norm(tokens, f"{block}.norm1"), parts, count, WIDTH)
            update = self.linear(mixed, f"{block}.attention.output.dense")
            tokens = tokens + update * self.tensor(f"{block}.layer_scale1.lambda1")
            hidden = self.linear(self.norm(tokens, f"{block}.norm2"), f"{block}.mlp.fc1")
            update = self.linear(functional.gelu(hidden), f"{block}.mlp.fc2")
            tokens = tokens + update * self.tensor(f"{block}.layer_scale2.lambda1")
            found.append(tokens)
        return found
