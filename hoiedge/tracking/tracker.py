"""A tracker of the ByteTrack kind, for a detector that runs only a few times a second.

Optical flow takes the place of the Kalman filter: half a second is too long to extrapolate.
"""

import math
from collections.abc import Mapping

import numpy as np

from hoiedge.core.arrays import Floats, Image, Ints
from hoiedge.core.boxes import areas, boxes_of, gap, iou
from hoiedge.core.stage import Traits
from hoiedge.detection.detector import Detections
from hoiedge.kernels import match_boxes
from hoiedge.results import PERSON, Entity
from hoiedge.tracking.figure import Figure
from hoiedge.tracking.following import Follower
from hoiedge.tracking.objects import leap_costs, match_objects
from hoiedge.tracking.people import Sightings, overlapped
from hoiedge.tracking.static import Snapshot
from hoiedge.tracking.track import SHOWN, Track, track_boxes
from hoiedge.tracking.weak import weak_objects

_SUPPORT_MEMORY = 1.0
_FOLLOWED_UNSEEN = 3.0
"""Seconds for which a track is followed without a detection."""
_REMEMBERED, _MOST_REMEMBERED = 30.0, 64
"""Seconds for which people who are out of view would be recognised, and how many."""
_DUPLICATE_IOU = 0.7
_BORN, _UNSURE = 0.65, 0.3
"""The support of a track that starts from a sure detection, and from another."""
_LEFTOVER_IDS = 1 << 20
_IN_VIEW = 0.5
"""The share of its box that must be in the picture for a track to be reported."""
_FEW = 2
"""With more people in hiding than this, every newcomer would touch the place of one."""
_PART = 0.8
"""A new person's box that lies this far within another's is often a second box on that one."""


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
        """Forget all tracks, and how people looked. Their IDs are not used again."""
        self._follower = Follower()
        self._now = self._corrected = -math.inf
        self._settled: Snapshot | None = None
        """The latest correction, if it held no surprise and the flow has lost no object since."""
        self._strayed = False
        """Whether it has lost anything, a person included."""
        self._skipped = 0.0
        """Seconds since that correction for which the flow has stood in for the detector."""
        self._tracks: list[Track] = []
        self._absent: list[Track] = []
        """People who are no longer followed, but would be recognised; the latest last."""
        self._leftovers: list[Entity] = []
        """The latest correction's weak detections near people that belong to no track."""

    @property
    def camera(self) -> Floats:
        """How far the scenery has moved in the picture in all, in pixels."""
        return self._follower.camera

    @property
    def _time(self) -> float:
        return self._follower.time

    def advance(self, frame: Image, time: float, exact: bool = False) -> None:
        """While everything moves slowly, most frames are passed over, unless `exact`."""
        self._now = time
        if not exact and time - self._time < self._follower.rest:
            return
        lost = [t for t in self._follower.advance(frame, time, self._tracks) if t.support >= SHOWN]
        self._strayed |= bool(lost)
        if any(track.label != PERSON for track in lost):
            self._settled = None

    def is_static(self, following: bool = False) -> bool:
        """Whether optical flow explains all that has changed since the last detection.

        People may have moved if the caller is `following` them, and so will call `follow`.
        """
        if self._settled is None or (self._strayed and not following):
            return False
        free = np.array([following and track.label == PERSON for track in self._shown()], bool)
        return self._settled.explains(self._snapshot(), free)

    def can_follow(self) -> bool:
        """Whether the person network knows everyone who is in view, and no two of them touch."""
        people = [track for track in self._shown() if track.label == PERSON]
        boxes = track_boxes(people)
        return all(track.figure for track in people) and not overlapped(boxes, boxes).any()

    def follow(self, traits: Mapping[int, Traits]) -> bool:
        """Correct people's boxes by what the person network found in them, by their IDs.

        If it did not find one of them there, nothing changes, and the detector is needed.
        """
        people, boxes = [track for track in self._shown() if track.label == PERSON], []
        for track in people:
            seen, box = traits.get(track.id, Traits()), None
            if track.figure and seen.joints is not None and track.memory.knows(seen.appearance):
                box = track.figure.refitted(track.box, seen.joints, self._follower.size)
            if box is None:
                return False
            boxes.append(box)
        self._place(people, np.array(boxes))
        for track in people:
            track.seen = self._time
        return True

    def skip_detection(self) -> None:
        """So that the time until now does not count against the tracks' support."""
        self._skipped = self._time - self._corrected

    def _shown(self) -> list[Track]:
        return [track for track in self._tracks if track.support >= SHOWN]

    def _snapshot(self) -> Snapshot:
        assert self._follower.flow.grey is not None
        shown = track_boxes(self._shown())
        return Snapshot(self._follower.flow.grey, self._follower.size, shown, self.camera)

    def correct(
        self,
        found: Detections,
        candidates: bool = False,
        traits: Mapping[int, Traits] | None = None,
    ) -> None:
        """With `candidates`, weak detections of objects are kept for a second look.

        `traits` is what the person network made of some of the detections, by their rows.
        """
        traits = traits or {}
        self._retire()
        evidence = ((found.scores - self._low) / max(self._sure - self._low, 1e-6)).clip(0, 1)
        is_person = np.array([label == PERSON for label in found.labels], bool)
        persons, things = (
            np.flatnonzero((found.scores >= self._low) & (is_person == kind))
            for kind in (True, False)
        )
        people = Sightings.of(found, persons, evidence, traits, self._follower)
        matches = self._associate(found, things, people)
        self._update_support(matches, evidence)
        matches |= self._start_tracks(found, [*matches.values()])
        people.teach(matches)
        for track, row in matches.items():
            track.observe(found.labels[row], float(found.scores[row]), self._time)
            track.pose = _pose(found, row)
            track.figure = Figure.of(found.boxes[row], traits.get(row, Traits()).joints)
        self._place([*matches], found.boxes[[*matches.values()]])
        self._recognise(people, matches)
        if candidates:
            self._glimpse(found, [*matches.values()])
        # Whatever has just come or gone needs the next detection to confirm it.
        unsettled = any(not t.id or (t.missed and t.support >= SHOWN) for t in self._tracks)
        self._settled = None if unsettled else self._snapshot()
        self._corrected, self._skipped, self._strayed = self._time, 0.0, False
        for track in self._tracks:
            if not track.id and track.support >= SHOWN:
                track.id = self.new_id()

    def _associate(self, found: Detections, rows: Ints, people: Sightings) -> dict[Track, int]:
        """The tracks that are continued, by `people` or by the objects in `rows`."""
        objects = [track for track in self._tracks if track.label != PERSON]
        boxes = track_boxes(objects).clip(0, self._follower.size * 2)
        chosen = match_objects(objects, boxes, found, rows, self._high, self._time).tolist()
        matches = {track: row for track, row in zip(objects, chosen, strict=True) if row >= 0}
        matches |= people.match([t for t in self._tracks if t.label == PERSON] + self._absent)
        self._tracks += [track for track in self._absent if track in matches]
        self._absent = [track for track in self._absent if track not in matches]
        return matches

    def _update_support(self, matches: dict[Track, int], evidence: Floats) -> None:
        memory = math.exp((self._corrected + self._skipped - self._time) / _SUPPORT_MEMORY)
        for track in self._tracks:
            track.missed, track.glimpsed = track not in matches, False
            track.support *= memory
            if track in matches:
                track.support += (1 - memory) * float(evidence[matches[track]])
                if track.label == PERSON and evidence[matches[track]] == 1:
                    track.support = max(track.support, _BORN)
            elif track.label == PERSON and self._follower.has_left(track):
                track.support = min(track.support, _UNSURE)
        self._tracks = [track for track in self._tracks if track.id or not track.missed]

    def _missing(self) -> list[Track]:
        return [t for t in self._tracks if t.missed and t.label == PERSON] + self._absent

    def _recognise(self, people: Sightings, matches: dict[Track, int]) -> None:
        """Give people who have come back their old IDs, now that more of them is in view."""
        for new, old in people.recognise(matches, self._missing()):
            new.id, new.born = old.id, old.born
            (self._absent if old in self._absent else self._tracks).remove(old)

    def _retire(self) -> None:
        gone = [t for t in self._tracks if t.missed and self._time - t.seen > _FOLLOWED_UNSEEN]
        self._tracks = [track for track in self._tracks if track not in gone]
        absent = self._absent + [track for track in gone if track.label == PERSON]
        self._absent = [t for t in absent if self._time - t.seen <= _REMEMBERED][-_MOST_REMEMBERED:]

    def _place(self, tracks: list[Track], boxes: Floats) -> None:
        if tracks:
            templates = self._follower.templates(boxes)
            for track, box, template in zip(tracks, boxes, templates, strict=True):
                track.place(box.astype(float), template, self.camera, self._time)

    def entities(self) -> tuple[Entity, ...]:
        shown = sorted(self._shown(), key=lambda t: t.id)
        boxes = track_boxes(shown)
        shifts = np.reshape([t.velocity for t in shown], (-1, 2)) * (self._now - self._time)
        visible = (boxes + np.hstack([shifts, shifts])).clip(0, self._follower.size * 2)
        in_view = areas(visible) > _IN_VIEW * areas(boxes)
        return tuple(
            track.entity(tuple(box))
            for track, box, inside in zip(shown, visible.tolist(), in_view, strict=True)
            if inside
        )

    def candidates(self) -> tuple[Entity, ...]:
        """The objects that the latest detection saw, but too weakly for them to be reported."""
        hidden = [
            Entity(track.id or -1 - row, track.label, tuple(track.box.tolist()), track.score)
            for row, track in enumerate(self._tracks)
            if track.label != PERSON and track.support < SHOWN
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
            box = np.array(entity.box)
            track = self._lost_track_of(entity) or self._add(entity.label, box)
            track.observe(entity.label, entity.score, self._time)
            self._place([track], box[None])
        elif entity.id < 0:
            track = self._tracks[-1 - entity.id]
        else:
            track = next(track for track in self._tracks if track.id == entity.id)
        if track.support < SHOWN:
            self._settled = None
        # Other evidence can vouch only for what the detector still has a trace of.
        if track.glimpsed or not track.missed:
            track.support, track.seen = max(track.support, _BORN), self._corrected
        if not track.id:
            track.id = self.new_id()
        return track.id

    def _lost_track_of(self, entity: Entity) -> Track | None:
        lost = [t for t in self._tracks if t.missed and not t.glimpsed and entity.label in t.votes]
        costs = leap_costs(lost, np.array([entity.box]), self._time)[:, 0] if lost else [np.inf]
        return lost[np.argmin(costs)] if min(costs) < np.inf else None

    def _glimpse(self, found: Detections, taken: list[int]) -> None:
        rows = weak_objects(found, taken, boxes_of(e for e in self.entities() if e.label == PERSON))
        missed = [track for track in self._tracks if track.missed and track.label != PERSON]
        left, right = match_boxes(track_boxes(missed), found.boxes[rows], 0.3)
        glimpsed = [missed[row] for row in left]
        self._place(glimpsed, found.boxes[rows[right]])
        for track, score in zip(glimpsed, found.scores[rows[right]].tolist(), strict=True):
            track.score, track.glimpsed = score, True
        self._leftovers = [
            Entity(
                id, found.labels[row], tuple(found.boxes[row].tolist()), float(found.scores[row])
            )
            for id, row in enumerate(np.delete(rows, right), -_LEFTOVER_IDS)
        ]

    def _start_tracks(self, found: Detections, taken: list[int]) -> dict[Track, int]:
        is_person = np.array([label == PERSON for label in found.labels])
        # One object often comes under two names, such as cup and bowl.
        twins = iou(found.boxes[:, None], found.boxes) > _DUPLICATE_IOU
        twins &= is_person[:, None] == is_person
        started = {}
        first = self._corrected == -math.inf
        hiding = track_boxes(t for t in self._missing() if not self._follower.has_left(t))
        for row in np.flatnonzero(found.scores >= self._high).tolist():
            if row not in taken and not twins[row, taken].any():
                sure, others = found.scores[row] >= self._sure, [k for k in taken if is_person[k]]
                within = overlapped(found.boxes[[row]], found.boxes[others])[0]
                part = is_person[row] and within > _PART
                if part and not (sure or first):
                    continue
                # Someone who comes out of hiding is recognised only once enough of them shows.
                part |= (
                    is_person[row]
                    and len(hiding) <= _FEW
                    and (gap(found.boxes[row], hiding) == 0).any()
                )
                track = self._add(found.labels[row], found.boxes[row])
                # The unsure wait for a second sighting, which a single picture could never give.
                track.support = _BORN if first or (sure and not part) else _UNSURE
                started[track] = row
                taken.append(row)
        return started

    def _add(self, label: str, box: Floats) -> Track:
        self._tracks.append(Track(label, box, self._time, born=self._time))
        self._follower.rest = 0.0  # how fast it moves is yet to be seen
        return self._tracks[-1]
