"""A vector that tells people apart, from tokens that the person network computes anyway."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from hoiedge.gaze.body import EYES, HEAD
from hoiedge_export.starter import dino
from hoiedge_export.starter.person_network import GRID, POINTS

BLOCK = 3
"""Early tokens hold colour and texture; later ones say only that it is a person."""
PARTS, PART_WIDTH = 3, 128
_SHOULDERS, _HIPS, _KNEES = (1, 2), (7, 8), (EYES + 1, EYES + 2)
_REACH = 0.8
"""In patches: how far around each place its tokens count."""


def _places() -> Tensor:
    """[parts, 6, points]: places on the head, the torso and the thighs, as blends of points."""
    one = torch.eye(POINTS)

    def along(upper: tuple[int, int], lower: tuple[int, int], shares: list[float]) -> Tensor:
        return torch.cat([one[[*upper]].lerp(one[[*lower]], share) for share in shares])

    torso, thighs = along(_SHOULDERS, _HIPS, [0.1, 0.4, 0.7]), along(_HIPS, _KNEES, [0.3, 0.7, 1])
    return torch.stack([one[[HEAD] * 6], torso, thighs])


_PLACES, _PART_POINTS = _places().flatten(0, 1), _places().mean(1).T


def pooled(tokens: Tensor, points: Tensor, cells: Tensor) -> Tensor:
    """[N, parts, 384]. `points` [N, points, 2] and `cells` are in fractions of the crop."""
    places = _PLACES @ points
    apart = ((places[:, :, None] - cells) * GRID).square().sum(3)
    weights = (-apart / (2 * _REACH**2)).softmax(2).reshape(-1, PARTS, 6, len(cells)).mean(2)
    return weights @ functional.layer_norm(tokens[:, 1:], [dino.WIDTH])


class ReidNetwork(nn.Module):
    """Keeps the directions in which people differ more from each other than from themselves."""

    def __init__(self) -> None:
        super().__init__()
        self.mean = nn.Parameter(torch.zeros(PARTS, dino.WIDTH))
        self.projection = nn.Parameter(torch.zeros(dino.WIDTH, PART_WIDTH))

    def forward(self, parts: Tensor, visible: Tensor) -> Tensor:
        """[N, 384] of length 1. A part counts as far as its points are `visible` [N, points]."""
        weights = visible @ _PART_POINTS + 0.05
        vectors = _scaled((parts - self.mean) @ self.projection)
        return _scaled((vectors * weights[..., None]).flatten(1)) / math.sqrt(PARTS * PART_WIDTH)


def _scaled(vectors: Tensor) -> Tensor:
    """To a mean square of 1; the sum of the squares might overflow in FP16."""
    return vectors / (vectors.square().mean(-1, keepdim=True) + 1e-6).sqrt()
