"""Speed goals on NVIDIA devices, to be run on that device.

python -m benchmarks.devices rtx-4090
python -m benchmarks.devices orin-nano BUNDLE VIDEO

Both goals are UNMEASURED: neither has been run on its device.
"""

import json
import subprocess
import sys
from pathlib import Path
from time import perf_counter

import typer

from benchmarks.report import Report
from hoiedge import Pipeline

app = typer.Typer(add_completion=False)
CAMERAS, CAMERA_FPS = 4, 30


@app.command("rtx-4090")
def rtx_4090(model: str = "paper", device: str = "tensorrt"):
    """The paper's model, from pixels, tracks and heatmaps to predicates: 2 people, 3 objects."""
    command = ["bench", "--model", model, "--device", device, "--seconds", "300", "--json"]
    timing = json.loads(subprocess.check_output([sys.executable, "-m", "hoiedge", *command]))
    report = Report()
    report.at_least("windows a second", timing["timing"]["keyframes_per_second"], 300)
    report.finish()


@app.command("orin-nano")
def orin_nano(bundle: Path, video: Path, device: str = "tensorrt"):
    """The starter with a nano detector, on four copies of a 720p, 30 fps video, with decoding."""
    pipeline = Pipeline(bundle, device)
    for _ in zip(range(CAMERA_FPS), pipeline.frames(video), strict=False):
        pass  # warm-up
    start = perf_counter()
    frames = sum(1 for _ in pipeline.frames([video] * CAMERAS))
    report = Report()
    report.at_least(
        "frames a second, each camera", frames / CAMERAS / (perf_counter() - start), CAMERA_FPS
    )
    report.finish()


if __name__ == "__main__":
    app()
