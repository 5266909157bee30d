"""Stand-ins that several of these tests use."""

import numpy as np

from hoiedge.intent.gaussians import Gaussians


def colours(frame, pixels):
    """A describer without a backbone: the colour at each pixel."""
    x, y = pixels.clip(0, np.array(frame.size) - 1).astype(int).T
    return frame.color()[y, x] / 255


def random_gaussians(random, count):
    roots = random.normal(0, 0.4, (count, 3, 3))
    return Gaussians(np.zeros((count, 3)), roots @ roots.swapaxes(1, 2) + 0.05 * np.eye(3))
