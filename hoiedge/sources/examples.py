"""The frames of an activity's examples."""

from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from hoiedge.core.arrays import Image
from hoiedge.core.pixels import spread_frames
from hoiedge.sources.recorded import read_frames

_FRAMES_PER_CLIP, _SECONDS_PER_CLIP = 3, 60


def example_frames(files: list[Path]) -> Iterator[tuple[Path, list[Image]]]:
    for file in files:
        frames = takewhile(lambda frame: frame.time < _SECONDS_PER_CLIP, read_frames(file))
        yield file, spread_frames(frames, _FRAMES_PER_CLIP)
