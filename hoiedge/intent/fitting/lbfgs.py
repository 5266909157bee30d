"""Limited-memory BFGS. SciPy has one, but would add a quarter to the size of an installation."""

from collections import deque
from collections.abc import Callable

import numpy as np

from hoiedge.core.arrays import Floats


def minimise(
    objective: Callable[[Floats], tuple[float, Floats]], point: Floats, steps: int = 200
) -> Floats:
    """A local minimum of a function that returns its value and gradient."""
    value, gradient = objective(point)
    pairs: deque[tuple[Floats, Floats, float]] = deque(maxlen=10)
    scale = 1 / max(float(np.linalg.norm(gradient)), 1)
    for _ in range(steps):
        direction, shares = -gradient, []
        for move, change, curvature in reversed(pairs):
            shares.append(move @ direction / curvature)
            direction = direction - shares[-1] * change
        direction = scale * direction
        for (move, change, curvature), share in zip(pairs, reversed(shares), strict=True):
            direction = direction + (share - change @ direction / curvature) * move
        for length in 0.5 ** np.arange(20):
            move = length * direction
            lower, slope = objective(point + move)
            if lower < value + 1e-4 * (gradient @ move):
                break
        else:
            break  # rounding hides any further descent
        change = slope - gradient
        if (curvature := float(move @ change)) > 1e-10 * (change @ change):
            pairs.append((move, change, curvature))
            scale = curvature / float(change @ change)
        else:
            # The function bends downwards here, so the remembered curvature makes steps too short.
            scale *= 2
        point, value, gradient = point + move, lower, slope
    return point
