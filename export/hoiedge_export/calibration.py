"""The frames of the user's videos on which INT8 graphs are calibrated and checked."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hoiedge.core.arrays import Image
from hoiedge.sources.recorded import read_frames

CALIBRATION_FRAMES = 16
CHECKED_FRAMES = 2


def sample_frames(sources: Sequence[Path]) -> list[Image]:
    """Frames spread evenly through each source, with only a few in memory at a time."""
    share = -(-(CALIBRATION_FRAMES + CHECKED_FRAMES) // len(sources))
    frames = []
    for source in sources:
        kept: list[Image] = []
        stride = 1
        for frame in read_frames(source):
            if frame.index % stride == 0:
                kept.append(frame.image)
            if len(kept) == 2 * share:
                kept, stride = kept[::2], 2 * stride
        frames += [kept[k] for k in np.unique(np.linspace(0, len(kept) - 1, share).astype(int))]
    return frames
