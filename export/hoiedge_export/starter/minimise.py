"""Full-batch fitting of a few weights."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional


def minimise(weights: Iterable[Tensor], loss: Callable[[], Tensor], steps: int = 40) -> None:
    optimiser = torch.optim.LBFGS(weights, max_iter=steps, line_search_fn="strong_wolfe")

    def step() -> Tensor:
        optimiser.zero_grad()
        value = loss()
        value.backward()  # type: ignore[no-untyped-call]
        return value

    optimiser.step(step)  # type: ignore[no-untyped-call]


def logistic(cues: Tensor, truth: Tensor) -> nn.Linear:
    """Logistic regression of [N] on [N, cues]."""
    layer, targets = nn.Linear(cues.shape[1], 1), truth.float()[:, None]
    for weight in layer.parameters():
        nn.init.zeros_(weight)
    minimise(
        layer.parameters(),
        lambda: functional.binary_cross_entropy_with_logits(layer(cues), targets),
    )
    return layer.requires_grad_(False)
