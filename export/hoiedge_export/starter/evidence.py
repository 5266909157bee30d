"""What hands, head, pose and gaze add to the verbs that boxes suggest, as changes of log-odds.

No data set here has both verbs and bodies, so the sizes of these changes are set by hand, except
for `watch`, whose weights are fitted.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from hoiedge.results import HEATMAP_SIZE

_BY_HAND = {
    *("hold", "brush_with", "cut_with", "drink_with", "eat", "eat_with", "fill", "peel"),
    *("pet", "pick_up", "point", "stick", "swing", "talk_on", "toast", "use"),
}
_AT_THE_HEAD = {"blow", "brush_with", "drink_with", "kiss", "lick", "talk_on"}
# A predicate, the classes on which the action probe can judge it (None: all), and the actions.
_PROBED: tuple[tuple[str, tuple[str, ...] | None, tuple[str, ...]], ...] = (
    ("drink_with", None, ("drinking",)),
    ("talk_on", None, ("phoning",)),
    ("use", ("cell_phone",), ("texting_message", "taking_photos")),
    ("ride", ("bicycle", "horse"), ("riding_a_bike", "riding_a_horse")),
    ("sit_on", ("bicycle", "horse"), ("riding_a_bike", "riding_a_horse")),
    ("repair", ("bicycle", "car", "motorcycle"), ("fixing_a_bike", "fixing_a_car")),
    ("feed", ("horse",), ("feeding_a_horse",)),
    ("walk", ("dog",), ("walking_the_dog",)),
    ("read", ("book",), ("reading", "writing_on_a_book")),
    ("brush_with", None, ("brushing_teeth",)),
    ("row", None, ("rowing_a_boat",)),
)
_EVEN_SHARE = 0.15
"""The probe's share of an action at which it speaks neither for nor against."""
WATCH_MARGIN = 0.03
"""Of the picture: a gaze this near an object's box counts as on it."""


def _within(points: Tensor, boxes: Tensor, reach: Tensor) -> Tensor:
    """0 to 1: whether each point is within `reach` of its box."""
    outside = torch.maximum(boxes[..., :2] - points, points - boxes[..., 2:]).clamp(min=0)
    return ((1 - outside.square().sum(-1).sqrt() / reach) * 4).sigmoid()


class BodyEvidence(nn.Module):
    def __init__(
        self, predicates: Sequence[str], classes: Sequence[str], actions: Sequence[str]
    ) -> None:
        super().__init__()
        self._by_hand = torch.tensor([float(name in _BY_HAND) for name in predicates])
        self._at_the_head = torch.tensor([float(name in _AT_THE_HEAD) for name in predicates])
        self._supports = torch.zeros(len(actions), len(predicates))
        self._probed = torch.zeros(len(classes), len(predicates))
        for predicate, kinds, names in _PROBED:
            column = predicates.index(predicate)
            self._supports[[actions.index(name) for name in names], column] = 1
            self._probed[[classes.index(kind) for kind in kinds or classes], column] = 1

    def forward(
        self,
        boxes: Tensor,
        kinds: Tensor,
        head: Tensor,
        hands: Tensor,
        examined: Tensor,
        actions: Tensor,
    ) -> Tensor:
        """[P, predicates], from one row per pair; `boxes` is [P, 2, 4]."""
        extents = boxes[..., 2:] - boxes[..., :2]
        person, thing = (extents[..., 0] * extents[..., 1]).clamp(min=1).sqrt().unbind(1)
        has_head = (head[:, 3] > head[:, 1]).float()
        unit = has_head * (head[:, 3] - head[:, 1]) + (1 - has_head) * person / 4

        seen = hands[..., 2]
        near = (_within(hands[..., :2], boxes[:, 1:], 0.8 * unit[:, None]) * seen).amax(1)
        # A hand is often over a table by chance; and with one hand unseen, little is ruled out.
        small = ((2.5 - thing / unit) * 2.5).sigmoid()
        against = 0.6 * seen.sum(1) + 1.3 * seen.amin(1)
        by_hand = 1.2 * near * small - against * (1 - near)

        at_head = has_head * _within((head[:, :2] + head[:, 2:]) / 2, boxes[:, 1], 0.7 * unit)
        by_head = -2.5 * torch.maximum(has_head, examined) * (1 - at_head)

        share = (actions @ self._supports).clamp(min=1e-4)
        by_probe = (0.6 * (share / _EVEN_SHARE).log()).clamp(-2, 1.2) * actions.sum(1, keepdim=True)
        shifts = by_hand[:, None] * self._by_hand + by_head[:, None] * self._at_the_head
        return shifts + by_probe * self._probed[kinds]


def watch_targets(boxes: Tensor, kinds: Tensor) -> Tensor:
    """[P, 4]: to watch a person (class 0) is to look at their face, not past their legs."""
    left, top, right, bottom = boxes.unbind(1)
    inset = (right - left) * 0.15
    face = [left + inset, top, right - inset, torch.minimum(bottom, top + (right - left) * 0.6)]
    return torch.where(kinds[:, None] == 0, torch.stack(face, 1), boxes)


def watch_features(heatmaps: Tensor, targets: Tensor, prior: Tensor) -> Tensor:
    """[P, 3]: the logs of the heatmap's share and mean over the box, and the boxes' own log-odds.

    `heatmaps` is [P, 64, 64] scaled to 0..1, and `targets` [P, 4] in fractions of the picture.
    """
    steps = (torch.arange(HEATMAP_SIZE) + 0.5) / HEATMAP_SIZE
    depth = torch.minimum(steps - targets[:, :2, None], targets[:, 2:, None] - steps) + WATCH_MARGIN
    across, down = (depth * HEATMAP_SIZE + 0.5).clamp(0, 1).unbind(1)
    heat = ((heatmaps * across[:, None]).sum(2) * down).sum(1)
    share = heat / heatmaps.sum((1, 2)).clamp(min=1e-6)
    mean = heat / (across.sum(1) * down.sum(1)).clamp(min=1e-6)
    return torch.stack([(share + 1e-4).log(), (mean + 1e-4).log(), log_odds(prior, 0.03)], 1)


def log_odds(chances: Tensor, floor: float = 1e-6) -> Tensor:
    chances = chances.clamp(floor, 1 - floor)
    return (chances / (1 - chances)).log()
