"""Whether a gaze rests on an entity."""

from collections.abc import Sequence

import torch
from torch import Tensor

from hoiedge.results import HEATMAP_SIZE, Point

WATCH_MARGIN = 0.03
"""Of the picture: a gaze this near an object's box counts as on it."""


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


def is_watched(targets: Tensor, gaze: Sequence[Point]) -> Tensor:
    """[P]: whether most of the labelled points are on each target, all in fractions."""
    points = torch.tensor(gaze)[:, None]
    inside = torch.minimum(points - targets[:, :2], targets[:, 2:] - points).amin(2)
    return (inside > -WATCH_MARGIN).float().mean(0) >= 0.5


def log_odds(chances: Tensor, floor: float = 1e-6) -> Tensor:
    chances = chances.clamp(floor, 1 - floor)
    return (chances / (1 - chances)).log()
