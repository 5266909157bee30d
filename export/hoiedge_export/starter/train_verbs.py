"""Training and scoring of the verb network."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from hoiedge.evaluation.precision import eleven_point_ap
from hoiedge.relations.pairs import pair_rows
from hoiedge_export.starter.clutter import Clutter
from hoiedge_export.starter.photos import DATASETS, Photo, Verbs, read_lines
from hoiedge_export.starter.verb_network import VerbNetwork
from hoiedge_export.training.loop import Schedule, fit
from hoiedge_export.training.loss import class_weights, focal_loss

_PAIRS_PER_BATCH = 1024
_PAIRS_PER_PHOTO = 40
_MAX_PAIRS = 1024


@dataclass(frozen=True)
class Recipe:
    schedule: Schedule
    gamma: float = 0.0
    beta: float = 0.0
    held_out: int = 10
    """Every so-manieth training photo is kept for validation."""


@dataclass(frozen=True)
class Batch:
    boxes: Tensor
    kinds: Tensor
    pairs: Tensor
    datasets: Tensor
    positives: Tensor
    """[count, 3]: photo, pair and verb."""

    def truth(self, verbs: int) -> Tensor:
        truth = torch.zeros(*self.kinds.shape, verbs)
        truth[tuple(self.positives.T)] = 1
        return truth


def batches_of(photos: Sequence[Photo], limit: int) -> Iterator[Batch]:
    """Photos with about as many pairs go together, so that there is little padding."""
    paired = [(photo, pair_rows(photo.boxes, photo.classes == 0, limit)[0]) for photo in photos]
    paired = sorted((item for item in paired if len(item[1])), key=lambda item: len(item[1]))
    while paired:
        length = len(paired[-1][1])
        count = min(len(paired), max(1, _PAIRS_PER_BATCH // max(length, 4)))
        group = [paired.pop() for _ in range(count)]
        boxes = np.zeros((count, length, 2, 4), np.float32)
        kinds, pairs = np.zeros((count, length), np.int64), np.full((count, length, 2), -1)
        positives = []
        for k, (photo, rows) in enumerate(group):
            used = slice(len(rows))
            boxes[k, used], pairs[k, used] = photo.boxes[rows], rows
            kinds[k, used] = photo.classes[rows[:, 1]]
            row_of = {(a, b): row for row, (a, b) in enumerate(rows.tolist())}
            relations = photo.relations.tolist()
            positives += [(k, row_of[a, b], verb) for a, verb, b in relations if (a, b) in row_of]
        yield Batch(
            torch.from_numpy(boxes),
            torch.from_numpy(kinds),
            torch.from_numpy(pairs),
            torch.tensor([photo.dataset for photo, _ in group]),
            torch.tensor(positives, dtype=torch.int64).reshape(-1, 3),
        )


def cluttered_epochs(photos: Sequence[Photo]) -> Callable[[np.random.Generator], list[Batch]]:
    clutter = Clutter(photos)

    def epoch(rng: np.random.Generator) -> list[Batch]:
        drawn = [clutter(photos[k], rng) for k in rng.permutation(len(photos)).tolist()]
        batches = list(batches_of(drawn, _PAIRS_PER_PHOTO))
        return [batches[k] for k in rng.permutation(len(batches))]

    return epoch


@torch.no_grad()
def mean_ap(network: VerbNetwork, verbs: Verbs, batches: Sequence[Batch]) -> float:
    """11-point AP of all pairs, averaged over the (verb, class) combinations that occur."""
    parts = [
        [
            t[b.pairs[..., 0] >= 0]
            for t in (network(b.boxes, b.kinds, b.pairs), b.truth(len(verbs.verbs)), b.kinds)
        ]
        for b in batches
    ]
    scores, truth, kinds = (torch.cat(part).numpy() for part in zip(*parts, strict=True))
    precisions = []
    for kind in range(len(verbs.classes)):
        ranked, correct = scores[kinds == kind].T, truth[kinds == kind].T
        precisions += [
            eleven_point_ap(s, c, int(c.sum()))
            for s, c in zip(ranked, correct, strict=True)
            if c.any()
        ]
    return float(np.mean(precisions))


def train_verbs(
    data: Path, recipe: Recipe, checkpoint: Path | None = None
) -> tuple[VerbNetwork, Verbs]:
    lines = [read_lines(data, dataset, "train") for dataset in DATASETS]
    verbs = Verbs.count(lines)
    hico, vcoco = (verbs.photos(part, dataset) for dataset, part in enumerate(lines))
    validation = list(batches_of(hico[:: recipe.held_out], _MAX_PAIRS))
    del hico[:: recipe.held_out]
    photos = hico + vcoco

    torch.manual_seed(recipe.schedule.seed)
    network = VerbNetwork(len(verbs.classes), len(verbs.verbs))
    # A photo says nothing about the other dataset's verbs.
    own = torch.tensor(verbs.datasets) == torch.arange(len(DATASETS))[:, None]
    balance = class_weights(torch.tensor(verbs.counts).sum(0), recipe.beta)
    weights = own[:, None] * torch.from_numpy(verbs.allowed()) * balance

    def loss(batch: Batch) -> Tensor:
        weight = weights[batch.datasets[:, None], batch.kinds] * (batch.pairs[..., :1] >= 0)
        counted = weight > 0
        logits = network(batch.boxes, batch.kinds, batch.pairs)[counted]
        errors = focal_loss(logits, batch.truth(len(verbs.verbs))[counted], recipe.gamma)
        return (errors * weight[counted]).sum() / _PAIRS_PER_BATCH

    def validate() -> dict[str, float]:
        return {"validation mAP": mean_ap(network, verbs, validation)}

    fit(network, recipe.schedule, cluttered_epochs(photos), loss, validate, checkpoint)
    return network, verbs
