"""Where a person looks, from the head's direction, the hands and the other entities.

The heatmap is a softmax over the picture of a weighted sum of a few maps. Each map's weight is
linear in what the person is doing and how they stand: a sweeper looks far past their hands, and a
writer at them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import onnx
import torch
from torch import Tensor, nn

from hoiedge.results import HEATMAP_SIZE
from hoiedge_export.tracing import trace

# Model-labelled: the actions during which people mostly watch what their hands do.
_HANDWORK = {
    *("cleaning_the_floor", "cooking", "cutting_trees", "cutting_vegetables", "feeding_a_horse"),
    *("fixing_a_bike", "fixing_a_car", "gardening", "pouring_liquid", "reading"),
    *("texting_message", "washing_dishes", "writing_on_a_board", "writing_on_a_book"),
}
# The labelled people are seen close up and all look at something in the picture, so they cannot
# teach these two: how many head heights away a target becomes unlikely, and how little a face may
# be turned from the camera before it is taken to look out of the picture.
_FAR = 10.0
_FRONTAL = 0.35
MAPS, POSTURES = 13, 8


class Terms(NamedTuple):
    maps: Tensor
    """[N, maps, 64, 64]; the last is that of the other entities."""
    too_far: Tensor
    """[N, 64, 64]: the part of the energy that is not fitted."""
    cues: Tensor
    """[N, cues]: a one, the postures, then the actions."""


def shifted_eyes(eyes: Tensor, head: Tensor, directions: Tensor, shift: Tensor) -> Tensor:
    """People mark the eyes a little further forward and down than the pose labels have them.

    `shift` is those two amounts, in heights of the `head` [N, 1].
    """
    return eyes + head * (shift[0] * directions[:, :2] + shift[1] * torch.tensor([0.0, 1.0]))


def expected(chances: Tensor) -> Tensor:
    """[..., 2] in fractions of the picture: the mean is nearer the truth than the peak is."""
    cells = int(chances.shape[-1])
    marginals = torch.stack([chances.sum(-2), chances.sum(-1)], -2)
    return (marginals * ((torch.arange(cells) + 0.5) / cells)).sum(-1)


def _capped(vectors: Tensor, knee: float = 1.0) -> Tensor:
    """Of length 1 where they are much longer than `knee`, and shorter elsewhere."""
    return vectors / (vectors.square().sum(-1, keepdim=True) + knee * knee).sqrt()


class GazeGraph(nn.Module):
    def __init__(self, actions: Sequence[str]) -> None:
        super().__init__()
        self.weights: Tensor
        self.register_buffer("weights", torch.zeros(1 + POSTURES + len(actions), MAPS))
        self.eye_shift: Tensor
        self.register_buffer("eye_shift", torch.zeros(2))
        self._handwork = torch.tensor([[float(action in _HANDWORK)] for action in actions])
        self._steps = (torch.arange(HEATMAP_SIZE) + 0.5) / HEATMAP_SIZE

    def _bump(self, size: Tensor, centres: Tensor, spreads: Tensor) -> tuple[Tensor, Tensor]:
        """A Gaussian at each of `centres` [..., 2], as two factors [..., 64]: across and down."""
        offsets = (self._steps * size[..., None] - centres[..., None]) / spreads[..., None]
        factors = (-offsets * offsets / 2).exp()
        return factors[..., 0, :], factors[..., 1, :]

    def things(self, size: Tensor, targets: Tensor, others: Tensor) -> Tensor:
        """[N, 64, 64]: 0 to 1, high on other entities, and more so on small ones."""
        extents = (targets[:, 2:] - targets[:, :2]) / size
        spreads = (extents * 0.35 + 0.02) * size
        across, down = self._bump(size, (targets[:, :2] + targets[:, 2:]) / 2, spreads)
        weights = others * (1 - (extents[:, 0] * extents[:, 1]).clamp(0, 1).sqrt())
        return ((weights[:, None] * down.T) @ across).clamp(max=1)

    def terms(
        self,
        size: Tensor,
        boxes: Tensor,
        heads: Tensor,
        eyes: Tensor,
        directions: Tensor,
        elbows: Tensor,
        fingers: Tensor,
        actions: Tensor,
        things: Tensor,
    ) -> Terms:
        """`size` is the picture's, [1, 2] or one per person. Lengths are in head heights."""
        head = (heads[:, 3:] - heads[:, 1:2]).clamp(min=1)
        hands, seen, facing = fingers[..., :2], fingers[..., 2:], _capped(directions[:, :2], 0.3)
        reaches = (hands - eyes[:, None]) / head[:, None]
        to_hands = _capped((reaches * seen).sum(1))
        faced = (_capped(reaches) * facing[:, None]).sum(2, keepdim=True)

        places = self._steps * size[..., None]
        offsets = (places - eyes[..., None]) / head[..., None]
        x, y = offsets[:, 0, None, :], offsets[:, 1, :, None]
        squares = x * x + y * y + 0.04
        distance, far = squares.sqrt(), (squares + 0.25).log() / 2 - 1
        right, down = x / distance, y / distance

        def along(aim: Tensor) -> Tensor:
            return right * aim[:, 0, None, None] + down * aim[:, 1, None, None]

        def spots(centres: Tensor, spread: float, strengths: Tensor) -> Tensor:
            columns, rows = self._bump(size[:, None], centres, spread * head[:, None])
            return ((rows * strengths).transpose(1, 2) @ columns).clamp(max=1)

        ahead, flat = along(directions), torch.zeros_like(squares)
        off_centre = (self._steps - 0.5).square()
        off_floor = (places[:, 1] - boxes[:, 3:]) / head
        maps = [
            ahead,
            ahead * far,
            far,
            down,
            down * down,
            along(to_hands),
            spots(hands, 0.8, seen),
            spots(hands, 0.8, seen * faced),
            spots(hands, 1.6, seen),
            spots(hands + 0.7 * (hands - elbows), 1.0, seen),  # where a tool would be
            flat + (-off_floor * off_floor / 2).exp()[..., None],
            flat + (off_centre + off_centre[:, None]),
            things,
        ]

        reach = (reaches.square().sum(2, keepdim=True).sqrt() * seen).sum(1) / (seen.sum(1) + 1e-6)
        apart = _capped(reaches[:, 0] - reaches[:, 1], 2.0)
        postures = [
            actions @ self._handwork,
            directions[:, :1].abs(),
            directions[:, 1:],
            (reach + 0.5).log(),
            (to_hands * facing).sum(1, keepdim=True),
            apart.square().sum(1, keepdim=True).sqrt(),
            ((boxes[:, 3:] - boxes[:, 1:2]) / head).clamp(min=1).log(),
        ]
        cues = torch.cat([torch.ones_like(head), *postures, actions], 1)
        return Terms(torch.stack(maps, 1), -squares / _FAR**2, cues)

    def heatmaps(self, terms: Terms) -> Tensor:
        """[N, 64, 64], each summing to 1."""
        fitted = (terms.cues @ self.weights)[:, None] @ terms.maps.flatten(2)
        energies = fitted[:, 0] + terms.too_far.flatten(1)
        return energies.softmax(1).reshape(-1, HEATMAP_SIZE, HEATMAP_SIZE)

    def forward(
        self,
        size: Tensor,
        boxes: Tensor,
        heads: Tensor,
        eyes: Tensor,
        directions: Tensor,
        elbows: Tensor,
        fingers: Tensor,
        actions: Tensor,
        targets: Tensor,
        others: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        things = self.things(size, targets, others)
        body = boxes, heads, eyes, directions, elbows, fingers, actions
        heatmaps = self.heatmaps(self.terms(size[None], *body, things))
        turn = (
            1 - (directions[:, 2].clamp(max=0).square() / (directions.square().sum(1) + 1e-6))
        ).sqrt()
        in_frame = ((turn + 0.3 * (actions @ self._handwork)[:, 0] - _FRONTAL) * 12).sigmoid()
        return heatmaps, expected(heatmaps) * size, in_frame

    def to_onnx(self) -> onnx.ModelProto:
        inputs: dict[str, tuple[Tensor, list[str]]] = {
            "size": (torch.ones(2), []),
            "boxes": (torch.rand(2, 4), ["people"]),
            "heads": (torch.rand(2, 4), ["people"]),
            "eyes": (torch.rand(2, 2), ["people"]),
            "directions": (torch.rand(2, 3), ["people"]),
            "elbows": (torch.rand(2, 2, 2), ["people"]),
            "fingers": (torch.rand(2, 2, 3), ["people"]),
            "actions": (torch.rand(2, len(self._handwork)), ["people"]),
            "targets": (torch.rand(3, 4), ["entities"]),
            "others": (torch.rand(2, 3), ["people", "entities"]),
        }
        return trace(
            self, inputs, {name: ["people"] for name in ("heatmaps", "points", "in_frame")}
        )
