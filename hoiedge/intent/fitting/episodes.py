"""Labelled recordings, cut wherever the task changes, with their features worked out once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from hoiedge.core.arrays import Floats, Ints
from hoiedge.intent.features import FeatureReader, FrameFeatures
from hoiedge.intent.frames import Frame, Recording


@dataclass(frozen=True)
class Episode:
    """Only the frames in which the person is seen."""

    task: str | None
    subject: str | None
    frames: tuple[Frame, ...]
    features: tuple[FrameFeatures, ...]

    @property
    def times(self) -> Floats:
        return np.array([frame.time for frame in self.frames])

    def labels(self, intentions: Sequence[str]) -> Ints:
        """Each frame's intention as an index; -1 where it has none."""
        rows: dict[str | None, int] = {name: row for row, name in enumerate(intentions)}
        return np.array([rows.get(frame.intention, -1) for frame in self.frames], int)


def episodes_of(recordings: Iterable[Recording]) -> list[Episode]:
    episodes = []
    for recording in recordings:
        reader = FeatureReader()
        seen = [(frame, reader.read(frame)) for frame in recording.frames if frame.occupied]
        for task, run in groupby(seen, lambda pair: pair[0].task):
            frames, features = zip(*run, strict=True)
            episodes.append(Episode(task, recording.subject, frames, features))
    return episodes


def thinned(times: Floats, period: float) -> Ints:
    """The first frame of every `period` seconds. Closer frames are near duplicates."""
    return np.unique((times - times[0] + 1e-6) // period, return_index=True)[1]
