"""How boxes and the camera move from frame to frame, by sparse optical flow."""

import cv2
import numpy as np

from hoiedge.core.arrays import Array, Floats, Image
from hoiedge.core.boxes import centres, sizes
from hoiedge.core.scaling import scaled

_LONG_SIDE = 640
_MAX_ERROR = 24
"""Mean grey levels by which a point's surroundings may change and still count as found."""
_MIN_POINTS = 3
_AT_REST = 0.15
"""Pixels of the reduced picture."""
_SMALL, _REACH = 64, 56
"""In pixels of the reduced picture: the boxes that are searched for once lost, and how far."""
_MAX_SEARCHES = 6
_MIN_LIKENESS = 0.7


def _grid(across: float, down: float, count: int) -> Array:
    x, y = np.meshgrid(np.linspace(-across, across, count), np.linspace(-down, down, count))
    return np.stack([x.ravel(), y.ravel()], 1)


# In box sizes from the centre; the rim of a box is mostly background.
_IN_BOX = _grid(0.17, 0.25, 3)
_IN_FRAME = _grid(0.45, 0.45, 5) + 0.5


class Flow:
    def __init__(self) -> None:
        self.grey: Image | None = None
        """The latest frame, reduced."""
        self.picture: Image = np.zeros((1, 1, 3), np.uint8)
        """The same in colour."""
        self.factor = 1.0
        """Their size over the frame's."""

    def advance(self, frame: Image, boxes: Floats, guesses: Floats) -> tuple[Floats, Floats]:
        """Pixels moved since the last call by each box [N, 2] (NaN if lost) and the scenery [2].

        The search for a box starts at its guessed shift, which lets it keep up with a fast ball.
        """
        height, width = frame.shape[:2]
        factor = min(1.0, _LONG_SIDE / max(width, height))
        small = scaled(frame, max(1, round(width * factor)), max(1, round(height * factor)))
        previous, grey = self.grey, cv2.cvtColor(small, cv2.COLOR_BGR2GRAY)
        self.grey, self.picture, self.factor = grey, small, factor
        if previous is None or not len(boxes):
            return np.full((len(boxes), 2), np.nan), np.zeros(2)

        scenery = _IN_FRAME * (width, height)
        covered = (scenery[:, None] > boxes[:, :2]) & (scenery[:, None] < boxes[:, 2:])
        scenery = scenery[~(covered[..., 0] & covered[..., 1]).any(1)]
        inner = centres(boxes)[:, None] + sizes(boxes)[:, None] * _IN_BOX
        start, guess = (
            (np.concatenate([scenery, points.reshape(-1, 2)]) * factor).astype(np.float32)
            for points in (inner, inner + guesses[:, None])
        )
        end, found, error = cv2.calcOpticalFlowPyrLK(
            previous,
            grey,
            start,
            guess,
            winSize=(11, 11),
            maxLevel=3,
            criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.05),
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )
        good = (found.reshape(-1, 1) > 0) & (error.reshape(-1, 1) < _MAX_ERROR)
        moves = np.where(good, (end.reshape(-1, 2) - start) / factor, np.nan)
        camera = _camera_shift(moves[: len(scenery)] * factor) / factor
        moves = moves[len(scenery) :].reshape(len(boxes), -1, 2)
        shifts = _medians(moves)
        # A small thing moves as one piece; points that disagree have each found something else.
        agreeing = (np.abs(moves - shifts[:, None]).sum(2) * factor < 3).sum(1)
        doubtful = (2 * agreeing < len(_IN_BOX)) & (sizes(boxes).max(1) * factor < _SMALL)
        for row in np.flatnonzero(doubtful)[:_MAX_SEARCHES]:
            if (shift := _search(previous, grey, boxes[row] * factor)) is not None:
                shifts[row] = shift / factor
        return shifts, camera


def _camera_shift(moves: Array) -> Floats:
    """From the scenery's points [N, 2], NaN where lost.

    Something large that passes may carry most of them, but a moving camera leaves none at rest.
    """
    moves = moves[np.isfinite(moves[:, 0])]
    if len(moves) < _MIN_POINTS:
        return np.zeros(2)
    shift, resting = _medians(moves[None])[0], (np.abs(moves).max(1) < _AT_REST).sum()
    passing = np.abs(shift).max() > 1 and resting >= max(_MIN_POINTS, len(moves) / 4)
    return np.zeros(2) if passing else shift


def _search(previous: Image, current: Image, box: Array) -> Array | None:
    """The shift to where a box's pixels are now, if they are found.

    The flow's coarse levels, which find large shifts, see only background around a small object.
    """
    limits = current.shape[1::-1] * 2
    left, top, right, bottom = box.round().clip(0, limits).astype(int)
    x0, y0, x1, y1 = (box.round() + _REACH * np.array([-1, -1, 1, 1])).clip(0, limits).astype(int)
    patch = previous[top:bottom, left:right]
    if min(patch.shape) >= 4 and patch.std() > 4:
        likeness = cv2.matchTemplate(current[y0:y1, x0:x1], patch, cv2.TM_CCOEFF_NORMED)
        _, best, _, (x, y) = cv2.minMaxLoc(likeness)
        if best > _MIN_LIKENESS:
            return np.array([x0 + x - left, y0 + y - top])
    return None


def _medians(moves: Array) -> Floats:
    """[N, points, 2] to [N, 2], leaving out NaN; `np.nanmedian` takes ten times as long."""
    counts = np.isfinite(moves[..., 0]).sum(1)
    middle = np.sort(moves, 1)[np.arange(len(moves)), np.maximum(counts - 1, 0) // 2]
    return np.where(counts[:, None] >= _MIN_POINTS, middle, np.nan)
