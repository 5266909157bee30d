"""A thing that is held moves with the hand. One that flies past it slips."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from hoiedge_export.starter.cad120 import Kitchen
from hoiedge_export.starter.minimise import logistic

JITTER = 0.2
"""Head heights by which the box of a thing at rest may move."""
_FAR = 1e4


def _length(vectors: Tensor) -> Tensor:
    return vectors.square().sum(-1).sqrt()


def slips(tracks: Tensor) -> Tensor:
    """[P, 1] from [P, L, `GEOMETRY`]: how far the object has just moved, and not with a hand.

    It is in head heights, or lengths of the object if that is larger, since a bat turns about the
    hand. It is 0 where either keyframe lacks the object or both hands.
    """
    boxes, hands = tracks[:, -2:, :4], tracks[:, -2:, 8:14].reshape(-1, 2, 2, 3)
    middles = (boxes[..., :2] + boxes[..., 2:]) / 2
    before, now = (hands[..., :2] - middles[:, :, None]).unbind(1)
    unseen_before, unseen = ((1 - hands[..., 2]) * _FAR).unbind(1)
    distances = _length(now) + unseen
    farther = (distances > distances.amin(1, keepdim=True)).float() * _FAR
    # Either hand may have had it, since the person network often mistakes left for right.
    changes = _length(now[:, :, None] - before[:, None]) + unseen_before[:, None]
    slip = torch.minimum(
        (changes.amin(2) + farther).amin(1), _length(middles[:, 1] - middles[:, 0])
    )
    unit = torch.maximum(tracks[:, -1, 14], (boxes[:, 1, 2:] - boxes[:, 1, :2]).amax(1))
    return (slip / unit.clamp(min=1) * hands[..., 2].amax(2).amin(1))[:, None]


class Slip(nn.Linear):
    def __init__(self) -> None:
        super().__init__(1, 1)

    def forward(self, tracks: Tensor) -> Tensor:
        """[P, 1]: the log-likelihood ratio against being held; never in its favour."""
        return super().forward(slips(tracks).clamp(min=JITTER).log()).clamp(max=0)


def fit_slip(kitchen: Kitchen) -> nn.Linear:
    """Among the things that move, of which only the simulated strays are mostly not held."""
    windows = kitchen.windows(np.arange(0, kitchen.frames, 3), np.random.default_rng(0), vary=True)
    present = windows.counted[..., 0]
    slipped, held = slips(windows.geometry[present]), windows.held[..., 0][present]
    moved = slipped[:, 0] > JITTER
    layer = logistic(slipped[moved].log(), held[moved])
    # A slip within the jitter says nothing.
    layer.bias[:] = -layer.weight[0] * math.log(JITTER)
    return layer
