"""Verbs from boxes and classes: the paper's spatial encoder at a small width."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hoiedge_export.starter.encoder import EncoderLayer
from hoiedge_export.starter.photos import DATASETS

GENERAL_VERBS = ("carry", "hold", "watch")
_HEADS = 4
_LAYERS = 2


def pair_geometry(subject: Tensor, target: Tensor) -> Tensor:
    """[..., 47] from two boxes [..., 4]; the same wherever and however large the pair appears."""
    subject_size = (subject[..., 2:] - subject[..., :2]).clamp(min=1)
    target_size = (target[..., 2:] - target[..., :2]).clamp(min=1)
    scale = (subject_size[..., :1] * subject_size[..., 1:]).sqrt()
    offset = (target[..., :2] + target[..., 2:] - subject[..., :2] - subject[..., 2:]) / 2
    low = torch.maximum(subject[..., :2], target[..., :2])
    shared = torch.minimum(subject[..., 2:], target[..., 2:]) - low
    covered = [shared.clamp(min=0) / size for size in (subject_size, target_size)]
    place = offset / subject_size
    ratios = [
        place,
        offset / target_size,
        offset / scale,
        offset.abs() / scale,
        (target - subject) / scale,
        shared / scale,
    ]
    signed = torch.cat(ratios, -1) * 3
    waves = torch.cat([place.clamp(-1.5, 1.5) * frequency for frequency in (2, 4, 8, 14)], -1)
    parts = [
        signed.sign() * (1 + signed.abs()).log(),
        (subject_size / scale).log() * 3,
        (target_size / scale).log(),
        (target_size / subject_size).log(),
        (target_size[..., :1] / target_size[..., 1:]).log(),
        *covered,
        *(share[..., :1] * share[..., 1:] * 2 for share in covered),
        (shared / scale * 20).tanh(),
        (covered[1] * 10).tanh(),
        waves.sin(),
        waves.cos(),
    ]
    return torch.cat(parts, -1)


class VerbNetwork(nn.Module):
    """Each pair attends to the global token and to the pairs that share an entity with it.

    So rivals for an object meet, and a crowd elsewhere in the picture does not drown them out.
    """

    def __init__(self, classes: int, verbs: int, width: int = 128) -> None:
        super().__init__()
        self.geometry = nn.Linear(47, 2 * width)
        self.word = nn.Embedding(classes, 32)
        self.shift_and_gain = nn.Linear(32, 4 * width)
        self.embed = nn.Linear(2 * width, width)
        self.global_token = nn.Parameter(torch.zeros(1, 1, width))
        self.layers = nn.ModuleList(EncoderLayer(width, _HEADS) for _ in range(_LAYERS))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, verbs)
        self.prior = nn.Embedding(classes, verbs)
        nn.init.normal_(self.word.weight, std=0.3)
        nn.init.constant_(self.prior.weight, -2)

    def forward(self, boxes: Tensor, kinds: Tensor, pairs: Tensor) -> Tensor:
        """Logits [B, P, verbs].

        `boxes` is [B, P, 2, 4], `kinds` the objects' classes [B, P], and `pairs` [B, P, 2] names
        the entities; padding is negative.
        """
        shift, gain = self.shift_and_gain(self.word(kinds)).split(self.geometry.out_features, -1)
        hidden = self.geometry(pair_geometry(boxes[:, :, 0], boxes[:, :, 1])) * (1 + gain) + shift
        first = self.global_token.expand(kinds.shape[0], -1, -1)
        tokens = torch.cat([first, self.embed(hidden.relu())], 1)

        subject, target = pairs[..., 0], pairs[..., 1]
        same_subject = subject[:, :, None] == subject[:, None]
        same_target = target[:, :, None] == target[:, None]
        # Who else is around this person, and what else is around this object.
        linked = torch.stack([same_subject, same_subject, same_target, same_target], 1).float()
        everyone = (subject >= 0).float()[:, None, None].expand(-1, _HEADS, 1, -1)
        seen = functional.pad(torch.cat([everyone, linked], 2), (1, 0), value=1.0)
        bias = (seen - 1) * 1e4
        for layer in self.layers:
            tokens = layer(tokens, bias)
        logits: Tensor = self.head(self.norm(tokens[:, 1:])) + self.prior(kinds)
        return logits


class GeneralNetwork(nn.Module):
    """The `GENERAL_VERBS` of any object. Of its class, it knows only whether it is a person."""

    def __init__(self) -> None:
        super().__init__()
        self.network = VerbNetwork(2, len(DATASETS) * len(GENERAL_VERBS), width=64)

    def forward(self, boxes: Tensor, kinds: Tensor, pairs: Tensor) -> Tensor:
        """As `VerbNetwork.forward`, but [B, P, `DATASETS`, verbs]: their labelling differs."""
        logits: Tensor = self.network(boxes, (kinds > 0).long(), pairs)
        return logits.reshape(logits.shape[0], -1, len(DATASETS), len(GENERAL_VERBS))
