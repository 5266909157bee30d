"""Forgets a person's past when it is all that keeps them from being recognised."""

from hoiedge.intent.energy import Energy, Evidence
from hoiedge.intent.features import FeatureReader, FrameFeatures
from hoiedge.intent.frames import Frame
from hoiedge.intent.handling import MEMORY

_TRIAL = MEMORY / 2
"""Seconds."""


class RestartingEnergy:
    """Weighs one person's frames.

    Running means would take minutes to forget an unknown activity. So while the person is unlike
    their likeliest task, new means are started on trial, and replace the old if they fit a task.
    """

    def __init__(self, energy: Energy) -> None:
        self._energy = energy
        self._restarted: FeatureReader | None = None
        self._trial: tuple[float, FeatureReader] | None = None

    def weigh(self, frame: Frame, features: FrameFeatures) -> Evidence:
        """`features` are those since the person's first frame."""
        features = self._restarted.read(frame) if self._restarted else features
        evidence = self._energy.weigh(frame, features)
        if _fits(evidence):
            self._trial = None
            return evidence
        start, reader = self._trial = self._trial or (frame.time, FeatureReader())
        fresh = reader.read(frame)
        if frame.time - start >= _TRIAL:
            self._trial = None
            if _fits(renewed := self._energy.weigh(frame, fresh)):
                self._restarted = reader
                return renewed
        return evidence


def _fits(evidence: Evidence) -> bool:
    if evidence.history is None:
        return not evidence.unlike.all()
    return not evidence.unlike[evidence.history.argmin()]
