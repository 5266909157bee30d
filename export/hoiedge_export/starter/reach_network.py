"""Which object is about to be in hand, from how head, hands and objects have moved.

It sees no person box and no class, and only distances in head heights. It needs no head in view:
the person network judges that scale from the arms as well.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from hoiedge_export.starter.encoder import EncoderLayer

HORIZONS = (1, 3)
WINDOW = 6
GEOMETRY = 15
"""Per keyframe: the object's box, the head's box (zeros if unseen), x, y and seen per hand, and the
head's height. Places are fixed to the scenery."""
LOOK_BACK = 3
"""Keyframes for which an object counts as just picked up or put down."""
_REACH = (2.0, 3.0)
"""Head heights from a hand, within which 99% of what CAD-120's people take at each horizon lies."""
_WIDTH = 112
_HEADS = 4


def geometry(
    targets: Tensor, heads: Tensor, hands: Tensor, scales: Tensor, camera: Tensor
) -> Tensor:
    """[..., 15] from [..., 4], [..., 4], [..., 2, 3], [...] and the scenery's shift [2]."""
    hands = torch.cat([hands[..., :2] - camera, hands[..., 2:]], -1).flatten(-2)
    shift = torch.cat([camera, camera])
    return torch.cat([targets - shift, heads - shift, hands, scales[..., None]], -1)


def _squash(values: Tensor) -> Tensor:
    return values.sign() * (1 + 2 * values.abs()).log()


def _with_change(values: Tensor, known: Tensor) -> Tensor:
    """[P, L, width] as it was, and its change since the keyframe before; zeros where unknown."""
    change = (values[:, 1:] - values[:, :-1]) * known[:, 1:] * known[:, :-1]
    return torch.cat([_squash(values * known).flatten(1), _squash(change * 2).flatten(1)], 1)


def reach_features(window: Tensor) -> tuple[Tensor, Tensor]:
    """From [P, L, 15]: features of each hand with the object [P, 2, ...], and of it alone."""
    box, head, scales = window[..., :4], window[..., 4:8], window[..., 14:]
    has_head, present = (head[..., 3:] > head[..., 1:2]).float(), (scales > 0).float()
    unit = (scales.sum(1, keepdim=True) / present.sum(1, keepdim=True).clamp(min=1)).clamp(min=1)
    middle, face = (box[..., :2] + box[..., 2:]) / 2, (head[..., :2] + head[..., 2:]) / 2
    # Mirrored so that the object is now to the right of the head.
    side = 1 - 2 * (middle[:, -1:, :1] < face[:, -1:, :1]).float() * has_head[:, -1:]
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
    path = (middle - middle[:, -1:]) * scale * 2
    path = _with_change(torch.cat([path, (path * path).sum(2, keepdim=True).sqrt()], 2), present)
    to_head = _with_change((middle - face) * scale, has_head)
    alone = [to_head, path, has_head.flatten(1), present.flatten(1), extent]
    return torch.stack(hands, 1), torch.cat(alone, 1)


def _out_of_reach(latest: Tensor) -> Tensor:
    """[..., horizons]: log-odds to take off. So far out, the network has learnt nothing."""
    hands = latest[..., 8:14].reshape(*latest.shape[:-1], 2, 3)
    point, seen, box = hands[..., :2], hands[..., 2], latest[..., None, :4]
    outside = torch.maximum(box[..., :2] - point, point - box[..., 2:]).clamp(min=0)
    nearest = (outside.square().sum(-1).sqrt() + 1e4 * (1 - seen)).amin(-1, keepdim=True)
    head = latest[..., 14:]
    known = (head > 0).float() * seen.amax(-1, keepdim=True)
    return known * 4 * (nearest / head.clamp(min=1) - torch.tensor(_REACH)).clamp(0, 3)


class Handling(NamedTuple):
    """Logits [B, P, 1 or horizons].

    A hand that rests on an object means one thing if it holds it and another if it does not, so all
    but the first are conditional.
    """

    held: Tensor
    taken: Tensor
    """Of being held at each horizon, if it is not now."""
    kept: Tensor
    """The same, if it is now."""
    picked_up: Tensor
    """Of having lain free a moment ago, if it is held now."""
    put_down: Tensor
    """Of having been held a moment ago, if it is not now."""


class ReachNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        hands, alone = reach_features(torch.zeros(1, WINDOW, GEOMETRY))
        self.hand, self.thing = nn.Linear(hands.shape[2], _WIDTH), nn.Linear(alone.shape[1], _WIDTH)
        self.mix = nn.Sequential(nn.GELU(), nn.Dropout(0.1), nn.Linear(_WIDTH, _WIDTH), nn.GELU())
        self.merge = nn.Linear(2 * _WIDTH, _WIDTH)
        self.rivals = EncoderLayer(_WIDTH, _HEADS)
        self.answer = nn.Sequential(nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, 3 + 2 * len(HORIZONS)))

    def forward(self, windows: Tensor, linked: Tensor) -> Handling:
        """`windows` is [B, P, L, 15]; `linked` [B, P, P] is 1 where pairs compete for hands."""
        hands, alone = reach_features(windows.flatten(0, 1))
        each = self.mix(self.hand(hands) + self.thing(alone)[:, None])
        # Pooled, since the person network often mistakes left for right.
        tokens = self.merge(torch.cat([each.amax(1), each.mean(1)], 1))
        tokens = self.rivals(
            tokens.reshape(windows.shape[0], -1, _WIDTH), (linked[:, None] - 1) * 1e4
        )
        widths = [1, len(HORIZONS), len(HORIZONS), 1, 1]
        now, taken, *rest = self.answer(tokens).split(widths, 2)
        return Handling(now, taken - _out_of_reach(windows[:, :, -1]), *rest)


def held_ahead(held: Tensor, taken: Tensor, kept: Tensor) -> Tensor:
    """The probability at each horizon, given the probability of being `held` now."""
    return held * kept.sigmoid() + (1 - held) * taken.sigmoid()
