"""Runs each video named on standard input through whichever hoiedge this Python has.

It answers with the seconds by the wall's clock and of CPU. It uses only what every release has.
"""

import json
import sys
import time

from hoiedge import Pipeline

pipeline = Pipeline(device="cpu", **json.loads(sys.argv[1]))
for line in sys.stdin:
    wall, cpu = time.perf_counter(), time.process_time()
    for _ in pipeline.run(line.strip(), on_end=lambda event: None):
        pass
    print(time.perf_counter() - wall, time.process_time() - cpu, flush=True)
