"""To and from `supervision.Detections`, for its annotators, zones and trackers."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING
from zlib import crc32

import numpy as np

from hoiedge.core.boxes import boxes_of
from hoiedge.core.checks import checked_entities
from hoiedge.core.labels import tidy
from hoiedge.errors import HoiEdgeError, UsageError
from hoiedge.results import Entity, Result

if TYPE_CHECKING:
    from supervision import Detections


def to_supervision(result: Result, classes: Sequence[str] | None = None) -> "Detections":
    """A row per entity. `data` has `class_name`, and `doing`, such as "hold cup#4, watch cup#4".

    `class_id` is the label's place in `classes`; without them, a number fixed by the label alone.
    """
    try:
        from supervision import Detections
    except ModuleNotFoundError as error:
        raise HoiEdgeError(f"{error.name} is missing; run: pip install supervision") from error
    entities = result.entities
    labels = [entity.label for entity in entities]
    if classes is None:
        numbers = {label: crc32(label.encode()) >> 1 for label in labels}
    else:
        numbers = {tidy(name): number for number, name in enumerate(classes)}
    if missing := sorted(set(labels) - set(numbers)):
        raise UsageError(f"classes lacks {', '.join(missing)}")
    doing: dict[int, list[str]] = {entity.id: [*entity.activities] for entity in entities}
    for i in result.interactions:
        if i.horizon == 0:
            doing[i.subject.id].append(f"{i.predicate} {i.object}")
    return Detections(
        xyxy=boxes_of(entities),
        confidence=np.array([entity.score for entity in entities], np.float32),
        class_id=np.array([numbers[label] for label in labels], int),
        tracker_id=np.array([entity.id for entity in entities], int),
        data={
            "class_name": np.array(labels, str),
            "doing": np.array([", ".join(verbs) for verbs in doing.values()], str),
        },
    )


def from_supervision(
    detections: "Detections", classes: Sequence[str] | Mapping[int, str] | None = None
) -> tuple[Entity, ...]:
    """Tracks for `Stream.push`, named by `classes[class_id]` or else by `data["class_name"]`.

    Rows with a negative `tracker_id`, which their tracker has not yet confirmed, are left out.
    """
    if not len(detections):
        return ()
    if detections.tracker_id is None:
        raise UsageError("the detections have no tracker_id; pass them through a tracker first")
    if classes is not None and detections.class_id is not None:
        names = classes if isinstance(classes, Mapping) else dict(enumerate(classes))
        if unknown := sorted(set(detections.class_id.tolist()) - set(names)):
            raise UsageError(f"classes has no name for the class_id {unknown[0]}")
        labels = [names[number] for number in detections.class_id.tolist()]
    elif "class_name" in detections.data:
        labels = list(detections.data["class_name"])
    else:
        raise UsageError("the detections have no class names; give classes, a name per class_id")
    scores = np.ones(len(labels)) if detections.confidence is None else detections.confidence
    rows = zip(detections.tracker_id.tolist(), labels, detections.xyxy, scores, strict=True)
    return checked_entities(
        Entity(number, tidy(str(label)), tuple(box), score)
        for number, label, box, score in rows
        if number >= 0
    )
