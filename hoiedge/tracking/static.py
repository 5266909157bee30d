"""Whether a detection would tell anything that the optical flow has not."""

from dataclasses import dataclass

import cv2
import numpy as np

from hoiedge.core.arrays import Array, Floats, Image
from hoiedge.core.boxes import centres, sizes

_CELLS = 64, 36
_MARGIN = np.array([-1, -1, 2, 2])
_SLOW = 0.25
"""The share of its shorter side by which a box may have moved over the scenery."""
_CHANGED, _UNEXPLAINED = 16, 0.01
"""The grey levels from which a cell has changed, and the share of cells that may have."""


@dataclass(frozen=True)
class Snapshot:
    """A reduced picture, with the boxes and the camera's place in pixels of a frame of `size`."""

    grey: Image
    size: tuple[int, int]
    boxes: Floats
    camera: Floats

    def explains(self, later: "Snapshot", free: Array) -> bool:
        """Whether all boxes but the `free` moved slowly, and the rest only with the camera."""
        shift = later.camera - self.camera
        moves = np.linalg.norm(centres(later.boxes) - centres(self.boxes) - shift, axis=1)
        if (moves > _SLOW * sizes(self.boxes).min(1))[~free].any():
            return False
        reduced = self.grey.shape[::-1]
        pan = np.c_[np.eye(2), shift * reduced / self.size]
        expected = cv2.warpAffine(self.grey, pan, reduced, borderMode=cv2.BORDER_REPLICATE)
        before, now = (
            cv2.resize(grey, _CELLS, interpolation=cv2.INTER_AREA)
            for grey in (expected, later.grey)
        )
        changed = cv2.absdiff(before, now) > _CHANGED
        boxes = np.vstack([later.boxes, self.boxes[free] + np.tile(shift, 2)])
        covered = boxes * np.tile(np.divide(_CELLS, self.size), 2) + _MARGIN
        for left, top, right, bottom in covered.clip(0).astype(int):
            changed[top:bottom, left:right] = False
        return bool(changed.mean() <= _UNEXPLAINED)
