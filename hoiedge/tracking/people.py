"""Which detected person is who, by where they are and how they look.

A cost is the log-odds against a match, so only those below 0 are made.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from hoiedge.core.arrays import Array, Floats, Ints
from hoiedge.core.boxes import areas, centres, intersection, iou, sizes
from hoiedge.core.stage import Traits
from hoiedge.detection.detector import Detections
from hoiedge.kernels import assign
from hoiedge.tracking.appearance import Appearance, colours, likeness
from hoiedge.tracking.following import Follower
from hoiedge.tracking.track import Track, expected_boxes, track_boxes

LIKENESS_WEIGHT, NEWCOMER = 15.0, 5.5
"""The cost per unit of likeness, and that of taking someone for a new person in an empty room.

`python -m benchmarks.identities --fit` compares others with these two.
"""
_WEAK = 6.0
"""The cost of a detection with the `low` score."""
_SPREAD, _WANDER = 0.15, 0.6
"""By how much of their size a person strays in half a second, and how that grows with time."""
_UNLIKE, _EVEN = 0.45, 0.7
"""The likeness below which less tells no more, and that which tells about nothing."""
_MISSED, _HIDDEN, _AWAY, _ELSEWHERE = 0.55, 0.85, 0.92, 0.95
"""The likeness needed once missed, long hidden, out of the picture, and in another place.

