"""What is known of one person or object."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from hoiedge.core.arrays import Floats, Image
from hoiedge.core.boxes import sizes
from hoiedge.results import PERSON, Box, Entity
from hoiedge.tracking.appearance import Memory
from hoiedge.tracking.figure import Figure

SHOWN = 0.45
"""The support from which a track is reported: a steady one outlasts 0.8 s without a detection."""
_VOTE_MEMORY = 5.0
_COURSE_MEMORY = 0.3
_COASTING = 2.0
"""Seconds over which a hidden track is taken to come to rest."""
_ASPECT_GAIN = 0.4
_UPRIGHT = 0.7
"""The width, in heights, up to which a person may be walking."""


@dataclass(eq=False)
class Track:
    label: str
    box: Floats
    seen: float
    """When it was last detected."""
    score: float = 0
    support: float = 0
    """0 to 1: how surely the detector has seen it of late. What is not there tends to flicker."""
    id: int = 0
    """0 until the track is first reported, so that flickers use up no numbers."""
    missed: bool = False
    glimpsed: bool = False
    """Whether it was missed, but a detection too weak to support it lay in its place."""
    pose: Entity | None = None
    """The latest detection, if it came with a head or hands."""
    votes: dict[str, float] = field(default_factory=dict)

    velocity: Floats = field(default_factory=lambda: np.zeros(2))
    """In the picture, as of the latest frame. Like the next two, in pixels per second."""
    speed: float = 0
    """Its top speed over the scenery of late."""
    course: Floats = field(default_factory=lambda: np.zeros(2))
    """Its velocity over the scenery from detection to detection."""
    anchor: Floats = field(default_factory=lambda: np.zeros(4))
    """Its latest detected box, less the camera's shift at that time."""
    anchored: float = -math.inf
    born: float = 0
    template: Image | None = None
    covered: bool = False
    """Whether something else is in front of it, so that the flow would follow that instead."""

    memory: Memory = field(default_factory=Memory)
    """People only, as is all that follows."""
    figure: Figure | None = None
    """As of the latest detection, if the person network looked at it."""
    rival: float = 0
    """The greatest likeness to them of someone who was in view at the same time."""
    growths: tuple[float, float] = (0, 0)
    """Of the logarithm of their height per second, between the last three detections."""
    aspect: float = 0
    """Their usual width over their height while they stay upright; else 0."""

    def observe(self, label: str, score: float, time: float) -> None:
        fade = math.exp((self.seen - time) / _VOTE_MEMORY)
        self.votes = {name: weight * fade for name, weight in self.votes.items()}
        self.votes[label] = self.votes.get(label, 0) + score
        # The margin keeps a class that is as likely as another from alternating with it.
        if self.votes[label] > 1.3 * self.votes.get(self.label, 0):
            self.label = label
        self.score, self.seen, self.missed = score, time, False

    def place(self, box: Floats, template: Image, camera: Floats, time: float) -> None:
        """Move it to where it was detected."""
        shift, elapsed = np.concatenate([camera, camera]), time - self.anchored
        if 0 < elapsed < math.inf:
            # One edge alone moves when it is being covered, or takes a stride; both must agree.
            edges = ((box - shift - self.anchor) / elapsed).reshape(2, 2)
            before = edges.mean(0) if self.anchored == self.born else self.course
            course = before.clip(edges.min(0), edges.max(0))
            self.course = course + (before - course) * math.exp(-elapsed / _COURSE_MEMORY)
        if self.label == PERSON:
            self._note_shape(box, elapsed)
        self.box, self.template, self.covered = box, template, False
        self.anchor, self.anchored = box - shift, time

    def _note_shape(self, box: Floats, elapsed: float) -> None:
        width, height = sizes(box).tolist()
        if 0 < elapsed < math.inf:
            self.growths = self.growths[1], math.log(height / sizes(self.anchor)[1]) / elapsed
        usual = self.aspect or width / height
        self.aspect = (
            usual + _ASPECT_GAIN * (width / height - usual) if width < _UPRIGHT * height else 0
        )

    def entity(self, box: Box) -> Entity:
        if self.pose is None:
            return Entity(self.id, self.label, box, self.score)
        return replace(self.pose.moved_to(box), id=self.id, score=self.score)


def track_boxes(tracks: Iterable[Track]) -> Floats:
    return np.array([track.box for track in tracks], float).reshape(-1, 4)


def expected_boxes(tracks: list[Track], camera: Floats, time: float) -> Floats:
    """Where the tracks would be had they kept their course since they were detected."""
    elapsed = time - np.array([track.anchored for track in tracks])
    travel = _COASTING * -np.expm1(-elapsed / _COASTING)
    shifts = camera + np.array([track.course for track in tracks]) * travel[:, None]
    return np.asarray(np.array([track.anchor for track in tracks]) + np.hstack([shifts, shifts]))
