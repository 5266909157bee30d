"""A user's detector once it has our inputs and outputs, and before it goes into a bundle."""

from dataclasses import dataclass

import onnx

from hoiedge.bundles.manifest import Resize
from hoiedge.detection.detector import MIN_SIDE

OUTPUTS = ("boxes", "scores", "classes")
Size = tuple[int, int]
"""Width and height."""


@dataclass(frozen=True)
class WrappedDetector:
    model: onnx.ModelProto
    """In FP32."""
    labels: tuple[str, ...]
    resize: Resize
    low: float
    high: float
    overlap: float
    origin: str = ""


def dimensions(resize: Resize) -> dict[str, tuple[int, int, int]]:
    """The sizes that the graph's input may take. Only `fit` leaves them to the frame."""
    if resize.mode != "fit":
        return {}
    long, short = resize.size
    return {"height": (MIN_SIDE, short, long), "width": (MIN_SIDE, long, long)}
