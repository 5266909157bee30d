"""AdamW with warm-up and decay, repeatable from a seed, and resumable after a kill."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from rich.console import Console
from rich.progress import track

from hoiedge.core.files import atomic
from hoiedge.errors import HoiEdgeError, InputError, UsageError

Batch = TypeVar("Batch")
History = list[dict[str, float]]
"""Each epoch's mean loss and validation figures."""
log = logging.getLogger("hoiedge.train")


@dataclass(frozen=True)
class Schedule:
    epochs: int
    learning_rate: float
    weight_decay: float = 0.01
    warm_up: float = 0.05
    """The share of training over which the rate rises; it then falls along a cosine."""
    seed: int = 0
    exponential: bool = False
    """Fall exponentially to a tenth instead, as in the paper."""

    def rate(self, progress: float) -> float:
        if progress < self.warm_up:
            return self.learning_rate * progress / self.warm_up
        decayed = (progress - self.warm_up) / (1 - self.warm_up)
        if self.exponential:
            return self.learning_rate * math.pow(0.1, decayed)
        return self.learning_rate * (0.01 + 0.495 * (1 + math.cos(math.pi * decayed)))


def read_checkpoint(path: Path) -> dict[str, Any]:
    """What `fit` saved: the weights are under "model"."""
    try:
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    except Exception as error:  # a damaged archive can raise nearly anything
        raise InputError(f"{path} is damaged; delete it, and train again") from error


def fit(
    model: torch.nn.Module,
    schedule: Schedule,
    batches: Callable[[np.random.Generator], Sequence[Batch]],
    loss: Callable[[Batch], torch.Tensor],
    validate: Callable[[], Mapping[str, float]] = dict,
    checkpoint: Path | None = None,
    on_epoch: Callable[[History], object] | None = None,
) -> History:
    """Train `model` in place, on whichever device it is.

    `batches` draws one epoch. Where `checkpoint` exists, training goes on from it, and ends with
    the weights that an uninterrupted run would have.
    """
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    optimiser = torch.optim.AdamW(trained, weight_decay=schedule.weight_decay, fused=True)
    history: History = []
    if checkpoint and checkpoint.exists():
        saved = read_checkpoint(checkpoint)
        if Schedule(**saved["schedule"]) != schedule:
            raise UsageError(f"{checkpoint} is from a run with other settings: {saved['schedule']}")
        model.load_state_dict(saved["model"])
        optimiser.load_state_dict(saved["optimiser"])
        history = saved["history"]
        log.info("resuming after epoch %d", len(history))

    console = Console(stderr=True)
    for epoch in range(len(history), schedule.epochs):
        rng = np.random.default_rng([schedule.seed, epoch])
        torch.manual_seed(int(rng.integers(1 << 62)))
        drawn, total = batches(rng), 0.0
        title = f"epoch {epoch + 1}/{schedule.epochs}"
        model.train()
        shown = track(
            drawn, title, console=console, transient=True, disable=not console.is_terminal
        )
        for step, batch in enumerate(shown, 1):
            for group in optimiser.param_groups:
                group["lr"] = schedule.rate((epoch + step / len(drawn)) / schedule.epochs)
            value = loss(batch)
            optimiser.zero_grad()
            value.backward()  # type: ignore[no-untyped-call]
            torch.nn.utils.clip_grad_norm_(trained, 5.0, foreach=True)
            optimiser.step()
            total += value.item()
        if not math.isfinite(total):
            raise HoiEdgeError(f"the loss diverged in {title}; lower the learning rate")
        model.eval()
        with torch.no_grad():
            figures = {"loss": total / len(drawn), **validate()}
        history.append({name: float(figure) for name, figure in figures.items()})
        log.info("%s: %s", title, ", ".join(f"{k} {v:.4f}" for k, v in figures.items()))
        if checkpoint:
            state = {"model": model.state_dict(), "optimiser": optimiser.state_dict()}
            with atomic(checkpoint) as draft:
                torch.save({**state, "schedule": asdict(schedule), "history": history}, draft)
        if on_epoch:
            on_epoch(history)
    model.eval()
    return history
