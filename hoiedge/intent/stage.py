"""Intents for the people of a video stream, from what the pipeline sees of them."""

from dataclasses import replace

import numpy as np

from hoiedge.core.arrays import Image
from hoiedge.core.clocks import Stopwatch
from hoiedge.core.stage import Observation, Work
from hoiedge.intent.decoding import Decoder, Recogniser
from hoiedge.intent.frames import Frame
from hoiedge.intent.skeleton import from_order
from hoiedge.results import PERSON, Entity, Intent, Result

_LEAST_CONFIDENCE = 0.3
"""A joint of less confidence counts as missing."""
_ABSENCE = 10.0
"""Seconds after which a person who has not been seen is forgotten."""


def frame_of(person: Entity, result: Result | Observation, image: Image | None) -> Frame:
    """One person's part of a result."""
    joints = person.skeleton
    if joints is not None:
        joints = from_order(
            np.where(joints[:, 3:] >= _LEAST_CONFIDENCE, joints[:, :3], np.nan), "upper_body"
        )
    gaze = person.gaze
    # A gaze that leaves the picture still has a direction, but its point means nothing.
    inside = gaze and (gaze.in_frame is None or gaze.in_frame >= 0.5)
    return Frame(
        time=result.time,
        skeleton=joints,
        head=person.head,
        hands=person.hands,
        gaze=gaze.point if gaze and inside else None,
        facing=gaze.direction if gaze else None,
        objects=tuple(entity for entity in result.entities if entity.label != PERSON),
        size=result.size,
        color=None if image is None else lambda: image,
    )


class IntentStage:
    """One stream's people. It decides on each keyframe at once, and repeats that until the next."""

    def __init__(self, recogniser: Recogniser, stopwatch: Stopwatch) -> None:
        self._stopwatch = stopwatch
        self._recogniser = recogniser
        self._people: dict[int, tuple[float, Decoder, Intent | None]] = {}

    def step(self, seen: Observation) -> Work[Observation]:
        """Puts an `intent` on each person of whom enough is seen."""
        yield from ()
        with self._stopwatch.lap("intent"):
            self._people = {k: v for k, v in self._people.items() if seen.time - v[0] <= _ABSENCE}
            return replace(seen, entities=tuple(self._with_intent(e, seen) for e in seen.entities))

    def _with_intent(self, entity: Entity, seen: Observation) -> Entity:
        known = self._people.get(entity.id)
        if entity.label == PERSON and seen.keyframe:
            decoder = known[1] if known else Decoder(self._recogniser)
            ((_, intent),) = decoder.push(frame_of(entity, seen, seen.image))
            known = self._people[entity.id] = seen.time, decoder, intent
        return replace(entity, intent=known[2]) if known else entity
