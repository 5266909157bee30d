"""How boxes and the camera move from frame to frame, by sparse optical flow."""

import cv2
import numpy as np

from hoiedge.arrays import Array, Floats, Image
from hoiedge.boxes import centres, sizes
from hoiedge.video.scaling import scaled

_LONG_SIDE = 640
_MAX_ERROR = 24
"""Mean grey levels by which a point's surroundings may change and still count as found."""
_MIN_POINTS = 3


def _grid(across: float, down: float, count: int) -> Array:
    x, y = np.meshgrid(np.linspace(-across, across, count), np.linspace(-down, down, count))
    return np.stack([x.ravel(), y.ravel()], 1)


# In box sizes from the centre; the rim of a box is mostly background.
_IN_BOX = _grid(0.17, 0.25, 3)
_IN_FRAME = _grid(0.45, 0.45, 5) + 0.5


class Flow:
    def __init__(self) -> None:
        self._previous: Image | None = None

    def advance(self, frame: Image, boxes: Floats, guesses: Floats) -> tuple[Floats, Floats]:
        """Pixels moved since the last call by each box [N, 2] (NaN if lost) and the scenery [2].

        The search for a box starts at its guessed shift, which lets it keep up with a fast ball.
        """
        height, width = frame.shape[:2]
        factor = min(1.0, _LONG_SIDE / max(width, height))
        small = scaled(frame, max(1, round(width * factor)), max(1, round(height * factor)))
        previous, grey = self._previous, cv2.cvtColor(small, cv2.COLOR_BGR2GRAY)
        self._previous = grey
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
        camera = _medians(moves[None, : len(scenery)])[0] if len(scenery) else np.zeros(2)
        return _medians(moves[len(scenery) :].reshape(len(boxes), -1, 2)), np.nan_to_num(camera)


def _medians(moves: Array) -> Floats:
    """[N, points, 2] to [N, 2], leaving out NaN; `np.nanmedian` takes ten times as long."""
    counts = np.isfinite(moves[..., 0]).sum(1)
    middle = np.sort(moves, 1)[np.arange(len(moves)), np.maximum(counts - 1, 0) // 2]
    return np.where(counts[:, None] >= _MIN_POINTS, middle, np.nan)
