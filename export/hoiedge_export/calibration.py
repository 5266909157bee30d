"""The frames of the user's videos on which INT8 graphs are calibrated and checked."""

from collections.abc import Iterable, Sequence

from hoiedge.core.arrays import Image
from hoiedge.core.pixels import Frame, spread_frames

CALIBRATION_FRAMES = 16
CHECKED_FRAMES = 2


def sample_frames(videos: Sequence[Iterable[Frame]]) -> list[Image]:
    """Frames spread evenly through each video."""
    share = -(-(CALIBRATION_FRAMES + CHECKED_FRAMES) // max(len(videos), 1))
    return [image for video in videos for image in spread_frames(video, share)]
