"""Training of the anticipation network."""

import numpy as np
import torch
from torch import Tensor

from hoiedge.core.arrays import Ints
from hoiedge_export.starter.cad120 import Kitchen, Windows
from hoiedge_export.starter.reach_network import ReachNetwork
from hoiedge_export.training.loop import Schedule, fit
from hoiedge_export.training.loss import focal_loss

SCHEDULE = Schedule(epochs=6, learning_rate=4e-3, weight_decay=0.1)
_BATCH = 128


def train_reach(kitchen: Kitchen, schedule: Schedule = SCHEDULE) -> ReachNetwork:
    torch.manual_seed(schedule.seed)
    network = ReachNetwork()

    def epoch(rng: np.random.Generator) -> list[tuple[Ints, np.random.Generator]]:
        # Moments with like numbers of objects go together, so that there is little padding.
        frames = np.argsort(kitchen.objects + rng.uniform(0, 3, kitchen.frames))
        batches = np.array_split(frames, -(-len(frames) // _BATCH))
        return [(batches[k], rng) for k in rng.permutation(len(batches))]

    def loss(batch: tuple[Ints, np.random.Generator]) -> Tensor:
        windows: Windows = kitchen.windows(*batch, vary=True)
        found, held = network(windows.geometry, windows.linked()), windows.held[..., :1] > 0
        ahead = torch.where(held, found.kept, found.taken)
        logits = torch.cat(
            [found.held, ahead, torch.where(held, found.picked_up, found.put_down)], 2
        )
        errors = focal_loss(logits, torch.cat([windows.held, windows.changed], 2), gamma=0)
        return (errors * windows.counted[..., [0, 1, 2, 0]]).sum() / _BATCH

    fit(network, schedule, epoch, loss)
    return network
