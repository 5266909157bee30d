"""A person's box from their joints, for the keyframes on which the detector does not run."""

from dataclasses import dataclass

import numpy as np

from hoiedge.core.arrays import Floats
from hoiedge.core.boxes import sizes

_MIN_JOINTS = 4
_TRUST = 0.7
"""The joints' share in the new box; the rest is the flow's, since joints jitter."""
_AT_EDGE, _LEAVES_EDGE = 3, 0.25
"""The pixels within which a box is cut off, and the share of its size that it must move inwards."""


@dataclass(frozen=True)
class Figure:
    """A detected box, and the joints [N, 3] that the person network found in it."""

    box: Floats
    joints: Floats

    @classmethod
    def of(cls, box: Floats, joints: Floats | None) -> "Figure | None":
        return (
            cls(box, joints) if joints is not None and joints[:, 2].sum() >= _MIN_JOINTS else None
        )

    def refitted(self, followed: Floats, joints: Floats, size: tuple[int, int]) -> Floats | None:
        """The box that the flow `followed`, with each side as far from the joints as it was."""
        both = (self.joints[:, 2] > 0) & (joints[:, 2] > 0)
        if both.sum() < _MIN_JOINTS:
            return None
        before, now = (np.r_[p[both, :2].min(0), p[both, :2].max(0)] for p in (self.joints, joints))
        box = followed + _TRUST * (self.box + now - before - followed)
        edges, extent = np.array([0, 0, *size]), np.tile(sizes(self.box), 2)
        cut_off = (abs(self.box - edges) < _AT_EDGE) & (abs(box - edges) < _LEAVES_EDGE * extent)
        box = np.where(cut_off, edges, box).clip(0, size * 2)
        return box if (sizes(box) > 0.5 * sizes(self.box)).all() else None
