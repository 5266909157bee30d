"""Where attention may rest: rays from the head into a depth image, or a gaze point in a picture."""

from dataclasses import dataclass

import numpy as np

from hoiedge.core import boxes
from hoiedge.core.arrays import Array, Floats
from hoiedge.intent.features import FrameFeatures
from hoiedge.intent.frames import HEAD_METRES, Frame
from hoiedge.intent.skeleton import unit

SPACING = 0.15
"""Radians between neighbouring proposals."""
_FAN = SPACING * (np.indices((5, 5)).reshape(2, -1).T[np.roll(np.arange(25), -12)] - 2)
"""[25, 2], starting with the centre."""
_RANGES = np.geomspace(0.25, 8, 160)
"""Metres along a ray, starting clear of the head."""
_THICKNESS = 0.3
"""Metres. A ray further than this behind a surface passes behind the thing, not into it."""
_PLANE = 1.0
"""Metres behind the head at which a picture without depth is taken to lie."""
_PROBES = np.indices((3, 3)).reshape(2, -1).T - 1


@dataclass(frozen=True, slots=True)
class SightLines:
    """P lines of sight. One that meets nothing has NaN for its point and pixel."""

    directions: Floats
    """[P, 3] unit vectors."""
    points: Floats
    """[P, 3] metres."""
    pixels: Floats
    """[P, 2]"""
    places: Floats
    """[objects, 3]: where the frame's objects are, in the same space; NaN where unknown."""
    measured: bool = True
    """Whether that space is the camera's, and not the stand-in for a picture without depth."""


def from_gaze(frame: Frame, features: FrameFeatures) -> SightLines | None:
    """The frame's own gaze point, with the picture as a flat scene scaled by the head."""
    if frame.gaze is None or np.isnan(features.head).any():
        return None
    pixels = np.vstack([frame.gaze, boxes.centres(boxes.boxes_of(frame.objects or ()))])
    flat = (pixels - features.head[:2]) * HEAD_METRES / features.head[2]
    points = np.column_stack([flat, np.full(len(flat), _PLANE)])
    return SightLines(unit(points[:1]), points[:1], pixels[:1], points[1:], measured=False)


class DepthScene:
    """A frame's surfaces. Without a depth image there are none, and every ray misses."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self._depth = frame.depth() if frame.depth else None
        box = boxes.boxes_of(frame.objects or ())
        self._centres = boxes.centres(box)
        self._places = self._lift(self._centres, boxes.sizes(box) / 6)

    def propose(self, eye: Floats, guess: Floats) -> SightLines:
        """A fan of rays around the guess, which comes first, and a ray to each object ahead."""
        sideways = unit(np.cross(guess, np.eye(3)[1 if abs(guess[1]) < 0.99 else 0]))
        fan = unit(guess + _FAN @ np.array([sideways, np.cross(guess, sideways)]))
        hits = self.cast(eye, fan)
        towards = unit(self._places - eye)
        ahead = towards @ guess > 0.5
        points = np.vstack([hits, self._places[ahead]])
        return SightLines(
            np.vstack([fan, towards[ahead]]), points, self._project(points), self._places
        )

    def labelled(self, eye: Floats) -> SightLines | None:
        """The line of sight that the frame's attention label stands for."""
        if self._frame.attention is None:
            return None
        label = np.array([self._frame.attention], float)
        point = label if label.size == 3 else self._lift(label, np.ones((1, 2)))
        pixel = self._project(label) if label.size == 3 else label
        return SightLines(unit(point - eye), point, pixel, self._places)

    def cast(self, eye: Floats, directions: Floats) -> Floats:
        """[P, 3]: where each ray first enters a surface. It passes over holes."""
        samples = eye + directions[:, None] * _RANGES[:, None]
        behind = samples[..., 2] - self._sample(self._project(samples))
        inside = (behind >= 0) & (behind < _THICKNESS)
        first, rays = inside.argmax(1), np.arange(len(directions))
        last = np.maximum(first - 1, 0)
        before, after = behind[rays, last], behind[rays, first]
        # Between two samples on one surface, the crossing is found by interpolation.
        smooth = (before < 0) & (before > -_THICKNESS) & (after >= 0)
        share = np.where(smooth, after / np.where(smooth, after - before, 1), 0)
        ranges = _RANGES[first] - share * (_RANGES[first] - _RANGES[last])
        points = eye + directions * ranges[:, None]
        is_hit = inside.any(1, keepdims=True)
        return np.asarray(np.where(is_hit, points, np.nan))

    def _project(self, points: Floats) -> Floats:
        camera = self._frame.camera
        return np.nan * points[..., :2] if camera is None else camera.project(points)

    def _sample(self, pixels: Array) -> Floats:
        """Depth at [..., 2] pixels; NaN in holes and outside the picture."""
        if self._depth is None or self._frame.size is None:
            return np.full(pixels.shape[:-1], np.nan)
        shares = (pixels + 0.5) / self._frame.size
        within = np.asarray(((shares >= 0) & (shares < 1)).all(-1))
        cells = (np.where(within[..., None], shares, 0) * self._depth.shape[::-1]).astype(int)
        columns, rows = cells[..., 0], cells[..., 1]
        depths = self._depth[rows, columns]
        return np.asarray(np.where(within, depths, np.nan))

    def _lift(self, pixels: Array, reach: Array) -> Floats:
        """[N, 3], by the median depth of nine probes `reach` pixels apart, skipping holes."""
        if self._frame.camera is None:
            return np.full((len(pixels), 3), np.nan)
        probes = np.sort(self._sample(pixels[:, None] + _PROBES * reach[:, None]))
        middle = (np.isfinite(probes).sum(1) - 1) // 2
        return self._frame.camera.lift(pixels, probes[np.arange(len(pixels)), middle])
