"""Two arms that reach into the picture are one person, though a detector boxes each of them."""

import math
from dataclasses import replace

import numpy as np

from hoiedge.core.boxes import areas, boxes_of, intersection
from hoiedge.core.stage import Observation, Work
from hoiedge.results import PERSON, Entity

_HIPS_AND_LEGS = slice(7, None)
_EDGE = 0.02
"""Of the picture: how near its edge an arm's box must come."""
_MEMORY = 3.0
"""Seconds for which the person keeps their ID while both arms are out of view."""


class ArmJoining:
    """For a camera on a robot or above a bench. More than two arms are left as they are."""

    def __init__(self) -> None:
        self._arms: set[int] = set()
        self._heads: set[int] = set()
        self._id, self._seen = 0, -math.inf

    def step(self, seen: Observation) -> Work[Observation]:
        yield from ()
        if not seen.adopt:  # given tracks are taken as they are
            return seen
        if seen.keyframe:
            self._arms = self._find_arms(seen)
        arms = [entity for entity in seen.entities if entity.id in self._arms]
        others = [entity for entity in seen.entities if entity.id not in self._arms]
        if not arms:
            return seen
        if seen.time - self._seen > _MEMORY or any(other.id == self._id for other in others):
            self._id = arms[0].id
        self._seen = seen.time
        boxes = boxes_of(arms)
        largest = arms[int(areas(boxes).argmax())]
        box = (*boxes[:, :2].min(0).tolist(), *boxes[:, 2:].max(0).tolist())
        person = replace(largest, id=self._id, box=box)
        wrists = [
            hand for arm in _innermost(arms) for hand in [arm.hands[0] or arm.hands[1]] if hand
        ]
        if len(wrists) == 2:
            # Someone who reaches in from the top has their left hand on the picture's right.
            from_top = box[1] < seen.size[1] - box[3]
            left, right = sorted(wrists, reverse=from_top)
            person = replace(person, hands=(left, right))
        entities = tuple(sorted([person, *others], key=lambda entity: entity.id))
        traits = {**seen.traits, self._id: seen.traits_of(largest.id)}
        return replace(seen, entities=entities, traits=traits)

    def _find_arms(self, seen: Observation) -> set[int]:
        """All the people in view, if they are nothing but one or two arms."""
        people = [entity for entity in seen.entities if entity.label == PERSON]
        if any(person.id in seen.given for person in people):
            return set()
        heads_before, self._heads = self._heads, {person.id for person in people if person.head}
        if seen.time - self._seen <= _MEMORY:
            # The person network now and then makes out a head or a hip in a hand.
            alone = self._heads.isdisjoint(heads_before)
        else:
            alone = all(_is_arm(person, seen) for person in people)
        return {p.id for p in people} if alone and len(_innermost(people)) <= 2 else set()


def _is_arm(person: Entity, seen: Observation) -> bool:
    joints = seen.traits_of(person.id).joints
    if person.head or joints is None or joints[_HIPS_AND_LEGS, 2].any():
        return False
    box, size = np.array(person.box), np.array(seen.size)
    return bool(any(person.hands) and min(*box[:2] / size, *(1 - box[2:] / size)) < _EDGE)


def _innermost(arms: list[Entity]) -> list[Entity]:
    """Without a box around both arms, where each also has one of its own."""
    boxes = boxes_of(arms)
    contains = intersection(boxes[:, None], boxes) > 0.8 * areas(boxes)
    contains &= areas(boxes)[:, None] > areas(boxes)
    return [arm for arm, inner in zip(arms, contains, strict=True) if not inner.any()]
