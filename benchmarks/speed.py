"""The default pipeline's speed and memory on a CPU.

python -m benchmarks.speed [--against CHECKOUT] [PART...]

The parts are clips, video, memory, torch, sizes, people and hour. CHECKOUT holds an earlier commit
with its .venv; `clips` and `sizes` then time that too, in turns. API times leave out start-up.
"""

import argparse
import json
import os
import subprocess
import sys
import time
import timeit
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain, cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np

from benchmarks.clips import clip
from benchmarks.cpp.__main__ import built_host, cpp_host
from benchmarks.footage import TABLE, empty_room, excerpt, repeated, written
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
FIXED = {
    "pouring, close up": (COFFEE, 0, 9),
    "football": ("football_juggle", 0, 10),
    "hands from above": ("hands_move_blocks", 0, 9),
    "a cook": ("flip_pancake", 0, 10),
    "walking to a table": (TABLE, 6, 10),
    "reading at a table": (TABLE, 54, 10),
}
MOVING = {"children": ("children_jump_on_bed", 0, 6), "hikers": ("hikers_backpacks", 5, 8)}
SIZES = (426, 240), (1280, 720), (1920, 1080), (3840, 2160)
NOW, WHOLE, EARLIER = "now", "with the saving off", "earlier"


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


@contextmanager
def workers(against, whole):
    """A function from a video to each side's best times real time, and its CPU seconds a second."""
    sides = {NOW: (sys.executable, {})}
    if whole:
        sides[WHOLE] = sys.executable, {"incremental": False}
    if against:
        sides[EARLIER] = against / ".venv/bin/python", {}
    script, pipe = Path(__file__).with_name("worker.py"), subprocess.PIPE
    with ExitStack() as stack:
        processes = {
            side: stack.enter_context(
                subprocess.Popen(
                    [python, "-I", script, json.dumps(options)], stdin=pipe, stdout=pipe, text=True
                )
            )
            for side, (python, options) in sides.items()
        }

        def once(process, path):
            print(path, file=process.stdin, flush=True)
            return [*map(float, process.stdout.readline().split())]

        def speeds(path):
            rounds = [[once(process, path) for process in processes.values()] for _ in range(2)]
            wall, cpu = np.min(rounds, 0).T / seconds_of(path)
            return dict(zip(sides, zip(1 / wall, cpu, strict=True), strict=True))

        yield speeds


def side_by_side(report, name, speeds, least=None):
    (speed, cpu), label = speeds[NOW], f"{name}: times real time"
    report.note(label, speed) if least is None else report.at_least(label, speed, least)
    report.note("  CPU seconds a second", cpu)
    for side in (side for side in speeds if side != NOW):
        report.note(f"  {side}: times real time", speeds[side][0])
        report.note(f"  {side}: CPU seconds a second", speeds[side][1])


def clips(pipeline, report, folder, against):
    with workers(against, whole=True) as speeds:
        fixed = []
        for name, part in FIXED.items():
            fixed.append(speeds(written(excerpt(*part), folder / "fixed.mp4")))
            side_by_side(report, f"720p30, fixed camera, {name}", fixed[-1], 2)
        means = {side: np.mean([one[side] for one in fixed], 0) for side in fixed[0]}
        side_by_side(report, "720p30, fixed camera, mean", means, 3)
        room = written(empty_room(30), folder / "empty.mp4")
        side_by_side(report, "720p30, an empty room", speeds(room), 15)
        others = {
            f"720p30, moving camera, {name}": written(excerpt(*part), folder / f"{name}.mp4")
            for name, part in MOVING.items()
        }
        for name, path in (others | {"540p30, a crowd": clip("crowd_marathon")}).items():
            side_by_side(report, name, found := speeds(path), 1)
            if against:
                report.at_least("  now, over earlier", found[NOW][0] / found[EARLIER][0], 1)


def video(pipeline, report, folder, against):
    for name, what in (
        (COFFEE, "720p30, one person"),
        ("football_juggle", "720p24, one person"),
        ("party_bottle_phones", "480p30, five people"),
        ("crowd_marathon", "540p30, a crowd"),
    ):
        spent = run_seconds(pipeline, clip(name), folder / "out.mp4")
        report.at_least(f"{what}, with video: times real time", seconds_of(clip(name)) / spent, 1)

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


