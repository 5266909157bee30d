"""The interface between the runtime and whatever runs its graphs."""

from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any, Protocol

Tensor = Any
"""A NumPy array, or a back end's handle on a tensor that stays on its device."""
REPEATABLE = ContextVar("repeatable", default=True)
"""Whether this thread's results must be the same to the last bit, whatever else is running."""


class Engine(Protocol):
    """One loaded graph. It holds no stream's state and may be called from any thread."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]

    def run(self, offered: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Run on those of the offered tensors that the graph names as its inputs.

        Outputs are NumPy arrays that the caller owns, except for the graph's `resident` ones,
        which may be handles that only an engine of the same back end can take.
        """