About half of all strangers reach the first, one in fifty the second, and one in a thousand the
third: to merge two people is worse than to split one.
"""
_CLEAR, _SWAP_MARGIN = 0.9, 0.2
_LONG_HIDDEN = 5.0
_YOUNG = 2.0
"""Seconds for which a new track may turn out to be someone who was here before."""


def overlapped(boxes: Floats, others: Floats) -> Floats:
    """[N]: the largest share of each box that a different box of `others` covers."""
    shares = intersection(boxes[:, None], others) / areas(boxes)[:, None]
    shares[(boxes[:, None] == others).all(2)] = 0
    return np.asarray(shares.max(1, initial=0))


@dataclass(frozen=True)
class Sightings:
    """The people in `rows` of the detections in the frame that `view` saw last."""

    rows: Ints
    boxes: Floats
    evidence: Floats
    """0 to 1: how sure the detector is."""
    looks: list[Appearance]
    clear: Floats
    """The share of each box in which nobody else is."""
    view: Follower

    @classmethod
    def of(
        cls,
        found: Detections,
        rows: Ints,
        evidence: Floats,
        traits: Mapping[int, Traits],
        view: Follower,
    ) -> "Sightings":
        """`traits` is what the person network made of some of the rows."""
        boxes, evidence = found.boxes[rows], evidence[rows]
        flow = view.flow
        seen = colours(flow.picture, boxes * flow.factor) if len(rows) else np.zeros((0, 0))
        vectors = (traits.get(row, Traits()).appearance for row in rows.tolist())
        looks = [Appearance(seen[k], vector) for k, vector in enumerate(vectors)]
        return cls(rows, boxes, evidence, looks, 1 - overlapped(boxes, boxes[evidence == 1]), view)

    def match(self, tracks: list[Track]) -> dict[Track, int]:
        """The row of the detection that continues each track, if there is one."""
        if not (tracks and len(self.rows)):
            return {}
        costs, alike = self._costs(tracks)
        # Colours change wholly with the light, and while someone steps into view, head first.
        own = track_boxes(tracks).clip(0, self.view.size * 2)[:, None]
        shared = intersection(own, self.boxes) / np.minimum(areas(own), areas(self.boxes)).clip(1)
        present = np.array([[not t.missed] for t in tracks])
        entering = np.array([[t.seen == t.born and self.view.time - t.seen < 1.2] for t in tracks])
        stays = (shared > 0.5) & (entering | present & (alike > _UNLIKE))
        stays |= present & (iou(own, self.boxes) > 0.7)
        costs = np.where(stays & (self.evidence == 1), np.minimum(costs, -0.01 * shared), costs)
        pairs = _cheapest(self._without_swaps(costs, np.where(present, alike, np.nan)))
        self._note_rivals(tracks, alike, pairs)
        return {tracks[row]: int(self.rows[column]) for row, column in pairs}

    def _without_swaps(self, costs: Floats, alike: Floats) -> Floats:
        """Someone who plainly is one person is not taken for another in whose place they are.

        `alike` is NaN for the tracks that this does not concern.
        """
        best = np.fmax.reduce(alike)
        plain = (best >= _HIDDEN) & (self.evidence == 1) & (self.clear >= _CLEAR)
        refused = plain & (alike < best - _SWAP_MARGIN) & (costs < 0)
        rightful = refused.any(0) & (alike == best)
        return np.where(refused, 0, np.where(rightful, np.minimum(costs, -1), costs))

    def _note_rivals(
        self, tracks: list[Track], alike: Floats, pairs: list[tuple[int, int]]
    ) -> None:
        """Two who are in view at once show how alike strangers are here, as in uniforms."""
        apart = [(row, k) for row, k in pairs if self.evidence[k] == 1 and self.clear[k] >= _CLEAR]
        for row, column in apart:
            others = alike[row, [other for _, other in apart if other != column]]
            tracks[row].rival = float(others.max(initial=tracks[row].rival))

    def teach(self, matches: dict[Track, int]) -> None:
        """Add how each person looks to what their track knows."""
        for track, column in self._columns(matches):
            weight = max(float(self.clear[column]), 0.1)
            track.memory.learn(self.looks[column], weight, self.view.time)

    def recognise(
        self, matches: dict[Track, int], missing: list[Track]
    ) -> list[tuple[Track, Track]]:
        """Pairs of a new track and a missing one that are the same person."""
        young = [(t, k) for t, k in self._columns(matches) if self.view.time - t.born <= _YOUNG]
        if not (young and missing):
            return []
        costs, alike = self._costs(missing)
        costs = np.where(alike >= _HIDDEN, costs, 0)[:, [column for _, column in young]]
        # Two who were seen at the same time are not one.
        costs[np.array([[t.seen] for t in missing]) >= [t.born for t, _ in young]] = 0
        return [(young[column][0], missing[row]) for row, column in _cheapest(costs)]

    def _columns(self, matches: dict[Track, int]) -> list[tuple[Track, int]]:
        columns = {row: column for column, row in enumerate(self.rows.tolist())}
        return [(track, columns[row]) for track, row in matches.items() if row in columns]

    def _costs(self, tracks: list[Track]) -> tuple[Floats, Floats]:
        """[tracks, people]: the costs, and the likeness."""
        alike, sure = likeness([track.memory for track in tracks], self.looks), self.evidence == 1
        looks = LIKENESS_WEIGHT * (_EVEN - np.maximum(alike, _UNLIKE)) * (0.3 + 0.7 * self.clear)
        doubt = np.array([[0 if track.missed else 1 - track.support] for track in tracks])
        # The more people there are, the more often a new one arrives.
        newcomer = NEWCOMER - math.log(max(int(sure.sum()), 2))
        costs = self._place_costs(tracks) + looks + doubt + _WEAK * (1 - self.evidence) - newcomer
        rivals = np.array([[track.rival] for track in tracks])
        unmistakable = sure & (alike > np.maximum(_ELSEWHERE, rivals))
        costs = np.where(unmistakable, np.minimum(costs, _ELSEWHERE - alike), costs)
        needed = np.array([[self._likeness_needed(track)] for track in tracks])
        # Of someone who is half hidden, a poor likeness says little.
        needed = np.where((needed == _MISSED) & (self.clear < _CLEAR), 0, needed)
        return np.where(alike >= needed, costs, 0), alike

    def _likeness_needed(self, track: Track) -> float:
        if not track.missed:
            return 0
        if self.view.has_left(track):
            return max(_AWAY, track.rival)
        return _HIDDEN if self.view.time - track.seen > _LONG_HIDDEN else _MISSED

    def _place_costs(self, tracks: list[Track]) -> Floats:
        """Each may be where the flow took them, on their course, or after a while have stopped."""
        view, followed = self.view, track_boxes(tracks)
        unseen = np.array([[view.time - track.seen] for track in tracks])
        last = np.array([track.anchor for track in tracks]) + np.tile(view.camera, 2)
        on_course = expected_boxes(tracks, view.camera, view.time)
        places = np.stack([followed, on_course, np.where(unseen > 1, last, followed)])
        offsets = centres(places.clip(0, view.size * 2))[:, :, None] - centres(self.boxes)
        extent = np.maximum(sizes(last).max(1, keepdims=True), sizes(self.boxes).max(1))
        apart = np.linalg.norm(offsets, axis=3).min(0) / extent
        growth = np.log(sizes(last)[:, 1:] / sizes(self.boxes)[:, 1])
        widening = np.maximum(2 * unseen, 1) ** _WANDER
        spread = _SPREAD * widening
        costs = _surprise(apart / spread, 2) + _surprise(growth / spread, 1) + 2 * np.log(widening)
        return np.asarray(costs)


def _surprise(deviations: Floats, dimensions: int) -> Floats:
    """Minus the log-density of Student's t with 4 degrees of freedom, since people may leap."""
    return np.asarray((4 + dimensions) / 2 * np.log1p(deviations**2 / 4))


def _cheapest(costs: Array) -> list[tuple[int, int]]:
    """The pairs with the least total cost. Leaving a row or a column out costs nothing."""
    rows, columns = assign(np.minimum(costs, 0))
    return [pair for pair in zip(rows.tolist(), columns.tolist(), strict=True) if costs[pair] < 0]
