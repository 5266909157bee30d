"""Which people the image encoder looks at, and for how long its verdict stands."""

import math
from dataclasses import dataclass, replace

import numpy as np

from hoiedge.core.arrays import Floats, Image
from hoiedge.core.boxes import boxes_of, centres, gap, sizes
from hoiedge.core.clocks import Stopwatch
from hoiedge.core.stage import Observation, Traits, Work
from hoiedge.relations.encoder import Allowance, Encoder
from hoiedge.results import PERSON, Entity

MIN_PIXELS = 48
_RATE, _BURST = 0.6, 5
"""Runs per detection that the settings ask for, and at once."""
_MOVED = 0.8
"""Head heights by which a joint must move within the person's box to make a new pose."""
_REFRESH = 4.0
"""Seconds after which even an unchanged pose is looked at again."""
_GRACE = 1.6
"""Seconds for which a verdict outlasts its pose, while the person waits for their turn."""


@dataclass
class _Verdict:
    embedding: Floats
    pose: Floats | None
    time: float
    outdated: float = math.inf
    """When the pose changed, or the refresh fell due."""


class PeopleEncoding:
    """Adds an embedding to people's traits. In a crowd they take turns, the near more often."""

    def __init__(
        self, encoder: Encoder, detector_rate: float, stopwatch: Stopwatch, everyone: bool = False
    ) -> None:
        """Unless `everyone`, only those with something within reach are looked at."""
        self._everyone = everyone
        self._encoder = encoder
        self._allowance = Allowance(_RATE * detector_rate, _BURST)
        self._stopwatch = stopwatch
        self._verdicts: dict[int, _Verdict] = {}
        self._start = math.inf

    def step(self, seen: Observation) -> Work[Observation]:
        if not seen.keyframe:
            return seen
        people = [e for e in seen.entities if e.label == PERSON]
        # Where a picture is blank, as in the dark, what the networks make of it means nothing.
        blank = {e.id: Traits() for e in people if _is_blank(seen.image, e)}
        people = [person for person in people if person.id not in blank]
        verdicts = self._verdicts = {e.id: v for e in people if (v := self._verdicts.get(e.id))}
        self._start, waiting = min(self._start, seen.time), []
        for person, extent in _worth_a_look(people, seen, self._everyone):
            verdict = verdicts.get(person.id)
            age = seen.time - (verdict.time if verdict else self._start - _REFRESH)
            if verdict and (age >= _REFRESH or _has_moved(verdict.pose, _pose(person, seen))):
                verdict.outdated = min(verdict.outdated, seen.time)
            if not verdict or verdict.outdated <= seen.time:
                waiting.append((age * extent**2, person))
        waiting.sort(key=lambda item: -item[0])
        for _, person in waiting[: self._allowance.take(seen.time, len(waiting))]:
            with self._stopwatch.lap("encoder"):
                embedding = yield from self._encoder.embed(seen.image, person)
            verdicts[person.id] = _Verdict(embedding, _pose(person, seen), seen.time)
        fresh = {
            id: replace(seen.traits_of(id), embedding=verdict.embedding)
            for id, verdict in verdicts.items()
            if seen.time <= min(verdict.outdated, verdict.time + _REFRESH) + _GRACE
        }
        return replace(seen, traits={**seen.traits, **fresh, **blank})


def _worth_a_look(
    people: list[Entity], seen: Observation, everyone: bool
) -> list[tuple[Entity, float]]:
    """Those who are large enough to judge and not alone, each with their box's longer side."""
    boxes = boxes_of(people)
    extents = sizes(boxes).max(1)
    near = gap(boxes[:, None], boxes_of((*seen.entities, *seen.candidates))) < 2 * extents[:, None]
    rows = np.flatnonzero((extents >= MIN_PIXELS) & (everyone | (near.sum(1) > 1)))
    return [(people[row], float(extents[row])) for row in rows]


def _is_blank(image: Image, person: Entity) -> bool:
    left, top, right, bottom = np.clip(person.box, 0, None).astype(int)
    step = 1 + max(right - left, bottom - top) // 24
    samples = image[top:bottom:step, left:right:step].reshape(-1, 3)
    return not samples.size or bool(np.ptp(samples, axis=0).max() < 8)


def _pose(person: Entity, seen: Observation) -> Floats | None:
    """[joints, 2] in head heights from the box's centre; NaN where unseen."""
    traits = seen.traits_of(person.id)
    if traits.joints is None:
        return None
    places = (traits.joints[:, :2] - centres(np.array(person.box))) / max(traits.head_size, 1)
    is_seen = traits.joints[:, 2:] > 0
    return np.asarray(np.where(is_seen, places, np.nan))


def _has_moved(before: Floats | None, now: Floats | None) -> bool:
    if before is None or now is None:
        return True
    return bool((np.linalg.norm(now - before, axis=1) > _MOVED).any())
