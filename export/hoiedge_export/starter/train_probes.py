"""Fitting the probes of activity and posture, and distilling the encoder into cheap features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from hoiedge.core.arrays import Floats
from hoiedge_export.starter.activities import ACTIVITIES
from hoiedge_export.starter.appearance import SKETCH_RANK, Phrases, Probes, log_sum
from hoiedge_export.starter.minimise import minimise

# Each was the best of a few values in cross-validation on the training splits.
RIDGE, ACTIVITY_PENALTY, POSTURE_PENALTY = 300.0, 1.0, 1.0


@dataclass(frozen=True)
class Actor:
    fold: int
    activity: str
    seated: bool | None
    embedding: Floats
    features: Floats


def fit_probes(actors: Sequence[Actor], words: Phrases) -> Probes:
    embeddings = torch.tensor(np.array([actor.embedding for actor in actors]))
    features = torch.tensor(np.array([actor.features for actor in actors]))
    probes = Probes()
    probes.mean[:] = embeddings.mean(0)
    _distil(probes, features, embeddings)
    for weight in (*probes.activities.parameters(), *probes.seated.parameters()):
        torch.nn.init.zeros_(weight)
    centred = (embeddings - probes.mean) * 10

    names = list(ACTIVITIES)
    activities = torch.tensor([names.index(actor.activity) for actor in actors])
    said, others = words(embeddings, "activities"), log_sum(words(embeddings, "everyday"))

    def activity_loss() -> torch.Tensor:
        logits = torch.cat([said + probes.activities(centred), others], 1)
        penalty = ACTIVITY_PENALTY * probes.activities.weight.square().sum()
        return functional.cross_entropy(logits, activities, reduction="sum") + penalty

    known = torch.tensor([actor.seated is not None for actor in actors])
    seated = torch.tensor([[float(bool(actor.seated))] for actor in actors])[known]
    with torch.no_grad():
        unfitted = probes(words, embeddings, features).seated[known]

    def posture_loss() -> torch.Tensor:
        logits = unfitted + probes.seated(centred[known])
        errors = functional.binary_cross_entropy_with_logits(logits, seated, reduction="sum")
        return errors + POSTURE_PENALTY * probes.seated.weight.square().sum()

    minimise(probes.activities.parameters(), activity_loss)
    minimise(probes.seated.parameters(), posture_loss)
    return probes.requires_grad_(False)


@torch.no_grad()
def _distil(probes: Probes, features: torch.Tensor, embeddings: torch.Tensor) -> None:
    """Reduced-rank ridge regression."""
    middle = features.mean(0)
    x, y = features - middle, embeddings - probes.mean
    full = torch.linalg.solve(x.T @ x + RIDGE * torch.eye(x.shape[1]), x.T @ y)
    fitted = x @ full
    basis = torch.linalg.eigh(fitted.T @ fitted).eigenvectors[:, -SKETCH_RANK:]
    # Regression shrinks towards the mean, where the phrases that suit everybody would always win.
    spread = (y.square().sum() / (fitted @ basis).square().sum()).sqrt()
    # Scaled so that the first factor's small weights survive being stored in FP16.
    probes.reduce.weight[:], probes.reduce.bias[:] = (
        10 * (full @ basis).T,
        -10 * middle @ full @ basis,
    )
    probes.expand.weight[:], probes.expand.bias[:] = basis * spread / 10, probes.mean
