"""Files through whichever hoiedge this Python has, on engines that only wait.

They wait 10 ms a call plus 2 ms an item without the GIL, and then give what the CPU's engines gave
in an earlier pass. As a program, it answers each line of standard input with the frames a second of
one run. It uses only what every release has.
"""

import sys
import threading
import time
import zlib
from contextlib import closing
from itertools import islice
from unittest.mock import patch

import numpy as np

from hoiedge import Pipeline
from hoiedge.backends.onnx_runtime import CpuEngine

FILES, FRAMES = 4, 120
CALL, ITEM = 0.010, 0.002
_AHEAD = 45
"""More frames than are ever begun before they are reported."""


class WaitingEngine:
    def __init__(self, gpu, path):
        self._gpu, self._cpu = gpu, CpuEngine(path)
        self.inputs, self.outputs = self._cpu.inputs, self._cpu.outputs
        self.turn = threading.Lock()
        self.by_item = False
        """Whether it is given batches; otherwise a call counts as one item."""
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
        file = next(variant.file for variant in graph.variants if "cpu" in variant.devices)
        return WaitingEngine(self, path.with_name(file))


def timed(pipeline, clip, files, frames=FRAMES):
    """Frames a second in all, and each file's results."""
    start = time.perf_counter()
    with closing(pipeline.frames([clip] * files)) as results:
        found = [result for _, result in islice(results, files * frames)]
    return len(found) / (time.perf_counter() - start), [found[k::files] for k in range(files)]


def rehearsed(gpu, clip):
    """A pipeline whose engines know the clip and now wait, and the results of one file alone."""
    with patch("hoiedge.pipeline.open_backend", lambda *_: gpu):
        pipeline = Pipeline(detector_rate=10)
    [alone] = timed(pipeline, clip, 1, FRAMES + _AHEAD)[1]
    gpu.waits = True
    return pipeline, alone[:FRAMES]


def main():
    pipeline, _ = rehearsed(SimulatedGpu(), sys.argv[1])
    for _ in sys.stdin:
        print(timed(pipeline, sys.argv[1], FILES)[0], flush=True)


if __name__ == "__main__":
    main()
