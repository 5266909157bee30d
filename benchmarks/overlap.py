"""Four 720p files at once: on a SIMULATED GPU, and on the CPU.

python -m benchmarks.overlap gpu [--against CHECKOUT]
python -m benchmarks.overlap cpu

The simulation, of waiting.py, shows what our own code allows, not what any GPU does. CHECKOUT holds
release 0.1.0 with its .venv, which then runs the same simulation in alternate rounds.
"""

import argparse
import subprocess
import time
from collections import Counter
from pathlib import Path
from statistics import median
from threading import Lock
from unittest.mock import patch

import cv2
import onnx

from benchmarks import waiting
from benchmarks.report import DATA, Report
from benchmarks.waiting import FILES, FRAMES, SimulatedGpu, rehearsed, timed
from hoiedge import Pipeline
from hoiedge.backends.batching import batching
from hoiedge.backends.signature import Signature

CLIP, ROUNDS = DATA / "clips/pour_coffee_hold_cup.mp4", 5


class BatchingGpu(SimulatedGpu):
    def load(self, path, graph):
        engine = super().load(path, graph)
        signature = Signature.of(path.name, onnx.load(path), graph)
        shared = batching(engine, graph, (signature.inputs | signature.outputs).values())
        engine.by_item = shared is not engine
        return shared


def compare(report, ours, name, theirs, least):
    """Each side is a function that gives the frames a second of one run."""
    rounds = [(ours(), theirs()) for _ in range(ROUNDS)]
    for label, rates in zip(("together", name), zip(*rounds, strict=True), strict=True):
        spread = f"{min(rates):.0f} to {max(rates):.0f}"
        report.note(f"{label}: frames a second", median(rates), spread)
    report.at_least("  together is times as fast", median(a / b for a, b in rounds), least)


def cpu_time_by_stage(report, pipeline):
    """Of one file, whose stream is on this thread, with OpenCV and the decoder on one each."""
    streams, make = [], pipeline.stream
    with (
        patch("hoiedge.core.clocks.perf_counter", time.thread_time),
        patch.object(
            pipeline, "stream", lambda *a, **k: streams.append(make(*a, **k)) or streams[0]
        ),
        patch.multiple(pipeline, device="cpu", _threads=1),
    ):
        cv2.setNumThreads(1)
        process, thread = time.process_time(), time.thread_time()
        timed(pipeline, CLIP, 1)
        process, thread = time.process_time() - process, time.thread_time() - thread
    seconds = Counter(streams[0].stopwatch.seconds)
    seconds.update({"other": thread - seconds.total(), "decoding and colour": process - thread})
    for stage, spent in [*seconds.most_common(), ("all", process)]:
        report.note(f"CPU ms a frame: {stage}", 1000 * spent / FRAMES)


def against_release(report, pipeline, checkout):
    command, pipe = [checkout / ".venv/bin/python", "-I", waiting.__file__, CLIP], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as release:

        def theirs():
            print(file=release.stdin, flush=True)
            return float(release.stdout.readline())

        theirs()  # which waits for its rehearsal
        compare(report, lambda: timed(pipeline, CLIP, FILES)[0], "the release", theirs, 1.6)


def simulate(report, checkout):
    pipeline, alone = rehearsed(gpu := BatchingGpu(), CLIP)
    if checkout:
        against_release(report, pipeline, checkout)
    gpu.calls = 0
    with patch.object(pipeline, "device", "cpu"):
        serial = timed(pipeline, CLIP, FILES)[0]
    report.note("in turns on one thread: frames a second", serial)
    report.note("  engine calls per second of video", gpu.calls / (FILES * FRAMES / 30))
    rate, files = timed(pipeline, CLIP, FILES)
    report.note("overlapped: times as fast", rate / serial)
    lines = [[result.to_dict() | {"source": ""} for result in own] for own in (alone, *files)]
    report.at_least("  files that give what one gives alone", lines[1:].count(lines[0]), FILES)
    gpu.queue, gpu.seconds = Lock(), 0
    rate = timed(pipeline, CLIP, FILES)[0]
    report.note("overlapped, if only one engine can run at a time: times as fast", rate / serial)
    report.note("  share of the time that one does", gpu.seconds * rate / (FILES * FRAMES))
    cpu_time_by_stage(report, pipeline)


def on_the_cpu(report):
    pipeline = Pipeline(device="cpu")
    timed(pipeline, CLIP, 1)

    def apart():
        return FILES / sum(1 / timed(pipeline, CLIP, 1)[0] for _ in range(FILES))

    compare(report, lambda: timed(pipeline, CLIP, FILES)[0], "one after another", apart, 1)


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("device", choices=["gpu", "cpu"])
    parser.add_argument("--against", type=Path, metavar="CHECKOUT")
    options, report = parser.parse_args(), Report()
    simulate(report, options.against) if options.device == "gpu" else on_the_cpu(report)
    report.finish()


if __name__ == "__main__":
    main()
