"""Where a person looks, from the head's direction, the hands and the other entities.

The heatmap is a softmax over the picture of a few hand-written terms, each with a fitted weight.
"""

from collections.abc import Sequence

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
_START = {
    "lower": 0.1,
    "lower_at_work": 0.1,
    "towards_hands": 0.1,
    "focus": 1.5,
    "focus_by_turn": 5.0,
    "centre": 2.0,
    "hands": 0.5,
    "hands_at_work": 1.0,
    "things": 1.0,
}


def shifted_eyes(eyes: Tensor, head: Tensor, directions: Tensor, shift: Tensor) -> Tensor:
    """People mark the eyes a little further forward and down than the pose labels have them.

    `shift` is those two amounts, in heights of the `head` [N, 1].
    """
    return eyes + head * (shift[0] * directions[:, :2] + shift[1] * torch.tensor([0.0, 1.0]))


class GazeGraph(nn.Module):
    def __init__(self, actions: Sequence[str]) -> None:
        super().__init__()
        self.weights = nn.ParameterDict(
            {k: nn.Parameter(torch.tensor(v)) for k, v in _START.items()}
        )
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

    def energies(
        self,
        size: Tensor,
        heads: Tensor,
        eyes: Tensor,
        directions: Tensor,
        fingers: Tensor,
        actions: Tensor,
        things: Tensor,
    ) -> Tensor:
        """[N, 64, 64]. `size` is the picture's, [1, 2] or one per person."""
        w = self.weights
        head = (heads[:, 3:] - heads[:, 1:2]).clamp(min=1)
        at_work = actions @ self._handwork

        to_hands = ((fingers[..., :2] - eyes[:, None]) * fingers[..., 2:]).sum(1) / head
        to_hands = to_hands / (to_hands.square().sum(1, keepdim=True) + 1).sqrt()
        # The eyes look lower than the face points.
        lower = (w["lower"] + w["lower_at_work"] * at_work) * torch.tensor([0.0, 1.0])
        aim = directions[:, :2] + lower + w["towards_hands"] * at_work * to_hands
        turn = (aim.square().sum(1, keepdim=True) + 1e-4).sqrt()
        aim = aim / turn * (w["focus"] + w["focus_by_turn"] * turn)

        offsets = (self._steps * size[..., None] - eyes[..., None]) / head[..., None]
        x, y = offsets[:, 0, None, :], offsets[:, 1, :, None]
        distance = (x * x + y * y + 0.04).sqrt()
        along = (x * aim[:, 0, None, None] + y * aim[:, 1, None, None]) / distance
        energy = along - (distance / _FAR).square()

        off_centre = (self._steps - 0.5).square()
        energy = energy - w["centre"] * (off_centre + off_centre[:, None])
        across, down = self._bump(size[:, None], fingers[..., :2], 0.8 * head[:, None])
        on_hands = ((down * fingers[..., 2:]).transpose(1, 2) @ across).clamp(max=1)
        energy = energy + (w["hands"] + w["hands_at_work"] * at_work)[..., None] * on_hands
        return torch.add(energy, w["things"] * things)

    def expected(self, chances: Tensor) -> Tensor:
        """[N, 2] in fractions of the picture: the mean is nearer the truth than the peak is."""
        marginals = torch.stack([chances.sum(1), chances.sum(2)], 1)
        return (marginals * self._steps).sum(2)

    def forward(
        self,
        size: Tensor,
        heads: Tensor,
        eyes: Tensor,
        directions: Tensor,
        fingers: Tensor,
        actions: Tensor,
        targets: Tensor,
        others: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        things = self.things(size, targets, others)
        energies = self.energies(size[None], heads, eyes, directions, fingers, actions, things)
        heatmaps = energies.flatten(1).softmax(1).reshape(-1, HEATMAP_SIZE, HEATMAP_SIZE)
        turn = (
            1 - (directions[:, 2].clamp(max=0).square() / (directions.square().sum(1) + 1e-6))
        ).sqrt()
        in_frame = ((turn + 0.3 * (actions @ self._handwork)[:, 0] - _FRONTAL) * 12).sigmoid()
        return heatmaps, self.expected(heatmaps) * size, in_frame

    def to_onnx(self) -> onnx.ModelProto:
        inputs: dict[str, tuple[Tensor, list[str]]] = {
            "size": (torch.ones(2), []),
            "heads": (torch.rand(2, 4), ["people"]),
            "eyes": (torch.rand(2, 2), ["people"]),
            "directions": (torch.rand(2, 3), ["people"]),
            "fingers": (torch.rand(2, 2, 3), ["people"]),
            "actions": (torch.rand(2, len(self._handwork)), ["people"]),
            "targets": (torch.rand(3, 4), ["entities"]),
            "others": (torch.rand(2, 3), ["people", "entities"]),
        }
        return trace(
            self, inputs, {name: ["people"] for name in ("heatmaps", "points", "in_frame")}
        )
