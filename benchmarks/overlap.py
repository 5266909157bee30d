"""Four 720p files at once: on a SIMULATED GPU, and on the CPU.

python -m benchmarks.overlap gpu
python -m benchmarks.overlap cpu

The simulated engines wait 10 ms a call plus 2 ms an item without the GIL, and then give what the
CPU's engines gave in an earlier pass. That shows what our own code allows, not what any GPU does.
"""

import sys
import threading
import time
import zlib
from collections import Counter
from contextlib import closing
from itertools import islice
from unittest.mock import patch

import cv2
import numpy as np
import onnx

from benchmarks.report import DATA, Report
from hoiedge import Pipeline
from hoiedge.backends.batching import batching
from hoiedge.backends.onnx_runtime import CpuEngine
from hoiedge.backends.signature import Signature

CLIP, FILES, FRAMES = DATA / "clips/pour_coffee_hold_cup.mp4", 4, 120
CALL, ITEM = 0.010, 0.002


class WaitingEngine:
    def __init__(self, gpu, path, graph):
        self._gpu, self._cpu = gpu, CpuEngine(path)
        self.inputs, self.outputs = self._cpu.inputs, self._cpu.outputs
        self.turn = threading.Lock()
        self.by_item = False
        self._known = {}

    def run(self, offered):
        inputs = {name: np.array(offered[name]) for name in self.inputs}  # as for an upload
        count = len(inputs[self.inputs[0]]) if self.by_item else 1
        if self._gpu.waits:
            with self._gpu.queue or self.turn:
                self._gpu.calls += 1
                self._gpu.seconds += CALL + ITEM * count
                time.sleep(CALL + ITEM * count)
        if not self.by_item:
            return {name: values.copy() for name, values in self._recall(inputs).items()}
        items = [self._recall({n: v[k : k + 1] for n, v in inputs.items()}) for k in range(count)]
        return {name: np.concatenate([item[name] for item in items]) for name in self.outputs}

    def _recall(self, inputs):
        key = tuple(zlib.crc32(v.ravel()[:: 1 + v.size // 9973].tobytes()) for v in inputs.values())
        if key not in self._known:
            assert not self._gpu.waits, "the files gave other inputs together than one gave alone"
            self._known[key] = self._cpu.run(inputs)
        return self._known[key]


class SimulatedGpu:
    device, description = "tensorrt", "a simulation"

    def __init__(self):
        self.waits, self.calls, self.seconds = False, 0, 0.0
        self.queue = None
        """A lock that all engines share, or None for each to have its own."""

    def load(self, path, graph):
        path = path.with_name(next(v.file for v in graph.variants if "cpu" in v.devices))
        engine = WaitingEngine(self, path, graph)
        signature = Signature.of(path.name, onnx.load(path), graph)
        shared = batching(engine, graph, (signature.inputs | signature.outputs).values())
        engine.by_item = shared is not engine
        return shared


def timed(pipeline, files, frames=FRAMES):
    """Frames a second in all, and the first file's lines."""
    start = time.perf_counter()
    with closing(pipeline.frames([CLIP] * files)) as results:
        found = [result for _, result in islice(results, files * frames)]
    rate = len(found) / (time.perf_counter() - start)
    return rate, [result.to_dict() for result in found[::files]]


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
        timed(pipeline, 1)
        process, thread = time.process_time() - process, time.thread_time() - thread
    seconds = Counter(streams[0].stopwatch.seconds)
    seconds.update({"other": thread - seconds.total(), "decoding and colour": process - thread})
    for stage, spent in [*seconds.most_common(), ("all", process)]:
        report.note(f"CPU ms a frame: {stage}", 1000 * spent / FRAMES)


def simulate(report):
    gpu = SimulatedGpu()
    with patch("hoiedge.pipeline.open_backend", lambda *_: gpu):
        pipeline = Pipeline(detector_rate=10)
    alone = timed(pipeline, 1, FRAMES + 20)[1][:FRAMES]  # past all that may be begun ahead
    gpu.waits = True
    with patch.object(pipeline, "device", "cpu"):
        serial = timed(pipeline, FILES)[0]
    report.note("in turns on one thread: frames a second", serial)
    report.note("  engine calls per second of video", gpu.calls / (FILES * FRAMES / 30))
    rate, lines = timed(pipeline, FILES)
    report.at_least("overlapped: times as fast", rate / serial, 1.6)
    report.at_least("  results are those of one file alone", lines == alone, 1)
    gpu.queue, gpu.seconds = threading.Lock(), 0
    rate = timed(pipeline, FILES)[0]
    report.note("overlapped, if only one engine can run at a time: times as fast", rate / serial)
    report.note("  share of the time that one does", gpu.seconds * rate / (FILES * FRAMES))
    cpu_time_by_stage(report, pipeline)


def on_the_cpu(report):
    pipeline = Pipeline(device="cpu")
    timed(pipeline, 1, 10)
    apart = FILES / sum(1 / timed(pipeline, 1)[0] for _ in range(FILES))
    report.note("one after another: frames a second", apart)
    report.at_least("together: times as fast", timed(pipeline, FILES)[0] / apart, 1)


def main():
    report = Report()
    {"gpu": simulate, "cpu": on_the_cpu}[sys.argv[1]](report)
    report.finish()


if __name__ == "__main__":
    main()
