"""The frames of the user's videos on which INT8 graphs are calibrated and checked."""

from collections.abc import Iterable, Sequence

from hoiedge.core.arrays import Image
from hoiedge.core.pixels import Frame

CALIBRATION_FRAMES = 16
CHECKED_FRAMES = 2


def sample_frames(videos: Sequence[Iterable[Frame]]) -> list[Image]:
    """Frames spread evenly through each video, with only a few in memory at a time."""
    frames = []
    for video in videos:
        share = -(-(CALIBRATION_FRAMES + CHECKED_FRAMES) // len(videos))
        kept: list[Image] = []
        stride = 1
        for index, frame in enumerate(video):
            if index % stride == 0:
                kept.append(frame.image)
            if len(kept) == 2 * share:
                kept, stride = kept[::2], 2 * stride
        count = min(share, len(kept))
        frames += [kept[(2 * k + 1) * len(kept) // (2 * count)] for k in range(count)]
    return frames
