"""What a caller hands to a stream is checked here, before any state changes."""

import logging
import math
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from hoiedge.core.labels import Vocabulary
from hoiedge.errors import UsageError
from hoiedge.results import HEATMAP_SIZE, PERSON, Box, Entity, Point

log = logging.getLogger(__name__)

MAX_ENTITIES = 2000
ADDED_IDS = range(1_000_000)
"""Those of the caller's tracks, where they are added to the detector's. Its own come after them."""
_MAX_COORDINATE = 1e6


def checked_time(time: float, previous: float) -> float:
    if not isinstance(time, (int, float, np.number)) or not math.isfinite(time):
        raise UsageError(f"time must be a number of seconds, not {time!r}")
    if time < previous:
        raise UsageError(
            f"time went back from {previous} to {time}; use a new stream for each video or camera"
        )
    return float(time)


def checked_entities(entities: Iterable[Entity]) -> tuple[Entity, ...]:
    """The caller's entities with plain Python numbers, and `Person` or `adult` as `person`."""
    checked: dict[int, Entity] = {}
    for entity in entities:
        if not isinstance(entity, Entity) or not isinstance(entity.label, str):
            raise UsageError(f"expected hoiedge.Entity(id, label, box), not {entity!r}")
        if entity.id in checked:
            raise UsageError(f"two entities have the ID {entity.id}")
        if len(checked) == MAX_ENTITIES:
            raise UsageError(f"a frame may have at most {MAX_ENTITIES} entities")
        heatmap = entity.gaze.heatmap if entity.gaze else None
        if heatmap is not None and np.shape(heatmap) != (HEATMAP_SIZE, HEATMAP_SIZE):
            raise UsageError(f"the heatmap of {entity} must be {HEATMAP_SIZE}x{HEATMAP_SIZE}")
        if entity.gaze and (
            _known(entity.gaze.point, entity) is None
            or not (heatmap is None or np.isfinite(heatmap).all())
        ):
            raise UsageError(f"the gaze of {entity} is not finite; give None where it is unknown")
        if len(entity.hands) != 2:
            raise UsageError(f"the hands of {entity} must be two points, each of which may be None")
        left, right = (_known(hand, entity) for hand in entity.hands)
        if not math.isfinite(entity.score):
            raise UsageError(f"the score of {entity} is not a number")
        checked[entity.id] = replace(
            entity,
            id=int(entity.id),
            label=checked_label(entity.label),
            score=float(entity.score),
            box=_checked_box(entity.box, entity),
            head=None if entity.head is None else _checked_box(entity.head, entity),
            hands=(left, right),
        )
    return tuple(checked.values())


def check_added_ids(entities: Iterable[Entity]) -> None:
    for entity in entities:
        if entity.id not in ADDED_IDS:
            raise UsageError(
                f"added tracks need IDs from 0 to {ADDED_IDS[-1]}, since the detector's come "
                f"after those; renumber {entity}"
            )


def warn_if_nobody(holder: object, labels: Collection[str]) -> None:
    """For tracks that replace the detector's."""
    if labels and PERSON not in labels:
        log.warning(
            "%s has no %s, only %s, so nobody can do anything; to have the detector find people "
            "as well, use --add-tracks (add_tracks in Python and C++)",
            *(holder, PERSON, ", ".join(sorted(labels))),
        )


def _known(point: Point | None, owner: Entity) -> Point | None:
    """Pose estimators give NaN for what they do not see."""
    if point is None:
        return None
    if np.shape(point) != (2,):
        raise UsageError(f"{owner} has the point {point!r}; expected x and y in pixels")
    x, y = map(float, point)
    return (x, y) if math.isfinite(x + y) else None


@lru_cache(1024)
def checked_label(label: str) -> str:
    if not label.strip() or not label.isprintable():
        raise UsageError(f"{label!r} is not a class name")
    return label if Vocabulary([PERSON]).find(label) is None else PERSON


def _checked_box(box: Box, owner: Entity) -> Box:
    if len(box) == 4:
        left, top, right, bottom = map(float, box)
        limit = _MAX_COORDINATE
        if -limit < left <= right < limit and -limit < top <= bottom < limit:
            return left, top, right, bottom
    raise UsageError(
        f"{owner} has the box {list(box)}; expected left, top, right, bottom in pixels"
    )
