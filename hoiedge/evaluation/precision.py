"""Average precision."""

import numpy as np

from hoiedge.core.arrays import Array


def eleven_point_ap(scores: Array, correct: Array, positives: int) -> float:
    """The mean of the best precision at or past each recall of 0, 0.1, ... 1.

    `correct` marks the predictions that are true, of the `positives` that there are to find.
    """
    found = np.cumsum(correct[np.argsort(-scores, kind="stable")])
    precision = found / np.arange(1, len(found) + 1)
    best = np.append(np.maximum.accumulate(precision[::-1])[::-1], 0)
    return float(best[np.searchsorted(found / positives, np.arange(0, 1.1, 0.1))].mean())
