"""The transformer layer of the starter's small networks."""

import torch
from torch import Tensor, nn


class EncoderLayer(nn.Module):
    """Normalises before each block, which trains in fewer steps than the paper's order."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self._width, self._heads = width, heads
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.project, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.expand, self.shrink = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)

    def forward(self, tokens: Tensor, bias: Tensor | None = None) -> Tensor:
        """`tokens` is [B, N, width]; `bias` [B, heads, N, N] is added to the attention logits."""
        count, depth = tokens.shape[0], self._width // self._heads
        split = self.project(self.norm1(tokens)).reshape(count, -1, 3 * self._heads, depth)
        query, key, value = split.transpose(1, 2).split(self._heads, 1)
        logits = query * depth**-0.5 @ key.transpose(2, 3)
        mixed = (logits if bias is None else logits + bias).softmax(-1) @ value
        tokens = tokens + self.merge(mixed.transpose(1, 2).reshape(count, -1, self._width))
        return torch.add(tokens, self.shrink(self.expand(self.norm2(tokens)).relu()))
