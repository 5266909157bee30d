"""Fits the appearance vector by linear discriminant analysis; each photo is one identity."""

import numpy as np
import torch
from scipy.linalg import eigh
from torch import Tensor

from hoiedge_export.starter.dino import WIDTH, Dino
from hoiedge_export.starter.people import People
from hoiedge_export.starter.person_network import BLOCKS, CROP, PersonDecoder
from hoiedge_export.starter.reid_network import BLOCK, PART_WIDTH, ReidNetwork, pooled

_PHOTOS, _VIEWS = 1000, 3
_SHRINKAGE = 0.1
"""Altered photos vary less than real people do, so their covariance is only partly trusted."""


@torch.inference_mode()
def described(people: People, decoder: PersonDecoder) -> Tensor:
    """[photos, views, parts, 384], of people who are reframed and degraded at random."""
    rng, dino, found = np.random.default_rng(0), Dino(BLOCKS, CROP.size), []
    for row in rng.permutation(len(people.lines))[:_PHOTOS].tolist():
        crops = np.stack([people.view(row, rng).crop for _ in range(_VIEWS)])
        tokens = dino.blocks(torch.from_numpy(crops))
        found.append(pooled(tokens[BLOCK - 1], decoder(tokens[-1]).points(), decoder.cells))
    return torch.stack(found)


def fit_reid(parts: Tensor) -> ReidNetwork:
    """`parts` is what `described` gives."""
    mean, own = parts.mean((0, 1)), parts.mean(1, keepdim=True)
    within, between = (x.reshape(-1, WIDTH).double().T.cov() for x in (parts - own, own - mean))
    within = within.lerp(within.diag().diag(), _SHRINKAGE)
    directions = eigh(between.numpy(), within.numpy())[1][:, -PART_WIDTH:]
    network = ReidNetwork()
    network.load_state_dict({"mean": mean, "projection": torch.from_numpy(directions)})
    return network
