"""Full-batch fitting of a few weights."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor


def minimise(weights: Iterable[Tensor], loss: Callable[[], Tensor], steps: int = 40) -> None:
    optimiser = torch.optim.LBFGS(weights, max_iter=steps, line_search_fn="strong_wolfe")

    def step() -> Tensor:
        optimiser.zero_grad()
        value = loss()
        value.backward()  # type: ignore[no-untyped-call]
        return value

    optimiser.step(step)  # type: ignore[no-untyped-call]
