"""Whether a detection would tell anything that the optical flow has not."""

from dataclasses import dataclass

import cv2
import numpy as np

from hoiedge.arrays import Floats, Image
from hoiedge.boxes import centres, sizes

_CELLS = 64, 36
_MARGIN = np.array([-1, -1, 2, 2])
_SLOW = 0.25
"""The share of its shorter side by which a box may have moved over the scenery."""
_CHANGED, _UNEXPLAINED = 16, 0.01
"""The grey levels from which a cell has changed, and the share of cells that may have."""


@dataclass(frozen=True)
class Snapshot:
    """A moment's picture, coarsely, with its boxes and the camera's place in units of cells."""

    cells: Image
    boxes: Floats
    camera: Floats
    widths: Floats
    """[N, 2]: each box's shorter side in the picture, across and down."""

    @classmethod
    def of(cls, grey: Image, size: tuple[int, int], boxes: Floats, camera: Floats) -> "Snapshot":
        scale = np.divide(_CELLS, size)
        cells = cv2.resize(grey, _CELLS, interpolation=cv2.INTER_AREA)
        widths = sizes(boxes).min(1, keepdims=True) * scale
        return cls(cells, boxes * np.tile(scale, 2), camera * scale, widths)

    def explains(self, later: "Snapshot") -> bool:
        """Whether the same boxes moved slowly, and all else changed only as the camera moved."""
        shift = later.camera - self.camera
        if (np.abs(centres(later.boxes) - centres(self.boxes) - shift) > _SLOW * self.widths).any():
            return False
        expected = cv2.warpAffine(
            self.cells, np.c_[np.eye(2), shift], _CELLS, borderMode=cv2.BORDER_REPLICATE
        )
        changed = cv2.absdiff(expected, later.cells) > _CHANGED
        for left, top, right, bottom in (later.boxes + _MARGIN).clip(0).astype(int):
            changed[top:bottom, left:right] = False
        return bool(changed.mean() <= _UNEXPLAINED)
