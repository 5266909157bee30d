"""The default pipeline's speed and memory on a CPU: python -m benchmarks.speed [PART...]

The parts are clips, memory, torch, sweep and hour. Times through the API leave out start-up.
"""

import os
import subprocess
import sys
import time
import timeit
from contextlib import closing
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import cv2
import numpy as np

from benchmarks.clips import clip
from benchmarks.report import Report
from hoiedge import Entity, EventTracker, Pipeline
from hoiedge.core.clocks import Stopwatch
from hoiedge.core.stage import Observation, complete
from hoiedge.detection.detector import Detector
from hoiedge.gaze.stage import GazeStage
from hoiedge.outputs.drawing import draw
from hoiedge.outputs.video import VideoWriter
from hoiedge.sources.recorded import first_frame, read_frames

COFFEE = "pour_coffee_hold_cup"


def seconds_of(path):
    with av.open(path) as container:
        return container.duration / av.time_base


def best(job, repeat=3):
    job()
    return min(timeit.repeat(job, number=1, repeat=repeat))


def run_seconds(pipeline, path, video=None):
    def job():
        events, writer = EventTracker(), video and VideoWriter(video)
        for image, result in pipeline.frames(path):
            events.update(result)
            if writer:
                writer.write(draw(image, result), result.time)
        if writer:
            writer.close()

    return best(job, 2)


def peak_megabytes(*command):
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:  # the system's own count would include this process's size
        status = Path(f"/proc/{process.pid}/status").read_text()
        if "VmHWM:" in status:
            peak = int(status.split("VmHWM:")[1].split()[0]) / 1024
        time.sleep(0.05)
    assert process.returncode == 0, command
    return peak


def repeated(path, times, target):
    """The clip over and over, without encoding it again."""
    with av.open(target, "w") as output:
        for k in range(times):
            with av.open(path) as source:
                video = source.streams.video[0]
                copy = output.streams[0] if k else output.add_stream_from_template(video)
                for packet in source.demux(video):
                    if packet.dts is not None:
                        packet.pts, packet.dts = (
                            t + k * video.duration for t in (packet.pts, packet.dts)
                        )
                        packet.stream = copy
                        output.mux(packet)
    return target


def clips(pipeline, report, folder):
    for name, what, target in (
        (COFFEE, "720p30, one person", 2),
        ("football_juggle", "720p24, one person", 2),
        ("party_bottle_phones", "480p30, five people", 1),
        ("crowd_marathon", "540p30, a crowd", 1),
    ):
        length = seconds_of(clip(name))
        report.at_least(
            f"{what}: times real time", length / run_seconds(pipeline, clip(name)), target
        )
        spent = run_seconds(pipeline, clip(name), folder / "out.mp4")
        report.at_least(f"{what}, with video: times real time", length / spent, 1)

    steady = run_seconds(Pipeline(device="cpu", detector_rate=2), clip(COFFEE))
    report.at_least(
        "720p30, one person, no detection left out: times real time",
        seconds_of(clip(COFFEE)) / steady,
        1.5,
    )

    stream, frames = pipeline.stream(), read_frames(clip(COFFEE), threads=1)
    in_engines, start = [0.0], time.perf_counter()
    decoding = 0.0
    engines = [pipeline.engines[role] for role in pipeline.engines.precisions]
    for engine in engines:
        engine.run = timed(engine.run, in_engines)
    for frame in frames:
        before = time.perf_counter()
        stream.push(frame.image, frame.time)
        decoding -= time.perf_counter() - before
    total = time.perf_counter() - start
    for engine in engines:
        del engine.run
    outside = 1 - (total + decoding + in_engines[0]) / total
    report.at_most("720p30, one person: share of time outside engines and codec", outside, 0.1)


def timed(function, total):
    def call(*arguments):
        start = time.perf_counter()
        result = function(*arguments)
        total[0] += time.perf_counter() - start
        return result

    return call


def memory(pipeline, report, folder):
    short, long = (
        peak_megabytes(sys.executable, "-m", "hoiedge", "run", path, "--output", os.devnull)
        for path in (clip(COFFEE), repeated(clip(COFFEE), 10, folder / "long.mp4"))
    )
    report.at_most("peak memory of the command on 10 s, MB", short, 1000)
    report.at_most("on 100 s, as a multiple of that", long / short, 1.1)


