"""Speed goals on NVIDIA devices, to be run on that device.

python -m benchmarks.devices rtx-4090
python -m benchmarks.devices orin-nano BUNDLE VIDEO
python -m benchmarks.devices reference

Both goals are UNMEASURED: neither has been run on its device. `reference` needs only PyTorch.
"""

import json
import subprocess
import sys
from pathlib import Path
from time import perf_counter

import numpy as np
import typer

from benchmarks.report import Report
from hoiedge import Pipeline
from hoiedge.bench.scene import GeneratedScene
from hoiedge.core.labels import Vocabulary
from hoiedge.relations.keyframe import Keyframe
from hoiedge.relations.pairs import find_pairs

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


@app.command()
def reference(device: str = "cuda", windows: int = 100):
    """Our eager PyTorch form of the paper's model, on random weights and the first goal's scene."""
    import torch

    from hoiedge_export.paper.reference import Reference
    from hoiedge_export.paper.weights import seeded

    weights, report = seeded([0]), Report()
    backbone, model = weights.backbone().to(device), weights.transformers[0]().to(device)
    scene, filling = GeneratedScene(2, 3, model.config.classes), model.config.window
    inputs = [(scene.frame(time), scene.entities(time)) for time in range(filling + windows)]

    def timed(name, cached):
        stream, classes = Reference(backbone, [model], cached), Vocabulary(model.config.classes)
        scores, ends = [], []
        for frame, entities in inputs:
            pairs, _ = find_pairs(entities, 99)
            scores.append(stream.step(Keyframe(frame, entities, pairs, classes)))
            ends.append(perf_counter())
        report.note(f"{name}: windows a second", windows / (ends[-1] - ends[filling - 1]))
        return np.array(scores)

    timed("on the authors' schedule", cached=False)
    exact = timed("with our cache", cached=True)
    with torch.autocast(device, torch.float16):
        half = timed("with our cache, in FP16", cached=True)
    report.at_most("  its largest change in a probability", np.abs(half - exact).max(), 0.01)
    report.finish()


if __name__ == "__main__":
    app()
