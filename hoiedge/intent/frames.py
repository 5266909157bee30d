"""What the model is given, whatever it came from. Pixels are those of the colour picture."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hoiedge.core.arrays import Array, Floats, Image
from hoiedge.results import Box, Entity, Point

HEAD_METRES = 0.22
"""The side of a head's box: the ruler for pictures without depth."""


@dataclass(frozen=True, slots=True)
class Pinhole:
    """A pinhole camera, in pixels."""

    fx: float
    fy: float
    cx: float
    cy: float

    def project(self, points: Array) -> Floats:
        """[..., 3] metres to [..., 2] pixels; NaN behind the camera."""
        depth = np.where(points[..., 2:] > 1e-3, points[..., 2:], np.nan)
        return np.asarray(points[..., :2] / depth * (self.fx, self.fy) + (self.cx, self.cy))

    def lift(self, pixels: Array, depth: Array) -> Floats:
        """[..., 2] pixels at [...] metres of depth to [..., 3] metres."""
        slopes = (pixels - (self.cx, self.cy)) / (self.fx, self.fy)
        return np.concatenate([slopes * depth[..., None], depth[..., None]], -1)


@dataclass(frozen=True, slots=True)
class Frame:
    """One person and their surroundings at one moment. Whatever was not observed is None."""

    time: float
    skeleton: Floats | None = None
    """As `hoiedge.intent.skeleton` describes it."""
    head: Box | None = None
    hands: tuple[Point | None, Point | None] = (None, None)
    gaze: Point | None = None
    """Where a gaze estimator says the person looks. It takes the regressor's place."""
    facing: tuple[float, float, float] | None = None
    """The same estimator's 3D direction."""
    objects: tuple[Entity, ...] | None = None
    """Empty where a detector found nothing, None where none ran."""
    size: tuple[int, int] | None = None
    camera: Pinhole | None = None
    """Given only if the skeleton is measured from this camera."""
    color: Callable[[], Image] | None = None
    depth: Callable[[], Floats] | None = None
    """Metres, NaN in holes, registered to the colour picture. Both may be of any resolution."""
    intention: str | None = None
    """This and the rest are labels."""
    task: str | None = None
    attention: tuple[float, ...] | None = None
    """A pixel, or a point in metres."""

    @property
    def occupied(self) -> bool:
        """Whether anything of the person is seen."""
        joints = self.skeleton is not None and bool(np.isfinite(self.skeleton).any())
        return joints or self.head is not None or any(self.hands)


@dataclass(frozen=True)
class Recording:
    name: str
    frames: tuple[Frame, ...]
    """In order of time."""
    subject: str | None = None
