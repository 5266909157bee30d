"""What a box at a person is likely to be, from its size and place alone: a tie is under a chin."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hoiedge.core.boxes import sizes
from hoiedge_export.starter.photos import DATASETS, read_lines
from hoiedge_export.starter.verb_network import pair_geometry
from hoiedge_export.training.loop import Schedule, fit

SCHEDULE = Schedule(epochs=6, learning_rate=5e-3)
_WIDTH, _BATCH = 64, 512
_JITTER = 0.06
"""Of a box's sides, in their lengths."""


class Placement(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(47, _WIDTH), nn.GELU(), nn.Linear(_WIDTH, classes))

    def forward(self, person: Tensor, thing: Tensor) -> Tensor:
        """[P, classes]: log-probabilities, were all classes equally common."""
        logits: Tensor = self.layers(pair_geometry(person, thing) * 0.5)
        return logits.log_softmax(1)


def train_placement(data: Path, classes: Sequence[str], schedule: Schedule = SCHEDULE) -> Placement:
    pairs = [
        ((line.boxes[a], line.boxes[b]), classes.index(line.labels[b]))
        for dataset in DATASETS
        for line in read_lines(data, dataset, "train")
        for a, b in sorted({(a, b) for a, _, b in line.relations})
    ]
    boxes, kinds = (np.array(part) for part in zip(*pairs, strict=True))
    commonness = torch.tensor(np.log1p(np.bincount(kinds, minlength=len(classes)))).float()
    torch.manual_seed(schedule.seed)
    network = Placement(len(classes))

    def epoch(rng: np.random.Generator) -> list[tuple[Tensor, ...]]:
        seen = boxes + rng.normal(0, _JITTER, boxes.shape) * np.tile(sizes(boxes), 2)
        mirrored, order = rng.random(len(seen)) < 0.5, rng.permutation(len(seen))
        seen[mirrored] = seen[mirrored][..., [2, 1, 0, 3]] * (-1, 1, -1, 1)
        parts = torch.tensor(seen[order]).float(), torch.tensor(kinds[order])
        return list(zip(*(torch.split(part, _BATCH) for part in parts), strict=True))

    def loss(batch: tuple[Tensor, ...]) -> Tensor:
        return functional.cross_entropy(network(*batch[0].unbind(1)) + commonness, batch[1])

    fit(network, schedule, epoch, loss)
    return network
