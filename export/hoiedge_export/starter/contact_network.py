"""Which part of a body is at an object, from the joints and the two boxes. It knows no classes."""

import torch
from torch import Tensor, nn

from hoiedge.core.stage import BODY_JOINTS
from hoiedge_export.starter.verb_network import pair_geometry

CONTACTS = ("hand", "head", "seat", "back", "feet", "torso")
_WIDTH = 128


def _joint_features(joints: Tensor, person: Tensor, thing: Tensor) -> Tensor:
    """[P, joints x 9], in units of the person's size; zeros for a joint that is not seen."""
    points, seen = joints[..., :2], joints[..., 2:]
    person, thing = person[:, None], thing[:, None]
    extent = (person[..., 2:] - person[..., :2]).clamp(min=1)
    scale = (extent[..., :1] * extent[..., 1:]).sqrt()
    offset = points - (thing[..., :2] + thing[..., 2:]) / 2
    outside = torch.maximum(thing[..., :2] - points, points - thing[..., 2:]).clamp(min=0)
    apart = [(v * v).sum(2, keepdim=True).sqrt() / scale for v in (outside, offset)]
    parts = [
        *(-(distance + 0.04).log() * 0.6 for distance in apart),
        (offset / scale * 3).tanh(),
        (offset / (thing[..., 2:] - thing[..., :2]).clamp(min=1)).tanh(),
        ((points - (person[..., :2] + person[..., 2:]) / 2) / scale * 2).clamp(-3, 3),
        seen,
    ]
    return (torch.cat(parts, 2) * seen).flatten(1)


class ContactNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(9 * BODY_JOINTS + 47, _WIDTH),
            nn.GELU(),
            nn.Dropout(0.1),
            nn.Linear(_WIDTH, _WIDTH),
            nn.GELU(),
            nn.Linear(_WIDTH, len(CONTACTS)),
        )

    def forward(self, joints: Tensor, person: Tensor, thing: Tensor) -> Tensor:
        """Logits [P, `CONTACTS`] from joints [P, 13, 3] and boxes [P, 4]."""
        features = [_joint_features(joints, person, thing), pair_geometry(person, thing) * 0.5]
        logits: Tensor = self.layers(torch.cat(features, 1))
        return logits
