"""Timing one set of models on one workload."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any, cast

import numpy as np

from hoiedge.bench.workloads import Step, Workload
from hoiedge.change.feature_map import FEATURE_MAP
from hoiedge.core.arrays import Floats
from hoiedge.core.boxes import boxes_of
from hoiedge.core.engine import Tensor
from hoiedge.core.stage import Work, complete
from hoiedge.detection.detector import Detections, Detector
from hoiedge.gaze.stage import GazeModels
from hoiedge.results import Entity, Result
from hoiedge.settings import Settings
from hoiedge.stream import Models, Stream

_TRACKING_STAGES = {"change", "activity", "detector", "tracker", "association"}


@dataclass(frozen=True)
class Latency:
    """In milliseconds."""

    mean: float
    p50: float
    p95: float
    p99: float

    @classmethod
    def of(cls, seconds: Sequence[float]) -> "Latency":
        laps = 1000 * np.array(seconds)
        return cls(float(laps.mean()), *np.percentile(laps, (50, 95, 99)).tolist())


@dataclass(frozen=True)
class StageTiming:
    calls: int
    rate: float
    """Calls per second of video."""
    fps: float
    """Calls per second, if nothing else ran."""
    seconds: float
    latency_ms: Latency


@dataclass(frozen=True)
class Timing:
    frames: int
    keyframes: int
    video_seconds: float
    seconds: float
    fps: float
    keyframes_per_second: float
    real_time: float
    """Seconds of video per second."""
    latency_ms: Latency
    """From handing over a frame to its result."""
    keyframe_latency_ms: Latency
    warm_up_seconds: float
    stages: dict[str, StageTiming]
    recomputed: float | None = None
    """The share of the picture that a backbone ran on, per pass; None if none takes parts."""


class _SceneDetector(Detector):
    """A detector finds nothing in a generated picture, so this runs it and then gives the truth."""

    entities: Sequence[Entity] = ()

    def __init__(self, detector: Detector) -> None:
        vars(self).update(vars(detector))

    def finish(
        self, offered: Mapping[str, Tensor], covered: Floats, size: Sequence[int], weak: bool
    ) -> Work[Detections]:
        yield from super().finish(offered, covered, size, weak)
        labels = tuple(entity.label for entity in self.entities)
        return Detections(boxes_of(self.entities), np.ones(len(labels)), labels)


class _Recomputed:
    """Counts the pixels that backbones are given, against those of whole passes."""

    def __init__(self) -> None:
        self.pixels = self.possible = 0
        self._wholes: dict[int, int] = {}

    def push(self, stream: Stream, step: Step, entities: Sequence[Entity] | None) -> Result:
        return complete(self._counted(stream.work(step.image, step.time, entities)))

    def _counted(self, work: Work[Result]) -> Work[Result]:
        outputs: Any = None
        run: set[int] = set()
        while True:
            try:
                engine, offered = request = work.send(outputs)
            except StopIteration as end:
                self.possible += sum(self._wholes[key] for key in run)
                return cast(Result, end.value)
            if engine.inputs == ("image",) and FEATURE_MAP in engine.outputs:
                self.pixels += offered["image"].size
                self._wholes.setdefault(id(engine), offered["image"].size)  # as is the first
                run.add(id(engine))
            outputs = yield request


def measure(models: Models, settings: Settings, workload: Workload) -> tuple[Timing, list[Result]]:
    """The timing, and the results of the keyframes that were timed."""
    stream = Stream(models, settings, workload.name)
    # This stream only detects and tracks: it keeps no class, so its later stages have no work.
    detector = _SceneDetector(models.detector) if models.detector else None
    tracks_only = replace(settings, skip_when_static=False, incremental=False, classes=frozenset())
    tracking = Stream(Models(detector, GazeModels(), models.relations), tracks_only, workload.name)
    laps: defaultdict[str, list[float]] = defaultdict(list)
    counter = _Recomputed()

    def push(step: Step) -> tuple[Result, float]:
        start = perf_counter()
        if workload.detect and detector:
            detector.entities = step.entities or ()
            counter.push(tracking, step, None)
        result = counter.push(stream, step, step.entities)
        seconds = perf_counter() - start
        for stage in tracking.stopwatch.laps.keys() & _TRACKING_STAGES:
            laps[stage] += tracking.stopwatch.laps.pop(stage)
        for stage in list(stream.stopwatch.laps):
            laps[stage] += stream.stopwatch.laps.pop(stage)
        return result, seconds

    warm_up = sum(push(step)[1] for step in workload.warm_up())
    laps.clear()
    counter.pixels = counter.possible = 0
    if not workload.generated:
        stream.reset()
    times, latencies, keyframe_latencies, keyframes = [], [], [], []
    start = perf_counter()
    for step in workload.steps():
        result, latency = push(step)
        times.append(step.time)
        latencies.append(latency)
        if result.keyframe:
            keyframes.append(result)
            keyframe_latencies.append(latency)
    seconds = sum(latencies) if workload.generated else perf_counter() - start
    period = (times[-1] - times[0]) / (len(times) - 1) if times[1:] else 1 / settings.keyframe_rate
    duration = period * len(times)
    stages = {
        name: StageTiming(
            len(own), len(own) / duration, len(own) / sum(own), sum(own), Latency.of(own)
        )
        for name, own in laps.items()
    }
    timing = Timing(
        frames=len(times),
        keyframes=len(keyframes),
        video_seconds=duration,
        seconds=seconds,
        fps=len(times) / seconds,
        keyframes_per_second=len(keyframes) / seconds,
        real_time=duration / seconds,
        latency_ms=Latency.of(latencies),
        keyframe_latency_ms=Latency.of(keyframe_latencies),
        warm_up_seconds=warm_up,
        stages=stages,
        recomputed=counter.pixels / counter.possible if counter.possible else None,
    )
    return timing, keyframes
