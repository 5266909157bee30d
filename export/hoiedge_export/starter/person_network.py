"""A small decoder on frozen DINOv2 tokens: head, hands, skeleton and what the person is doing."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from hoiedge.bundles.manifest import CropSpec
from hoiedge.gaze.body import EYES, FINGERS
from hoiedge.results import JOINTS
from hoiedge_export.starter import dino
from hoiedge_export.starter.encoder import EncoderLayer

BLOCKS = 9
CROP = CropSpec((126, 196), legs=True)
POINTS = len(JOINTS) + 7
"""The joints, the left and right fingers, the eyes, the knees and the ankles."""
GRID = torch.tensor(CROP.size) // dino.PATCH
FEATURES = 3 * dino.WIDTH
_WIDTH = 128
_FOREIGN = 10.0
"""What a patch loses in log-odds for each patch's length that it lies outside the person's box."""


class Estimate(NamedTuple):
    cell_logits: Tensor
    """[N, cells, points]: which patch each point is in."""
    votes: Tensor
    """[N, cells, points, 2]: where each patch thinks each point is, in fractions of the crop."""
    visible_logits: Tensor
    log_head_size: Tensor
    direction: Tensor
    """[N, 3]: the mean of the likely directions, so shorter than 1 where it is unsure."""
    skeleton: Tensor
    action_logits: Tensor
    features: Tensor
    """[N, 1152]: the frozen class token, and the frozen tokens at the head and at the hands."""

    def points(self) -> Tensor:
        """[N, points, 2]. Only patches near the best count: a mean of two wrists is no wrist."""
        sharp = (self.cell_logits * 8).softmax(1)[..., None]
        peak = (sharp * self.votes).sum(1, keepdim=True)
        apart = ((self.votes - peak) * GRID).square().sum(3)
        return ((self.cell_logits - 2 * apart).softmax(1)[..., None] * self.votes).sum(1)


class PersonDecoder(nn.Module):
    def __init__(self, actions: int) -> None:
        super().__init__()
        columns, rows = GRID.tolist()
        self.cells = (
            torch.cartesian_prod(torch.arange(rows), torch.arange(columns)).flip(1) + 0.5
        ) / GRID
        self.norm = nn.LayerNorm(dino.WIDTH, elementwise_affine=False)
        self.mean: Tensor
        self.deviation: Tensor
        self.register_buffer("mean", torch.zeros(dino.WIDTH))
        self.register_buffer("deviation", torch.ones(dino.WIDTH))
        self.reduce = nn.Linear(dino.WIDTH, _WIDTH)
        self.places = nn.Parameter(torch.randn(1 + rows * columns, _WIDTH) * 0.3)
        self.layer = EncoderLayer(_WIDTH, 4)
        self.locate = nn.Sequential(nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, 3 * POINTS))
        self.face = _mlp(dino.WIDTH + 2 * _WIDTH, 4)
        self.body = _mlp(2 * _WIDTH + 3 * POINTS, POINTS + 3 * len(JOINTS))
        self.act = nn.Sequential(nn.Dropout(0.2), nn.Linear(FEATURES, actions))

    def forward(self, tokens: Tensor, owners: Tensor | None = None) -> Estimate:
        """`owners` [N, 4] is each person's box in fractions of the crop, which may show others."""
        tokens = (self.norm(tokens) - self.mean) / self.deviation
        mixed = self.layer(self.reduce(tokens) + self.places)
        located = self.locate(mixed[:, 1:]).reshape(-1, len(self.cells), POINTS, 3).float()
        cell_logits, votes = located[..., 0], self.cells[:, None] + located[..., 1:] / GRID
        if owners is not None:
            beyond = torch.maximum(
                owners[:, None, :2] - self.cells, self.cells - owners[:, None, 2:]
            )
            cell_logits = cell_logits - _FOREIGN * (beyond * GRID).clamp(min=0).sum(2, keepdim=True)
        weights = cell_logits.detach().softmax(1)

        # The patches on the head, and those on the hands, describe them best.
        on_head = (weights[..., :1] + weights[..., EYES : EYES + 1]).transpose(1, 2) / 2
        on_hands = weights[..., FINGERS].mean(2)[:, None]
        head, hands = (on_head @ tokens[:, 1:])[:, 0], (on_hands @ tokens[:, 1:])[:, 0]
        whole = torch.cat([mixed[:, 0], (on_head @ mixed[:, 1:])[:, 0]], 1)
        places = (weights[..., None] * votes.detach()).sum(1).flatten(1)
        face = self.face(torch.cat([head, whole], 1)).float()
        body = self.body(torch.cat([whole, places * 4 - 2, weights.amax(1) * 4], 1)).float()
        features = torch.cat([tokens[:, 0], head, hands], 1)
        return Estimate(
            cell_logits,
            votes,
            body[:, :POINTS],
            face[:, 0] - 1.5,
            face[:, 1:],
            body[:, POINTS:].reshape(-1, len(JOINTS), 3) * 0.3,
            self.act(features).float() * 0.5,
            features,
        )


def _mlp(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Dropout(0.1), nn.Linear(inputs, 256), nn.ReLU(), nn.Linear(256, outputs)
    )
