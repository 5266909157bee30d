"""The classifiers' features, from a frame and those before it. NaN stands for the unseen.

Nothing looks ahead, and every filter runs on seconds, so a stream and a recording give the same
values at any frame rate.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hoiedge.core.arrays import Array, Floats
from hoiedge.core.labels import Vocabulary
from hoiedge.intent import skeleton
from hoiedge.intent.frames import HEAD_METRES, Frame
from hoiedge.intent.handling import MEMORY, PER_OBJECT, Handling, Trend

_HOLD = 0.5
"""Seconds for which a lost joint stays where it was last seen."""
_SPANS = (0.25, 1.0, 3.0)
_NO_SKELETON = np.full((len(skeleton.JOINTS), 3), np.nan)
_NONE = np.zeros(PER_OBJECT)
_ENDS = [skeleton.HEAD, *skeleton.HANDS]


@dataclass(frozen=True, slots=True)
class SceneFeatures:
    """Features of the person, and of each class of object, whatever a model's classes are."""

    general: Floats
    by_class: dict[str, Floats] | None
    """[PER_OBJECT] for each class of object seen; None where no detector ran."""

    def vector(self, classes: Vocabulary) -> Floats:
        table = np.full((len(classes.names), PER_OBJECT), np.nan if self.by_class is None else 0.0)
        for name, values in (self.by_class or {}).items():
            if (row := classes.find(name)) is not None:
                table[row] = values
        return np.concatenate([self.general, table.ravel()], dtype=np.float32)


@dataclass(frozen=True, slots=True)
class FrameFeatures:
    pose: Floats
    """Differences between joints: of the skeleton, then of head and hands in the picture."""
    motion: SceneFeatures
    history: SceneFeatures
    """What has been done lately."""
    eye: Floats
    """[3] metres: where the attention starts."""
    axes: Floats
    """As `skeleton.body_axes`."""
    pointers: Floats
    """[33]: the regressor's input, in those axes."""
    head: Floats
    """[3] pixels: the centre and the side of the head."""
    nearest: str | None
    """The class of the object nearest to a hand."""


class FeatureReader:
    """Follows one person. Its memory is bounded by the objects seen lately."""

    def __init__(self) -> None:
        self._time: float | None = None
        self._held = np.full((len(skeleton.JOINTS) + 3, 3), np.nan)
        self._seen = np.full(len(self._held), -np.inf)
        self._side = math.nan
        self._joints = Trend(_SPANS)
        self._marks = Trend(_SPANS)
        self._handling = Handling()
        self._watched = 0.0
        self._body: Floats = np.array(np.nan)
        self._means: dict[str, Floats] = {}

    def read(self, frame: Frame) -> FrameFeatures:
        step = 0.0 if self._time is None else frame.time - self._time
        self._time = frame.time
        joints, marks = self._hold(frame)
        if math.isnan(self._side):
            self._side = marks[0, 2]
        elif not math.isnan(marks[0, 2]):
            self._side += (marks[0, 2] - self._side) * -math.expm1(-step / 2)
        side = self._side
        axes = skeleton.body_axes(joints)
        upright = joints @ axes
        places = marks[:, :2]
        flat = (places[[1, 2, 1]] - places[[0, 0, 2]]).ravel() / side
        moves = _body_motion(upright, self._joints.update(joints, step) @ axes)
        waves = _hand_motion(places / side, self._marks.update(places, step) / side)
        handled = self._handling.update(frame, places, side, step)
        body = np.concatenate([moves, waves])
        self._remember(body, handled.by_class, step)
        past = np.concatenate([self._body, handled.since, [math.log1p(self._watched)]])
        searched = frame.objects is not None
        return FrameFeatures(
            pose=np.concatenate([skeleton.differences(upright), flat], dtype=np.float32),
            motion=SceneFeatures(
                np.append(body, handled.now), handled.by_class if searched else None
            ),
            history=SceneFeatures(past, self._means if searched or self._means else None),
            eye=joints[skeleton.HEAD],
            axes=axes,
            pointers=skeleton.pointers(upright).ravel(),
            head=np.append(places[0], side),
            nearest=handled.nearest,
        )

    def _hold(self, frame: Frame) -> tuple[Floats, Floats]:
        """The joints, and the head and hands as [3, 3] pixels (x, y, side), across short losses."""
        joints = _NO_SKELETON if frame.skeleton is None else frame.skeleton
        marks = np.full((3, 3), np.nan)
        if frame.camera is not None:
            marks[:, :2] = frame.camera.project(joints[_ENDS])
            marks[:, 2] = HEAD_METRES * frame.camera.fx / joints[_ENDS, 2].clip(1e-3)
        if frame.head is not None:
            left, top, right, bottom = frame.head
            side = max((right - left + bottom - top) / 2, 1)
            marks[0] = (left + right) / 2, (top + bottom) / 2, side
        for row, hand in enumerate(frame.hands, 1):
            if hand is not None:
                marks[row] = *hand, 0
        current = np.vstack([joints, marks])
        seen = np.isfinite(current).all(1)
        self._held[seen], self._seen[seen] = current[seen], frame.time
        held = np.where((frame.time - self._seen <= _HOLD)[:, None], self._held, np.nan)
        return held[:-3], held[-3:]

    def _remember(self, body: Floats, by_class: dict[str, Floats], step: float) -> None:
        """Means over the time watched, the older part of which fades."""
        self._watched = self._watched * math.exp(-step / MEMORY) + min(step, 1)
        share = min(step, 1) / self._watched if self._watched else 1.0
        mean = np.where(np.isnan(self._body), body, self._body)
        self._body = np.where(np.isnan(body), mean, mean + share * (body - mean))
        self._means = {
            name: self._means.get(name, _NONE) * (1 - share) + share * by_class.get(name, _NONE)
            for name in {**self._means, **by_class}
        }


def _body_motion(upright: Floats, shifts: Floats) -> Floats:
    """How the hips have moved, and head and hands with respect to them; shifts are [3, 16, 3]."""
    hips = shifts[:, skeleton.HIPS].mean(1, keepdims=True)
    parts = np.concatenate([hips, shifts[:, _ENDS] - hips], 1)
    reach = upright[_ENDS] - upright[skeleton.HIPS].mean(0)
    return np.concatenate([parts.ravel(), _lengths(parts).ravel(), reach.ravel()])


def _hand_motion(places: Floats, shifts: Floats) -> Floats:
    """The same in the picture, alike for either hand and for a mirrored scene.

    Places are [3, 2] for head and hands, and shifts [3, 3, 2], both in head sides.
    """
    speeds = _lengths(shifts)
    busy = np.nan_to_num(speeds[:, 1:].sum(0), nan=-1)
    order = [0, 1, 2] if busy[0] >= busy[1] else [0, 2, 1]
    places, shifts, speeds = places[order], shifts[:, order], speeds[:, order]
    reach = places[1:] - places[0]
    distance = _lengths(reach)
    outward = distance - _lengths(reach - shifts[:, 1:] + shifts[:, :1])
    parts: Sequence[Array] = (np.sqrt(speeds), shifts[..., 1], outward, distance, abs(reach))
    return np.concatenate([part.ravel() for part in parts])


def _lengths(vectors: Floats) -> Floats:
    return np.asarray(np.sqrt((vectors * vectors).sum(-1)))
