"""What the model reports of one person at one moment."""

from dataclasses import dataclass
from typing import Any

TERMS = (
    "pose",
    "patch",
    "objects",
    "direction",
    "relation",
    "dynamics",
    "transitions",
    "motion",
    "history",
)
"""The terms of the energy. The last two are not in the paper."""


@dataclass(frozen=True, slots=True)
class Intent:
    """A person's attention, intention and task. What is unknown is None."""

    intention: str
    task: str
    confidence: float
    """How likely `task` is, among the tasks that the model knows."""
    next_intention: str | None = None
    """None where the task is likeliest to end."""
    direction: tuple[float, float, float] | None = None
    """Of the attention, a unit vector from the head: x right, y down, z away from the camera."""
    point: tuple[float, float, float] | None = None
    """Where the attention rests, in metres from the camera."""
    pixel: tuple[float, float] | None = None
    objects: tuple[int, ...] = ()
    """The ids of the objects that the intention is about."""
    left_out: tuple[str, ...] = ()
    """The terms whose inputs this frame, or the model's training data, lacked."""

    def __str__(self) -> str:
        ahead = f", next {self.next_intention}" if self.next_intention else ""
        return f"{self.intention} ({self.task} {self.confidence:.2f}{ahead})"

    def to_dict(self) -> dict[str, Any]:
        return {
            "intention": self.intention,
            "task": self.task,
            "confidence": round(self.confidence, 3),
            "next_intention": self.next_intention,
            "direction": _rounded(self.direction, 3),
            "point": _rounded(self.point, 3),
            "pixel": _rounded(self.pixel, 1),
            "objects": list(self.objects),
            "left_out": list(self.left_out),
        }


def _rounded(values: tuple[float, ...] | None, digits: int) -> list[float] | None:
    return None if values is None else [round(value, digits) for value in values]
