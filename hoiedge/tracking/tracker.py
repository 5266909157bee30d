"""A tracker of the ByteTrack kind, for a detector that runs only a few times a second.

Optical flow takes the place of the Kalman filter: half a second is too long to extrapolate.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from hoiedge.core.arrays import Floats, Image, Ints
from hoiedge.core.boxes import areas, boxes_of, centres, iou, sizes
from hoiedge.detection.detector import Detections
from hoiedge.kernels import assign, match_boxes
from hoiedge.results import PERSON, Box, Entity
from hoiedge.tracking.flow import Flow
from hoiedge.tracking.static import Snapshot
from hoiedge.tracking.weak import weak_objects

_SUPPORT_MEMORY = 1.0
_SHOWN = 0.45
"""The support from which a track is reported: a steady one outlasts 0.8 s without a detection."""
_KEPT_UNSEEN = 3.0
"""Seconds for which a track can still be picked up again."""
_VOTE_MEMORY = 5.0
_DUPLICATE_IOU = 0.7
_STEP, _LONGEST_REST = 0.2, 0.12
"""The flow runs when a box may have moved this share of its width, or after these seconds."""
_BORN = 0.65
"""The support of a track that starts from a sure detection."""
_LEFTOVER_IDS = 1 << 20
_STRUCK_SPEED = 10.0
"""In the thing's widths per second."""


@dataclass(eq=False)
class _Track:
    label: str
    score: float
    seen: float
    support: float
    """0 to 1: how surely the detector has seen it of late. What is not there tends to flicker."""
    id: int = 0
    """0 until the track is first reported, so that flickers use up no numbers."""
    missed: bool = False
    glimpsed: bool = False
    """Whether it was missed, but a detection too weak to support it lay in its place."""
    pose: Entity | None = None
    """The latest detection, if it came with a head or hands."""
    votes: dict[str, float] = field(default_factory=dict)

    def observe(self, label: str, score: float, time: float) -> None:
        fade = math.exp((self.seen - time) / _VOTE_MEMORY)
        self.votes = {name: weight * fade for name, weight in self.votes.items()}
        self.votes[label] = self.votes.get(label, 0) + score
        # The margin keeps a class that is as likely as another from alternating with it.
        if self.votes[label] > 1.3 * self.votes.get(self.label, 0):
            self.label = label
        self.score, self.seen, self.missed = score, time, False

    def entity(self, box: Box) -> Entity:
        if self.pose is None:
            return Entity(self.id, self.label, box, self.score)
        return replace(self.pose.moved_to(box), id=self.id, score=self.score)


def _pose(found: Detections, row: int) -> Entity | None:
    if found.heads is None or found.hands is None or found.labels[row] != PERSON:
        return None
    box, head, left, right = (
        None if np.isnan(part).any() else tuple(part.tolist())
        for part in (found.boxes[row], found.heads[row], *found.hands[row])
    )
    return Entity(0, PERSON, box, head=head, hands=(left, right)) if box else None


