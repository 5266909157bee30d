"""The image encoder, and the allowance that keeps its cost bounded."""

import math

import numpy as np

from hoiedge.backends.offer import require
from hoiedge.core.arrays import Floats, Image
from hoiedge.core.boxes import centres, sizes
from hoiedge.core.engine import Engine
from hoiedge.core.scaling import scaled
from hoiedge.core.stage import Request, Work
from hoiedge.results import PERSON, Entity


def region(image: Image, entity: Entity, side: int) -> Image:
    """[side, side, 3]: a person with what is within reach, or an object with the hand on it."""
    box = np.array(entity.box)
    extent = sizes(box)
    if entity.label == PERSON:
        half = np.maximum(extent / 2 + 0.12 * extent.max(), 0.42 * extent.max())
    else:
        half = np.maximum(extent / 2 + 0.25 * extent.max(), max(0.55 * extent.max(), 20))
    limits = np.array(image.shape[1::-1])
    left, top = (centres(box) - half).round().clip(0, limits - 1).astype(int)
    right, bottom = (centres(box) + half).round().clip((left + 1, top + 1), limits).astype(int)
    return scaled(image[top:bottom, left:right], side, side)


class Encoder:
    def __init__(self, engine: Engine, side: int) -> None:
        require("encoder", "input", engine.inputs, {"crops"})
        require("encoder", "output", ("embeddings",), set(engine.outputs))
        self._engine = engine
        self._side = side

    def embed(self, image: Image, entity: Entity) -> Work[Floats]:
        """One crop a run: in INT8, the crops of a batch would change each other's rounding."""
        outputs = yield Request(self._engine, {"crops": region(image, entity, self._side)[None]})
        embedding: Floats = outputs["embeddings"][0]
        return embedding


class Allowance:
    """A token bucket on the video's clock. It starts full, since a photo has only one keyframe."""

    def __init__(self, rate: float, burst: int) -> None:
        self._rate, self._burst = rate, burst
        self._left = 0.0
        self._time = -math.inf

    def take(self, time: float, wanted: int) -> int:
        """How many of the runs that are wanted may be made now."""
        self._left = min(self._burst, self._left + self._rate * (time - self._time))
        self._time = time
        granted = min(wanted, int(self._left + 0.05))
        self._left -= granted
        return granted
