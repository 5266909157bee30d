"""Training of the network that gives verbs to objects of any class."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hoiedge_export.starter.photos import DATASETS, PREDICATE_OF, Verbs, read_lines
from hoiedge_export.starter.train_verbs import Batch, cluttered_epochs
from hoiedge_export.starter.verb_network import GENERAL_VERBS, GeneralNetwork
from hoiedge_export.training.loop import Schedule, fit

SCHEDULE = Schedule(epochs=12, learning_rate=4e-3, weight_decay=0.05)
_REPEATS = (1, 3)
"""Of each dataset in an epoch. V-COCO is small, but labels every verb of every person."""
LEFT_OUT = slice(4, None, 4)
"""The classes whose photos it never sees, so that the shipped weights can be scored on them."""


def meanings(verbs: Verbs) -> Tensor:
    """[verbs, `GENERAL_VERBS`]: 1 where a dataset's verb means the general one."""
    folded = [PREDICATE_OF.get(verb, verb) for verb in verbs.verbs]
    return torch.tensor([[float(verb == name) for name in GENERAL_VERBS] for verb in folded])


def labelled(verbs: Verbs) -> Tensor:
    """[datasets, classes, `GENERAL_VERBS`]: whether a pair without the verb is a negative."""
    own = torch.tensor(verbs.datasets) == torch.arange(len(DATASETS))[:, None]
    used = (own[:, None] * torch.from_numpy(verbs.allowed())).float() @ meanings(verbs) > 0
    # Nobody was asked whether a bed or a bus is held, and they are what teaches that size matters.
    fixed = ~used[..., GENERAL_VERBS.index("hold")].any(0)
    used |= fixed[:, None] & torch.tensor([name != "watch" for name in GENERAL_VERBS])
    used[DATASETS.index("vcoco")] = True
    used[:, 0] = False
    return used


def train_general(data: Path, schedule: Schedule = SCHEDULE) -> GeneralNetwork:
    lines = [read_lines(data, dataset, "train") for dataset in DATASETS]
    verbs = Verbs.count(lines)
    left_out = np.arange(len(verbs.classes))[LEFT_OUT]
    photos = [
        photo
        for dataset, part in enumerate(lines)
        for photo in verbs.photos(part, dataset) * _REPEATS[dataset]
        if not np.isin(photo.classes, left_out).any()
    ]
    torch.manual_seed(schedule.seed)
    network, folding, known = GeneralNetwork(), meanings(verbs), labelled(verbs)

    def loss(batch: Batch) -> Tensor:
        counted = known[batch.datasets[:, None], batch.kinds] & (batch.pairs[..., :1] >= 0)
        truth = (batch.truth(len(verbs.verbs)) @ folding).clamp(max=1)
        logits = network(batch.boxes, batch.kinds, batch.pairs)
        logits = logits[torch.arange(len(logits)), :, batch.datasets]
        errors = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")
        return (errors * counted).mean()

    fit(network, schedule, cluttered_epochs(photos), loss)
    return network
