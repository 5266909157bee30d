"""Assignment and box matching in C. Both release the GIL and raise ValueError on NaN."""

from numpy.typing import ArrayLike

from hoiedge.core.arrays import Ints

def assign(cost: ArrayLike, /) -> tuple[Ints, Ints]:
    """Rows, ascending, and their columns: as many pairs as possible, then at the least cost.

    An infinite cost forbids a pair.
    """

def match_boxes(a: ArrayLike, b: ArrayLike, min_iou: float, /) -> tuple[Ints, Ints]:
    """Rows of `a` and of `b` (xyxy) with the greatest total IoU, each IoU at least `min_iou`."""