def torch(pipeline, report, folder):
    from hoiedge_export.detectors.transformers import TorchEngine, TransformersDetector
    from hoiedge_export.paper.baseline import TorchFollower
    from hoiedge_export.paper.chong import Chong
    from hoiedge_export.starter.detector import DETR

    pipeline = Pipeline(device="cpu", detector_rate=2)
    ours, path = pipeline.models, clip(COFFEE)
    theirs = Detector(
        TorchEngine(TransformersDetector(DETR.repository, DETR.revision)), ours.detector.spec
    )
    images = [frame.image for frame in islice(read_frames(path), 0, 90, 15)]
    fast, slow = (best(lambda d=d: [d(image) for image in images]) for d in (ours.detector, theirs))
    report.note("detector: ms a frame", 1000 * fast / len(images))
    report.at_least("detector: times PyTorch", slow / fast, 3)
    fast = run_seconds(pipeline, path)
    pipeline.models = replace(ours, detector=theirs)
    report.at_least(
        "pipeline: times the same with PyTorch's detector", run_seconds(pipeline, path) / fast, 3
    )
    pipeline.models = ours

    image, chong = first_frame(clip("party_bottle_phones")).image, TorchFollower(Chong().eval())
    people = [e for e in pipeline.stream().push(image, 0).entities if e.head]
    for group in (people[:1], people):
        bare = [Entity(e.id, e.label, e.box) for e in group]
        heads = [Entity(e.id, e.label, e.box, head=e.head) for e in group]
        fast = best(
            lambda bare=bare: complete(
                GazeStage(ours.gaze, Stopwatch()).step(Observation(image, 0, True, tuple(bare)))
            ),
            20,
        )
        slow = best(lambda heads=heads: complete(chong.step(image, heads, {})), 5)
        report.note(f"gaze, {len(group)} in view: ms a person", 1000 * fast / len(group))
        report.at_least(
            f"gaze, {len(group)} in view: times Chong's model in PyTorch", slow / fast, 15
        )


def sweep(pipeline, report, folder):
    """Sizes and crowds that nothing was tuned to. Figures are ms per second of 30 fps video."""
    source = [frame.image for frame in islice(read_frames(clip("hikers_backpacks")), 300, 360)]
    beyond_decoding = {}
    for size in ((426, 240), (1280, 720), (1920, 1080), (3840, 2160)):
        path = folder / "sized.mp4"
        with closing(VideoWriter(path)) as writer:
            for k, image in enumerate(source):
                writer.write(cv2.resize(image, size), k / 30)
        decoding = best(lambda path=path: sum(1 for _ in read_frames(path, threads=1)), 2) / 2
        stream, pushing = pipeline.stream(), [0.0]
        for frame in read_frames(path, threads=1):
            timed(stream.push, pushing)(frame.image, frame.time)
        beyond_decoding[size[1]] = pushing[0] / 2
        report.note(f"{size[1]}p: decoding", 1000 * decoding)
        report.note(f"{size[1]}p: push", 1000 * pushing[0] / 2)
        report.note(f"{size[1]}p: whole run", 1000 * run_seconds(pipeline, path) / 2)
        start = time.perf_counter()
        peak = peak_megabytes(sys.executable, "-m", "hoiedge", "run", path)
        report.note(f"{size[1]}p: the command on 2 s, seconds", time.perf_counter() - start)
        report.note(f"{size[1]}p: its peak memory, MB", peak)
        report.note(
            f"{size[1]}p: with video", 1000 * run_seconds(pipeline, path, folder / "o.mp4") / 2
        )
    report.at_most(
        "push at 4K, as a multiple of 720p", beyond_decoding[2160] / beyond_decoding[720], 1.1
    )

    image, rng = cv2.resize(source[0], (1280, 720)), np.random.default_rng(0)
    for count in (1, 5, 20, 50):
        corners = rng.uniform(0, (1150, 450), (2 * count, 2))
        kinds = cycle([("person", 100, 260), ("cup", 30, 30)])
        entities = [
            Entity(k, label, (x, y, x + width, y + height))
            for k, ((x, y), (label, width, height)) in enumerate(zip(corners, kinds, strict=False))
        ]
        stream, spent = pipeline.stream(), [0.0]
        stream.push(image, 0, entities)
        for k in range(1, 121):
            timed(stream.push, spent)(image, k / 30, entities)
        report.note(f"{count} people and cups, boxes given: push", 1000 * spent[0] / 4)


def hour(pipeline, report, folder):
    """Through the command, start-up included. A rare detector lets it end in minutes."""
    short = folder / "short.mp4"
    with closing(VideoWriter(short)) as writer:
        for k, frame in enumerate(islice(cycle(read_frames(clip(COFFEE))), 300)):
            writer.write(cv2.resize(frame.image, (426, 240)), k / 30)
    options = "--detector-rate", "0.1", "--output", folder / "o.jsonl", "--events", folder / "e.csv"
    for times in (1, 36, 360):
        path, start = repeated(short, times, folder / "long.mp4"), time.perf_counter()
        peak = peak_megabytes(sys.executable, "-m", "hoiedge", "run", path, *options)
        report.note(f"{10 * times} s of 240p: seconds", time.perf_counter() - start)
        report.note(f"{10 * times} s of 240p: peak memory, MB", peak)


def main():
    pipeline, report = Pipeline(device="cpu"), Report()
    with TemporaryDirectory() as folder:
        for part in (clips, memory, torch, sweep, hour):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(pipeline, report, Path(folder))
    report.finish()


if __name__ == "__main__":
    main()
