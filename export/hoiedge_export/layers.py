"""Pieces that several exported networks share."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from hoiedge.bundles.hub import fold_norm

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


def normalise(
    images: Tensor,
    mean: Sequence[float] = IMAGENET_MEAN,
    deviation: Sequence[float] = IMAGENET_DEVIATION,
) -> Tensor:
    """BGR bytes [N, H, W, 3] as standardised RGB [N, 3, H, W]."""
    blue, green, red = images.float().permute(0, 3, 1, 2).split(1, 1)  # type: ignore[no-untyped-call]
    gain = torch.tensor([1 / 255 / d for d in deviation], device=images.device)
    shift = torch.tensor(
        [m / d for m, d in zip(mean, deviation, strict=True)], device=images.device
    )
    return torch.cat([red, green, blue], 1) * gain.view(3, 1, 1) - shift.view(3, 1, 1)


def fold_batch_norms(network: nn.Module) -> None:
    """Merge each batch norm into the convolution declared just before it, in place."""
    for parent in list(network.modules()):
        for (_, conv), (name, norm) in pairwise(list(parent.named_children())):
            plain = hasattr(norm, "running_var") and not list(norm.children())
            if isinstance(conv, nn.Conv2d) and conv.bias is None and plain:
                parts = [
                    getattr(norm, p) for p in ("weight", "bias", "running_mean", "running_var")
                ]
                kernel, gain, shift, mean, variance = (
                    p.detach().numpy() for p in (conv.weight, *parts)
                )
                folded = fold_norm(kernel, gain, shift, mean, variance, getattr(norm, "eps", 1e-5))
                conv.weight, conv.bias = (nn.Parameter(torch.from_numpy(v)) for v in folded)
                setattr(parent, name, nn.Identity())
