"""The form that every reader gives: clips, each with its labelled moments."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hoiedge.core.clocks import Cadence
from hoiedge.results import PERSON, Entity

Triplet = tuple[int, str, int]
"""A subject's ID, a predicate and an object's ID."""

_MOST_SLACK = 0.25
"""Seconds by which a moment may miss a horizon and still stand for it."""


@dataclass(frozen=True, slots=True)
class Moment:
    """One labelled frame. Whatever is not among its triplets is not happening."""

    place: str
    """The file and line, for messages."""
    time: float
    entities: tuple[Entity, ...]
    triplets: frozenset[Triplet]
    size: tuple[int, int] | None = None
    frame: int | None = None
    """The frame's index in the clip's source, where that and not the time identifies it."""
    picture: Path | None = None
    """The frame's own file, in a data set that comes as pictures."""


@dataclass(frozen=True)
class Clip:
    name: str
    source: Path | None
    """A video or a folder of frames; None where the labels name none, or name pictures."""
    moments: tuple[Moment, ...]
    """In order of time."""
    folder_rate: float | None = None

    def keyframes(self, rate: float) -> list[Moment]:
        """The moments that a stream with this keyframe rate would pick."""
        cadence = Cadence(rate)
        return [moment for moment in self.moments if cadence.due(moment.time)]

    def ahead(self, moment: Moment, horizon: float) -> Moment | None:
        """The moment that is `horizon` seconds after this one, if that is labelled."""
        time = moment.time + horizon
        row = bisect_left(self.moments, time, key=lambda other: other.time)
        nearest = min(self.moments[max(row - 1, 0) : row + 1], key=lambda m: abs(m.time - time))
        return nearest if abs(nearest.time - time) <= min(horizon / 4, _MOST_SLACK) else None


@dataclass(frozen=True)
class Dataset:
    clips: tuple[Clip, ...]
    exclusive: tuple[str, ...] = ()
    """Predicates of which exactly one holds for each pair."""
    timed: bool = True
    """False where the times only count the labelled frames, so that horizons mean nothing."""

    @property
    def moments(self) -> list[Moment]:
        return [moment for clip in self.clips for moment in clip.moments]

    def class_counts(self) -> Counter[str]:
        return Counter(entity.label for moment in self.moments for entity in moment.entities)

    def predicate_counts(self) -> Counter[str]:
        return Counter(triplet[1] for moment in self.moments for triplet in moment.triplets)

    def classes(self) -> tuple[str, ...]:
        return (PERSON, *sorted(self.class_counts().keys() - {PERSON}))

    def predicates(self) -> tuple[str, ...]:
        return tuple(sorted(self.predicate_counts()))

    def rate(self) -> float | None:
        return usual_rate([moment.time for moment in clip.moments] for clip in self.clips)

    def summary(self) -> str:
        """With every name and its count, among which a slip of the finger stands out."""

        def listed(counts: Counter[str]) -> str:
            return ", ".join(f"{name} {count}" for name, count in counts.most_common())

        return (
            f"{len(self.clips)} clips, {len(self.moments)} labelled frames\n"
            f"classes: {listed(self.class_counts())}\n"
            f"predicates: {listed(self.predicate_counts())}"
        )


def usual_rate(runs: Iterable[Sequence[float]]) -> float | None:
    """How many of these rising times come in a second, gaps aside; None if no run has two."""
    steps = np.concatenate([np.zeros(0), *map(np.diff, runs)])
    if not len(steps):
        return None
    middle = np.sort(steps)[(len(steps) - 1) // 2]
    # Keyframes fall on frames, so their steps vary a little around the period.
    return float(f"{1 / steps[(steps > middle / 1.6) & (steps < middle * 1.6)].mean():.2g}")
