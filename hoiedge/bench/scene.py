"""A generated scene with known tracks, for timing and checking without a video."""

from collections.abc import Sequence

import cv2
import numpy as np

from hoiedge.core.arrays import Image
from hoiedge.relations.keyframe import spot
from hoiedge.results import PERSON, Entity, Gaze

SIZE = (1280, 720)
_PAN = 60
"""Pixels a second."""


class GeneratedScene:
    """People and objects that drift about the picture. The same arguments give the same scene."""

    def __init__(
        self, people: int, objects: int, labels: Sequence[str], seed: int = 0, fixed: bool = False
    ) -> None:
        """The objects' classes are drawn from `labels`. If `fixed`, only the people move."""
        self._fixed = fixed
        self._speeds = np.repeat([0.2, 0 if fixed else 0.2], (people, objects))[:, None]
        rng = np.random.default_rng(seed)
        things = [label for label in labels if label != PERSON]
        self._labels = [PERSON] * people + [str(name) for name in rng.choice(things, objects)]
        self._sizes = np.concatenate(
            [
                rng.uniform((0.12, 0.5), (0.25, 0.9), (people, 2)),
                rng.uniform(0.05, 0.3, (objects, 2)),
            ]
        )
        self._phases = rng.uniform(0, 2 * np.pi, (people + objects, 4))
        # A plain box would give the tracker's optical flow nothing to follow.
        self._textures = rng.integers(0, 256, (people + objects, 8, 8, 3), np.uint8)
        backdrop = rng.integers(0, 256, (18, 32, 3), np.uint8)
        self._backdrop = cv2.resize(backdrop, SIZE, interpolation=cv2.INTER_CUBIC)

    def entities(
        self, time: float, size: tuple[int, int] = SIZE, gaze: bool = True
    ) -> tuple[Entity, ...]:
        """The tracks in a picture of `size`. People have heads; with `gaze`, all else too."""
        swing = 0.5 + 0.5 * np.sin(self._phases + self._speeds * time)
        corners = swing[:, :2] * (1 - self._sizes)
        boxes = np.concatenate([corners, corners + self._sizes], 1) * (*size, *size)
        entities = []
        for row, label in enumerate(self._labels):
            left, top, right, bottom = boxes[row].tolist()
            head = target = hand = None
            if label == PERSON:
                margin = 0.3 * (right - left)
                head = left + margin, top, right - margin, top + 0.2 * (bottom - top)
                x, y = swing[row, 2:].tolist()
                if gaze:
                    target = Gaze((x * size[0], y * size[1]), heatmap=spot(x, y))
                    hand = left, (top + bottom) / 2
            box = left, top, right, bottom
            entities.append(Entity(row + 1, label, box, 1.0, head, target, (hand, None)))
        return tuple(entities)

    def frame(self, time: float) -> Image:
        image = np.roll(self._backdrop, 0 if self._fixed else -round(_PAN * time), 1)
        for entity, texture in zip(self.entities(time, gaze=False), self._textures, strict=True):
            left, top, right, bottom = map(int, entity.box)
            image[top:bottom, left:right] = cv2.resize(texture, (right - left, bottom - top))
        return np.asarray(image, np.uint8)
