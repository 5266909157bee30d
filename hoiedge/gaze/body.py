"""The person network: from people's crops to their heads, hands and skeletons."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hoiedge.backends.offer import require
from hoiedge.bundles.manifest import CropSpec
from hoiedge.core.arrays import Floats, Image
from hoiedge.core.boxes import boxes_of, sizes
from hoiedge.core.engine import Engine
from hoiedge.core.stage import BODY_JOINTS, Request, Traits, Work
from hoiedge.gaze.crops import crop, windows
from hoiedge.results import JOINTS, Box, Entity, Gaze, Point

HEAD, ELBOWS, WRISTS = 0, slice(3, 5), slice(5, 7)
FINGERS, EYES = slice(len(JOINTS), len(JOINTS) + 2), len(JOINTS) + 2
"""Rows of `Body.points`. Knees and ankles follow, if the network has them."""
OUTPUTS = ("points", "head_sizes", "directions", "skeletons", "actions")
_SEEN = 0.5
_HEAD_WIDTH = 0.85
_MIN_HEAD_PIXELS = 10
_STEADINESS = 0.45
"""Seconds over which head direction and actions are smoothed."""


@dataclass(frozen=True)
class Body:
    """What the network made of a person in `box` at `time`."""

    time: float
    box: Box
    points: Floats
    """[12 or 16, 3]: x, y and confidence of the joints, the fingers, the eyes and the legs."""
    head_size: float
    direction: Floats
    """[3], as long as it is sure."""
    skeleton: Floats
    actions: Floats
    features: Floats | None = None
    appearance: Floats | None = None

    @property
    def has_head(self) -> bool:
        """Whether the head is in view and large enough to judge."""
        return bool(self.points[HEAD, 2] >= _SEEN and self.head_size >= _MIN_HEAD_PIXELS)

    def steadied(self, before: "Body | None") -> "Body":
        if before is None or not before.has_head:
            return self
        kept = math.exp((before.time - self.time) / _STEADINESS)
        return replace(
            self,
            direction=self.direction + kept * (before.direction - self.direction),
            actions=self.actions + kept * (before.actions - self.actions),
        )

    def moved_to(self, box: Box) -> "Body":
        shift = (box[0] + box[2] - self.box[0] - self.box[2]) / 2, box[1] - self.box[1], 0
        return replace(self, box=box, points=self.points + shift)

    def added_to(self, traits: Traits) -> Traits:
        joints = np.zeros((BODY_JOINTS, 3), np.float32)
        known = np.concatenate([self.points[: len(JOINTS)], self.points[EYES + 1 :]])
        joints[: len(known)] = np.where(known[:, 2:] >= _SEEN, known, 0)
        joints[:, 2] = joints[:, 2] > 0
        return replace(
            traits,
            joints=joints,
            head_size=self.head_size,
            features=self.features,
            appearance=self.appearance,
        )

    def orient(self, gaze: Gaze) -> Gaze:
        """The gaze with the eyes' position and the head's direction."""
        length = max(float(np.linalg.norm(self.direction)), 1e-6)
        return replace(
            gaze,
            origin=tuple(self.points[EYES, :2].tolist()),
            direction=tuple((self.direction / length).tolist()),
            confidence=min(length, 1.0),
        )

    def describe(self, person: Entity, actions: Sequence[str]) -> Entity:
        """The person with what they lacked filled in."""
        left, right = (_point(row) for row in self.points[WRISTS])
        skeleton = np.hstack([self.skeleton, self.points[: len(JOINTS), 2:]])
        head = shares = None
        if self.has_head:
            # Nearly every photo that the probe learnt from showed a head.
            shares = dict(zip(actions, self.actions.tolist(), strict=True))
            x, y = ((self.points[HEAD, :2] + self.points[EYES, :2]) / 2).tolist()
            across, down = _HEAD_WIDTH * self.head_size / 2, self.head_size / 2
            head = x - across, y - down, x + across, y + down
        return replace(
            person,
            head=person.head or head,
            hands=person.hands if any(person.hands) else (left, right),
            skeleton=skeleton if person.skeleton is None else person.skeleton,
            actions=person.actions or shares,
        )


def _point(row: Floats) -> Point | None:
    return (float(row[0]), float(row[1])) if row[2] >= _SEEN else None


class PersonNetwork:
    def __init__(self, engine: Engine, spec: CropSpec) -> None:
        require("person", "input", engine.inputs, {"crops", "crop_boxes"})
        require("person", "output", OUTPUTS, set(engine.outputs))
        self.recognises = "appearances" in engine.outputs
        self._engine = engine
        self._spec = spec

    def examine(self, image: Image, people: Sequence[Entity], time: float) -> Work[list[Body]]:
        boxes = boxes_of(people)
        frames = windows(boxes, self._spec)
        within = (boxes - np.tile(frames[:, :2], 2)) / np.tile(sizes(frames), 2)
        crops = np.stack([crop(image, window, self._spec.size) for window in frames])
        found = yield Request(
            self._engine, {"crops": crops, "crop_boxes": within.astype(np.float32)}
        )
        points, head_sizes, *rest = (found[name] for name in OUTPUTS)
        places = frames[:, None, :2] + points[..., :2] * sizes(frames)[:, None]
        points[..., :2] = places
        points[..., 2] *= ((places >= 0) & (places <= image.shape[1::-1])).all(2)
        heights = (head_sizes * sizes(frames)[:, 1]).tolist()
        optional = (found.get(name, [None] * len(people)) for name in ("features", "appearances"))
        parts = zip(people, points, heights, *rest, *optional, strict=True)
        return [Body(time, person.box, *values) for person, *values in parts]
