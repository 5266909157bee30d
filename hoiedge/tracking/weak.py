"""Which of the detections that no track took are worth a second look."""

import numpy as np

from hoiedge.core.arrays import Floats, Ints
from hoiedge.core.boxes import areas, gap, intersection, iou, sizes
from hoiedge.detection.detector import Detections
from hoiedge.results import PERSON

_REACH = 0.35
"""Of a person's longer side: as far as a ball that they have just let go."""
_SAME_IOU, _NESTED = 0.5, 0.7
_MOST = 48


def weak_objects(found: Detections, taken: list[int], people: Floats) -> Ints:
    """The rows of objects near `people`, strongest first, without duplicates of any class."""
    is_object = np.array([label != PERSON for label in found.labels], bool)
    near = (gap(found.boxes[:, None], people) < _REACH * sizes(people).max(1)).any(1)
    same = iou(found.boxes[:, None], found.boxes) > _SAME_IOU
    # A detector often boxes the parts of a large object, or several of them together, as well.
    smaller = np.minimum(areas(found.boxes)[:, None], areas(found.boxes))
    nested = intersection(found.boxes[:, None], found.boxes) > _NESTED * smaller
    same |= nested & (np.array(found.labels)[:, None] == np.array(found.labels))
    covered = same[:, [row for row in taken if is_object[row]]].sum(1) > 0
    rows = []
    for row in np.flatnonzero(is_object & near):
        if not covered[row]:
            rows.append(row)
            covered |= same[row]
    return np.array(rows[:_MOST], np.int64)
