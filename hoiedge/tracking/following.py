"""Moving tracks from frame to frame, without letting what passes in front carry them off."""

import math
from collections import Counter

import numpy as np

from hoiedge.core.arrays import Array, Floats, Image
from hoiedge.core.boxes import areas, sizes
from hoiedge.results import PERSON
from hoiedge.tracking.appearance import agreement, templates
from hoiedge.tracking.flow import Flow
from hoiedge.tracking.track import Track, expected_boxes, track_boxes

_STEP, _LONGEST_REST = 0.2, 0.12
"""The flow runs when a box may have moved this share of its width, or after these seconds."""
_LONGEST_GUESS = 3.0
_STRUCK_SPEED = 10.0
"""In the thing's widths per second."""
_CLEARLY_BETTER = 0.05
_UNCOVERED = 0.5
"""Both are agreements with a track's template."""
_STAYING = 0.75
"""The share of a box that is in the picture, unless it is on its way out."""
_FASTEST_GROWTH, _WALKING = 0.6, 0.15
"""In a person's heights per second."""
_STRIDE = 0.2
"""Seconds over which a walker's box returns to its usual proportions."""


class Follower:
    def __init__(self) -> None:
        self.flow = Flow()
        self.camera: Floats = np.zeros(2)
        self.size = (0, 0)
        self.time = -math.inf
        """Of the latest frame that the flow saw."""
        self.rest = 0.0
        """Seconds after that for which frames can be passed over."""

    def advance(self, frame: Image, time: float, tracks: list[Track]) -> list[Track]:
        """Move the tracks to this frame, and return those that are lost, and covered people."""
        elapsed, self.time = min(time - self.time, _LONGEST_GUESS), time
        self.size, boxes = (frame.shape[1], frame.shape[0]), track_boxes(tracks)
        guesses = np.array([track.velocity for track in tracks]).reshape(-1, 2) * elapsed
        shifts, camera = self.flow.advance(frame, boxes, guesses)
        self.camera, self.rest = self.camera + camera, _LONGEST_REST
        if not tracks:
            return []
        lost = np.isnan(shifts[:, 0])
        shifts[lost] = camera + (guesses[lost] - camera) * math.exp(-elapsed / 0.2)
        spread = _growth(tracks, boxes, elapsed) / 2
        boxes += np.hstack([shifts - spread, shifts + spread])
        expected = expected_boxes(tracks, self.camera, time)
        covered = self._covered(tracks, boxes, expected)
        boxes[covered] = expected[covered]
        shifts[covered] = (camera + np.array([t.course for t in tracks]) * elapsed)[covered]

        velocities = shifts / max(elapsed, 1e-6)
        speeds = np.maximum(
            np.hypot(*(shifts - camera).T) / max(elapsed, 0.02),
            np.array([track.speed for track in tracks]) * math.exp(-elapsed / 2),
        )
        widths, classes = sizes(boxes).min(1), Counter(track.label for track in tracks)
        for row in np.flatnonzero(lost):
            # An object that vanishes may have been struck, so it is looked for farther away.
            # Skip this when others share its class: a wrong guess would swap their IDs.
            track = tracks[row]
            if classes[track.label] == 1 and track.label != PERSON and not track.missed:
                speeds[row] = max(speeds[row], _STRUCK_SPEED * widths[row])
        for track, *state in zip(tracks, boxes, velocities, speeds, covered, strict=True):
            track.box, track.velocity, track.speed, track.covered = state
        fastest = np.maximum(speeds, np.hypot(*velocities.T)).clip(1e-6)
        self.rest = float((_STEP * widths / fastest).min(initial=_LONGEST_REST))
        lost |= covered & np.array([track.label == PERSON for track in tracks])
        return [tracks[row] for row in np.flatnonzero(lost)]

    def has_left(self, track: Track) -> bool:
        """Whether a track that the detector has missed was on its way out of the picture."""
        return bool(areas(track.box.clip(0, self.size * 2)) < _STAYING * areas(track.box))

    def templates(self, boxes: Floats) -> Image:
        return templates(self.flow.picture, boxes * self.flow.factor)

    def _covered(self, tracks: list[Track], followed: Floats, expected: Floats) -> Array:
        """Whether more of each track's pixels are on its course than where the flow took it."""
        known = np.array([track.template for track in tracks] * 2)
        found = self.templates(np.vstack([followed, expected]))
        on_flow, on_course = agreement(known, found).reshape(2, -1)
        is_person = np.array([track.label == PERSON for track in tracks])
        doubted = np.array([t.covered or (t.missed and t.label == PERSON) for t in tracks])
        # Until its second detection, nobody knows a track's course.
        has_course = np.array([track.anchored > track.born for track in tracks])
        needed = np.where(doubted, np.maximum(on_course, _UNCOVERED), on_course - _CLEARLY_BETTER)
        # A ball that has spun matches nowhere, and is best left to the flow.
        plausible = doubted | is_person | (on_course > _UNCOVERED)
        return np.asarray(has_course & plausible & (on_flow < needed))


def _growth(tracks: list[Track], boxes: Floats, elapsed: float) -> Floats:
    """[N, 2] in pixels. People who come nearer go on growing, and a stride does not last."""
    before, latest = np.array([(0, 0) if t.missed else t.growths for t in tracks], float).T
    steady = latest.clip(np.minimum(1.5 * before, 0), np.maximum(1.5 * before, 0))
    rates = steady.clip(-_FASTEST_GROWTH, _FASTEST_GROWTH)
    growth = sizes(boxes) * np.expm1(rates * min(elapsed, 0.5))[:, None]
    (widths, heights), aspects = sizes(boxes).T, np.array([track.aspect for track in tracks])
    walking = (aspects > 0) & (np.abs([track.course[0] for track in tracks]) > _WALKING * heights)
    growth[:, 0] += walking * (aspects * heights - widths) * -math.expm1(-elapsed / _STRIDE)
    return np.asarray(growth)
