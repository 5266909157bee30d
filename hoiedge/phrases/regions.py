"""Where a thing that a person handles may be, although the detector has no class for it."""

from itertools import zip_longest

import numpy as np

from hoiedge.core.arrays import Array, Floats
from hoiedge.core.boxes import areas, boxes_of, centres, gap, sizes
from hoiedge.core.stage import Observation
from hoiedge.results import PERSON, Entity

HAND = "hand"
"""The label of a region that no detection stands behind."""
_ELBOWS = slice(3, 5)


def hands_of(person: Entity, seen: Observation) -> tuple[Floats, float]:
    """The wrists [hands, 2], or else the middle of the box; and the head's height as a unit."""
    box = np.array(person.box)
    hands = np.array([*filter(None, person.hands)] or centres(box)[None], np.float32)
    return hands, seen.traits_of(person.id).head_size or float(sizes(box).max()) / 5


def touched(boxes: Floats, person: Entity, seen: Observation) -> Array:
    hands, unit = hands_of(person, seen)
    return np.asarray(gap(boxes[:, None], np.hstack([hands, hands])).min(1) < 0.5 * unit)


def regions_at_hands(person: Entity, seen: Observation) -> list[Entity]:
    """Detections at the hands, the strongest first, in turn with boxes around the hands."""
    unit, joints = hands_of(person, seen)[1], seen.traits_of(person.id).joints
    others = (*seen.entities, *seen.candidates)
    things = [e for e in others if e.label != PERSON and e.id not in seen.given]
    boxes = boxes_of(things)
    fitting = np.flatnonzero(
        touched(boxes, person, seen) & (areas(boxes) < 2 * areas(np.array(person.box)))
    )
    detected = sorted((things[row] for row in fitting), key=lambda thing: -thing.score)

    grips = [
        np.add(hand, 0.5 * visible * np.subtract(hand, elbow))  # what is held lies beyond the wrist
        for hand, (*elbow, visible) in zip(
            person.hands, () if joints is None else joints[_ELBOWS], strict=False
        )
        if hand
    ]
    around = np.reshape([[grip - 0.7 * unit, grip + 0.7 * unit] for grip in grips], (-1, 4))
    clipped = around.clip(0, seen.size * 2)
    guessed = [Entity(0, HAND, tuple(box.tolist())) for box in clipped if areas(box) > 0]
    return [region for pair in zip_longest(detected, guessed) for region in pair if region]