class Tracker:
    """Call `advance` on every frame; on those that have detections, exactly, and then `correct`."""

    def __init__(self, low: float, high: float, first_id: int = 1) -> None:
        """Detections scoring from `low` to `high` can only continue tracks."""
        self._low, self._high, self._sure = low, high, (1 + high) / 2
        self._last_id = first_id - 1
        self.reset()

    def reset(self) -> None:
        """Forget all tracks. Their IDs are not used again."""
        self.camera: Floats = np.zeros(2)
        """How far the scenery has moved in the picture in all, in pixels."""
        self._flow = Flow()
        self._now = self._time = -math.inf
        """Of the latest frame, and of the latest that the flow saw."""
        self._rest = 0.0
        self._size = (0, 0)
        self._corrected = -math.inf
        self._settled: Snapshot | None = None
        """The latest correction, if it held no surprise and the flow has lost nothing since."""
        self._skipped = 0.0
        """Seconds since that correction for which the flow has stood in for the detector."""
        self._tracks: list[_Track] = []
        self._leftovers: list[Entity] = []
        """The latest correction's weak detections near people that belong to no track."""
        # Per track: its box, its velocity, and its top speed over the scenery of late, per second.
        self._boxes: Floats = np.zeros((0, 4))
        self._velocities: Floats = np.zeros((0, 2))
        self._speeds: Floats = np.zeros(0)

    def advance(self, frame: Image, time: float, exact: bool = False) -> None:
        """While everything moves slowly, most frames are passed over, unless `exact`."""
        elapsed, self._now = min(time - self._time, _KEPT_UNSEEN), time
        if not exact and elapsed < self._rest:
            return
        self._time, self._size = time, (frame.shape[1], frame.shape[0])
        guesses = self._velocities * elapsed
        shifts, camera = self._flow.advance(frame, self._boxes, guesses)
        lost = np.isnan(shifts[:, 0])
        shifts[lost] = camera + (guesses[lost] - camera) * math.exp(-elapsed / 0.2)
        self.camera = self.camera + camera
        self._boxes = self._boxes + np.hstack([shifts, shifts])
        if elapsed > 0:
            self._velocities = shifts / elapsed
            speeds = np.hypot(*(shifts - camera).T) / max(elapsed, 0.02)
            self._speeds = np.maximum(speeds, self._speeds * math.exp(-elapsed / 2))
        widths = sizes(self._boxes).min(1)
        for row in np.flatnonzero(lost):
            # An object that vanishes may have been struck, so it is looked for farther away.
            # Skip this when others share its class: a wrong guess would swap their IDs.
            track = self._tracks[row]
            if track.support >= _SHOWN:
                self._settled = None
            alone = sum(other.label == track.label for other in self._tracks) == 1
            if alone and track.label != PERSON and not track.missed:
                self._speeds[row] = max(self._speeds[row], _STRUCK_SPEED * widths[row])
        fastest = np.maximum(self._speeds, np.hypot(*self._velocities.T)).clip(1e-6)
        self._rest = float((_STEP * widths / fastest).min(initial=_LONGEST_REST))

    def is_static(self) -> bool:
        """Whether optical flow explains all that has changed since the last detection."""
        return self._settled is not None and self._settled.explains(self._snapshot())

    def skip_detection(self) -> None:
        """So that the time until now does not count against the tracks' support."""
        self._skipped = self._time - self._corrected

    def _snapshot(self) -> Snapshot:
        assert self._flow.grey is not None
        shown = np.array([track.support >= _SHOWN for track in self._tracks], bool)
        return Snapshot(self._flow.grey, self._size, self._boxes[shown], self.camera)

    def correct(self, found: Detections, candidates: bool = False) -> None:
        """With `candidates`, weak detections of objects are kept for a second look."""
        self._keep([not t.missed or self._time - t.seen <= _KEPT_UNSEEN for t in self._tracks])
        matches = self._associate(found)
        evidence = ((found.scores - self._low) / max(self._sure - self._low, 1e-6)).clip(0, 1)
        memory = math.exp((self._corrected + self._skipped - self._time) / _SUPPORT_MEMORY)
        for track, row in zip(self._tracks, matches.tolist(), strict=True):
            track.missed, track.glimpsed = row < 0, False
            track.support *= memory
            if row >= 0:
                track.support += (1 - memory) * float(evidence[row])
                track.observe(found.labels[row], float(found.scores[row]), self._time)
                track.pose = _pose(found, row)
        self._boxes[matches >= 0] = found.boxes[matches[matches >= 0]]
        self._keep([track.id > 0 or not track.missed for track in self._tracks])
        taken = matches[matches >= 0].tolist()
        self._start_tracks(found, taken)
        if candidates:
            self._glimpse(found, taken)
        # Whatever has just come or gone needs the next detection to confirm it.
        unsettled = any(not t.id or (t.missed and t.support >= _SHOWN) for t in self._tracks)
        self._settled = None if unsettled else self._snapshot()
        self._corrected, self._skipped = self._time, 0.0
        for track in self._tracks:
            if not track.id and track.support >= _SHOWN:
                track.id = self.new_id()

    def entities(self) -> tuple[Entity, ...]:
        shifts = self._velocities * (self._now - self._time)
        visible = (self._boxes + np.hstack([shifts, shifts])).clip(0, self._size * 2)
        in_view = areas(visible) > 0.3 * areas(self._boxes)
        shown = (
            track.entity(tuple(box))
            for track, box, inside in zip(self._tracks, visible.tolist(), in_view, strict=True)
            if inside and track.support >= _SHOWN
        )
        return tuple(sorted(shown, key=lambda entity: entity.id))

    def candidates(self) -> tuple[Entity, ...]:
        """The objects that the latest detection saw, but too weakly for them to be reported."""
        hidden = [
            Entity(track.id or -1 - row, track.label, tuple(box), track.score)
            for row, (track, box) in enumerate(zip(self._tracks, self._boxes.tolist(), strict=True))
            if track.label != PERSON and track.support < _SHOWN
            if track.glimpsed or not track.missed
        ]
        return (*hidden, *self._leftovers)

    def new_id(self) -> int:
        self._last_id += 1
        return self._last_id

    def adopt(self, entity: Entity) -> int:
        """Report and follow an entity or a candidate that other evidence has confirmed."""
        if entity in self._leftovers:
            self._leftovers.remove(entity)
            track = self._lost_track_of(entity) or self._add(entity.label, entity.box, entity.score)
            track.observe(entity.label, entity.score, self._time)
            self._boxes[self._tracks.index(track)] = entity.box
        elif entity.id < 0:
            track = self._tracks[-1 - entity.id]
        else:
            track = next(track for track in self._tracks if track.id == entity.id)
        if track.support < _SHOWN:
            self._settled = None
        # Other evidence can vouch only for what the detector still has a trace of.
        if track.glimpsed or not track.missed:
            track.support, track.seen = max(track.support, _BORN), self._corrected
        if not track.id:
            track.id = self.new_id()
        return track.id

    def _lost_track_of(self, entity: Entity) -> _Track | None:
        lost = [
            row
            for row, track in enumerate(self._tracks)
            if track.missed and not track.glimpsed and entity.label in track.votes
        ]
        costs = self._leap_costs(np.array(lost), np.array([entity.box]))[:, 0] if lost else [np.inf]
        return self._tracks[lost[np.argmin(costs)]] if min(costs) < np.inf else None

    def _glimpse(self, found: Detections, taken: list[int]) -> None:
        rows = weak_objects(found, taken, boxes_of(e for e in self.entities() if e.label == PERSON))
        missed = np.flatnonzero([t.missed and t.label != PERSON for t in self._tracks])
        left, right = match_boxes(self._boxes[missed], found.boxes[rows], 0.3)
        for track, row in zip(missed[left], rows[right], strict=True):
            self._boxes[track] = found.boxes[row]
            self._tracks[track].score, self._tracks[track].glimpsed = float(found.scores[row]), True
        self._leftovers = [
            Entity(
                id, found.labels[row], tuple(found.boxes[row].tolist()), float(found.scores[row])
            )
            for id, row in enumerate(np.delete(rows, right), -_LEFTOVER_IDS)
        ]

    def _associate(self, found: Detections) -> Ints:
        """Each track's detection, or -1. The surest kinds of match are made first."""
        matches = np.full(len(self._tracks), -1)
        free = found.scores >= self._low
        ours, theirs = np.array([t.label for t in self._tracks], str), np.array(found.labels, str)
        strong = found.scores >= self._high
        boxes = self._boxes.clip(0, self._size * 2)

        def stage(
            tracks: Ints, rows: Ints, match: Callable[[Ints, Ints], tuple[Ints, Ints]]
        ) -> None:
            tracks, rows = np.flatnonzero(tracks & (matches < 0)), np.flatnonzero(rows & free)
            if len(tracks) and len(rows):
                left, right = match(tracks, rows)
                matches[tracks[left]], free[rows[right]] = rows[right], False

        def overlapping(least: float) -> Callable[[Ints, Ints], tuple[Ints, Ints]]:
            return lambda tracks, rows: match_boxes(boxes[tracks], found.boxes[rows], least)

        def within_reach(tracks: Ints, rows: Ints) -> tuple[Ints, Ints]:
            return assign(self._leap_costs(tracks, found.boxes[rows]))

        shared = sorted(set(ours) & set(theirs))
        for label in shared:
            stage(ours == label, (theirs == label) & strong, overlapping(0.25))
            stage(ours == label, theirs == label, overlapping(0.35))
        stage(ours != PERSON, theirs != PERSON, overlapping(0.5))
        for label in shared:
            stage(ours == label, (theirs == label) & strong, within_reach)
        return matches

    def _leap_costs(self, tracks: Ints, boxes: Floats) -> Floats:
        """For tracks that the flow has lost: the faster one was moving, the farther it may be."""
        own = self._boxes[tracks]
        unseen = np.array([min(self._time - self._tracks[k].seen, 1.0) for k in tracks])
        is_person = np.array([self._tracks[k].label == PERSON for k in tracks])
        reach = (
            0.75 * sizes(own).min(1) + np.where(is_person, 0.5, 2) * self._speeds[tracks] * unseen
        )
        distance = np.linalg.norm(centres(own)[:, None] - centres(boxes), axis=2) / reach[:, None]
        growth = np.abs(np.log(areas(own)[:, None] / areas(boxes)))
        return np.where((distance < 1) & (growth < 1), distance + growth, np.inf)

    def _start_tracks(self, found: Detections, taken: list[int]) -> None:
        is_person = np.array([label == PERSON for label in found.labels])
        # One object often comes under two names, such as cup and bowl.
        twins = iou(found.boxes[:, None], found.boxes) > _DUPLICATE_IOU
        twins &= is_person[:, None] == is_person
        for row in np.flatnonzero(found.scores >= self._high).tolist():
            if row not in taken and not twins[row, taken].any():
                score = float(found.scores[row])
                track = self._add(found.labels[row], found.boxes[row], score)
                # The unsure wait for a second sighting, which a single picture could never give.
                track.support = (
                    _BORN if score >= self._sure or self._corrected == -math.inf else 0.3
                )
                track.pose = _pose(found, row)
                track.observe(found.labels[row], score, self._time)
                taken.append(row)

    def _add(self, label: str, box: Box | Floats, score: float) -> _Track:
        self._tracks.append(_Track(label, score, self._time, 0))
        self._boxes = np.vstack([self._boxes, box])
        self._velocities = np.vstack([self._velocities, (0, 0)])
        self._speeds = np.append(self._speeds, 0)
        self._rest = 0.0  # how fast it moves is yet to be seen
        return self._tracks[-1]

    def _keep(self, wanted: list[bool]) -> None:
        rows = np.flatnonzero(wanted)
        self._tracks = [self._tracks[row] for row in rows]
        self._boxes, self._velocities = self._boxes[rows], self._velocities[rows]
        self._speeds = self._speeds[rows]