def memory(pipeline, report, folder, against):
    short, long = (
        peak_megabytes(sys.executable, "-m", "hoiedge", "run", path, "--output", os.devnull)
        for path in (clip(COFFEE), repeated(clip(COFFEE), 10, folder / "long.mp4"))
    )
    report.at_most("peak memory of the command on 10 s, MB", short, 1000)
    report.at_most("on 100 s, as a multiple of that", long / short, 1.1)


def torch(pipeline, report, folder, against):
    from hoiedge_export.detectors.transformers import TorchEngine, TransformersDetector
    from hoiedge_export.paper.baseline import TorchFollower
    from hoiedge_export.paper.chong import Chong
    from hoiedge_export.starter.detector import DETR

    pipeline = Pipeline(device="cpu", detector_rate=2, incremental=False)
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


def sizes(pipeline, report, folder, against):
    """Four seconds of one person before a fixed camera."""
    pushing = {}
    with built_host() as program, workers(against, whole=False) as speeds:
        for size in SIZES:
            path, name = folder / "sized.mp4", f"{size[1]}p"
            written(excerpt("football_juggle", 0, 4, size), path)
            side_by_side(report, f"{name}, the API", speeds(path))
            decoding = best(lambda path=path: sum(1 for _ in read_frames(path, threads=1)), 1)
            report.note("  decoding alone, on one core: times real time", 4 / decoding)
            stream, spent = pipeline.stream(), [0.0]
            for frame in islice(read_frames(path, threads=1), 60):
                timed(stream.push, spent)(frame.image, frame.time)
            pushing[name] = spent[0]
            report.note("  `push` from Python: times real time", 2 / spent[0])
            with cpp_host(program, path, 60) as play:
                report.note(
                    "  `push` from C++: times real time",
                    2 / min(play(1, 60, False)[0] for _ in range(2)),
                )
            pythons = {NOW: sys.executable} | (
                {EARLIER: against / ".venv/bin/python"} if against else {}
            )
            for side, python in pythons.items():
                start = time.perf_counter()
                peak = peak_megabytes(python, "-I", "-m", "hoiedge", "run", path)
                report.note(f"  the command, {side}: seconds", time.perf_counter() - start)
                report.note(f"  the command, {side}: peak memory, MB", peak)
    report.at_most("push at 4K, as a multiple of 720p", pushing["2160p"] / pushing["720p"], 1.1)


def people(pipeline, report, folder, against):
    """Figures are ms per second of 30 fps video."""
    image, rng = next(excerpt("hikers_backpacks", 10, 1)), np.random.default_rng(0)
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


def hour(pipeline, report, folder, against):
    """Through the command at default settings. Every two minutes, someone comes and goes."""
    size = SIZES[0]
    visit = chain(empty_room(106, size), excerpt(TABLE, 5, 14, size))
    short, peaks = written(visit, folder / "short.mp4"), []
    options = "--overwrite", "--output", folder / "o.jsonl", "--events", folder / "e.csv"
    for times in (3, 30):
        path, start = repeated(short, times, folder / "long.mp4"), time.perf_counter()
        peaks.append(peak_megabytes(sys.executable, "-m", "hoiedge", "run", path, *options))
        report.note(f"{2 * times} minutes of 240p: seconds", time.perf_counter() - start)
        report.note(f"{2 * times} minutes of 240p: peak memory, MB", peaks[-1])
    report.at_most(
        "an hour's peak memory, as a multiple of six minutes'", peaks[1] / peaks[0], 1.05
    )


def main():
    parts = {part.__name__: part for part in (clips, video, memory, torch, sizes, people, hour)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--against", type=Path, metavar="CHECKOUT")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no part {unknown.pop()}")
    pipeline, report = Pipeline(device="cpu"), Report()
    for name in options.parts or parts:
        with TemporaryDirectory() as folder:
            parts[name](pipeline, report, Path(folder), options.against)
    report.finish()


if __name__ == "__main__":
    main()
