"""What is pushed through a pipeline to time it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import count, islice, takewhile

from hoiedge.bench.scene import GeneratedScene
from hoiedge.core.pixels import Pixels
from hoiedge.formats.tracks import RecordedTracks
from hoiedge.results import Entity
from hoiedge.sources.prefetch import prefetched
from hoiedge.sources.recorded import read_frames

_CAMERA_RATE = 30.0


@dataclass(frozen=True)
class Step:
    image: Pixels
    time: float
    entities: Sequence[Entity] | None


@dataclass(frozen=True)
class Workload:
    """The functions give the same steps at every call, so that two pipelines get the same input."""

    name: str
    warm_up: Callable[[], Iterator[Step]]
    steps: Callable[[], Iterator[Step]]
    generated: bool
    """If so, the steps go on from the warm-up, and making them is not part of the work."""
    detect: bool = False
    """Whether the detector and tracker also run on frames whose tracks are given."""


def generated(
    scene: GeneratedScene,
    seconds: float,
    keyframe_rate: float,
    window: int,
    detect: bool,
    heatmaps: bool,
) -> Workload:
    """The warm-up fills the window. With `detect` the frames are a camera's, else keyframes."""
    rate = max(_CAMERA_RATE, keyframe_rate) if detect else keyframe_rate
    start = window / keyframe_rate

    def step(time: float) -> Step:
        return Step(scene.frame(time), time, scene.entities(time, gaze=heatmaps))

    def steps() -> Iterator[Step]:
        offsets = takewhile(lambda offset: offset < seconds, (k / rate for k in count()))
        return (step(start + offset) for offset in offsets)

    return Workload(
        "generated scene",
        lambda: (step(k / keyframe_rate) for k in range(window)),
        steps,
        generated=True,
        detect=detect,
    )


def recorded(
    source: str, seconds: float, tracks: RecordedTracks | None, threads: int | None
) -> Workload:
    """The start of a video, decoded as `run` decodes it, after a warm-up on its first frames."""

    def steps() -> Iterator[Step]:
        with closing(prefetched(read_frames(source, threads))) as frames:
            for frame in takewhile(lambda frame: frame.time < seconds, frames):
                yield Step(frame.pixels, frame.time, tracks.at(frame) if tracks else None)

    return Workload(source, lambda: islice(steps(), 2), steps, generated=False)
