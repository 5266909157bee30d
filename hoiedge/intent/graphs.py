"""A graph per task: its intentions, how long each lasts and which follows which."""

from dataclasses import dataclass

from hoiedge.core.arrays import Array, Floats, Ints


@dataclass(frozen=True)
class TaskGraph:
    intentions: Ints
    """[K]: the task's own, among the model's. No other is possible in it."""
    first: Floats
    """[K]: the probability of starting with each."""
    following: Floats
    """[K, K]: the probability of each next intention when one ends; 0 on the diagonal."""
    durations: Floats
    """[K] mean seconds."""
    final: Array
    """[K]: whether the task more often ends with it than goes on to its likeliest successor."""
