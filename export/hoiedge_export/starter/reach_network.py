"""Which object is about to be in hand, from how head, hands and objects have moved.

It sees no person box and no class, and only positions relative to one another in head heights, so
a moving camera does not mislead it.
"""

import torch
from torch import Tensor, nn

from hoiedge_export.starter.encoder import EncoderLayer

HORIZONS = (1, 3)
WINDOW = 6
GEOMETRY = 14
"""Per keyframe: the object's box, the head's box (zeros if unseen), and x, y, seen per hand."""
_REACH = (2.0, 3.0)
"""Head heights from a hand, within which 99% of what CAD-120's people take at each horizon lies."""
_WIDTH = 96
_HEADS = 4


def geometry(targets: Tensor, heads: Tensor, hands: Tensor) -> Tensor:
    """[..., 14] from [..., 4], [..., 4] and [..., 2, 3]."""
    return torch.cat([targets, heads, hands.flatten(-2)], -1)


def _squash(values: Tensor) -> Tensor:
    return values.sign() * (1 + 2 * values.abs()).log()


def _with_change(values: Tensor, known: Tensor) -> Tensor:
    """[P, L, width] as it was, and its change since the keyframe before; zeros where unknown."""
    change = (values[:, 1:] - values[:, :-1]) * known[:, 1:] * known[:, :-1]
    return torch.cat([_squash(values * known).flatten(1), _squash(change * 2).flatten(1)], 1)


def reach_features(window: Tensor) -> tuple[Tensor, Tensor]:
    """From [P, L, 14]: features of each hand with the object [P, 2, ...], and of it alone."""
    box, head = window[..., :4], window[..., 4:8]
    heights = head[..., 3:] - head[..., 1:2]
    has_head = (heights > 0).float()
    unit = (heights.sum(1, keepdim=True) / has_head.sum(1, keepdim=True).clamp(min=1)).clamp(min=1)
    middle, face = (box[..., :2] + box[..., 2:]) / 2, (head[..., :2] + head[..., 2:]) / 2
    # Mirrored so that the object is now to the right of the head.
    side = (middle[:, -1:, :1] >= face[:, -1:, :1]).float() * 2 - 1
    scale = torch.cat([side, torch.ones_like(side)], 2) / unit

    hands = []
    for first in (8, 11):
        hand, seen = window[..., first : first + 2], window[..., first + 2 : first + 3]
        outside = torch.maximum(box[..., :2] - hand, hand - box[..., 2:]).clamp(min=0)
        apart = [(v * v).sum(2, keepdim=True).sqrt() / unit for v in (outside, hand - middle)]
        to_object = _with_change(torch.cat([(hand - middle) * scale, *apart], 2), seen)
        to_head = _with_change((hand - face) * scale, seen * has_head)
        hands.append(torch.cat([to_object, to_head, seen.flatten(1)], 1))
    extent = ((box[:, -1, 2:] - box[:, -1, :2]).clamp(min=1) / unit[:, 0]).log()
    alone = [_with_change((middle - face) * scale, has_head), has_head.flatten(1), extent]
    return torch.stack(hands, 1), torch.cat(alone, 1)


def _out_of_reach(latest: Tensor) -> Tensor:
    """[..., horizons]: log-odds to take off. So far out, the network has learnt nothing."""
    hands = latest[..., 8:].reshape(*latest.shape[:-1], 2, 3)
    point, seen, box = hands[..., :2], hands[..., 2], latest[..., None, :4]
    outside = torch.maximum(box[..., :2] - point, point - box[..., 2:]).clamp(min=0)
    nearest = (outside.square().sum(-1).sqrt() + 1e4 * (1 - seen)).amin(-1, keepdim=True)
    head = latest[..., 7:8] - latest[..., 5:6]
    known = (head > 0).float() * seen.amax(-1, keepdim=True)
    return known * 4 * (nearest / head.clamp(min=1) - torch.tensor(_REACH)).clamp(0, 3)


class ReachNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        hands, alone = reach_features(torch.zeros(1, WINDOW, GEOMETRY))
        self.hand, self.thing = nn.Linear(hands.shape[2], _WIDTH), nn.Linear(alone.shape[1], _WIDTH)
        self.mix = nn.Sequential(nn.GELU(), nn.Dropout(0.1), nn.Linear(_WIDTH, _WIDTH), nn.GELU())
        self.merge = nn.Linear(2 * _WIDTH, _WIDTH)
        self.rivals = EncoderLayer(_WIDTH, _HEADS)
        self.heads = nn.Sequential(nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, 1 + 2 * len(HORIZONS)))

    def forward(self, windows: Tensor, linked: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Logits of being held: now [B, P, 1], and at each horizon if it is not now and if it is.

        A hand that rests on an object means one thing if it holds it and another if it does not.

        `windows` is [B, P, L, 14]. `linked` [B, P, P] is 1 between the pairs that compete for the
        same hands.
        """
        hands, alone = reach_features(windows.flatten(0, 1))
        each = self.mix(self.hand(hands) + self.thing(alone)[:, None])
        # Pooled, since the person network often mistakes left for right.
        tokens = self.merge(torch.cat([each.amax(1), each.mean(1)], 1))
        tokens = self.rivals(
            tokens.reshape(windows.shape[0], -1, _WIDTH), (linked[:, None] - 1) * 1e4
        )
        now, taken, kept = self.heads(tokens).split([1, len(HORIZONS), len(HORIZONS)], 2)
        return now, taken - _out_of_reach(windows[:, :, -1]), kept


def held_ahead(held: Tensor, taken: Tensor, kept: Tensor) -> Tensor:
    """The probability at each horizon, given the probability of being `held` now."""
    return held * kept.sigmoid() + (1 - held) * taken.sigmoid()
