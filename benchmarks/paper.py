"""The paper's model against PyTorch, on seeded weights, measured as `hoiedge bench` measures.

python -m benchmarks.paper [SCENARIO...]; each takes about a minute on two cores. In `fixed` the
camera and the objects stand still, and the people move. In the others the camera pans.
"""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np

from benchmarks.report import Report
from hoiedge import Pipeline
from hoiedge.bench.agreement import agreement
from hoiedge.bench.measure import measure
from hoiedge.bench.scene import SIZE, GeneratedScene
from hoiedge.bench.seeded import seeded_paper
from hoiedge.bench.workloads import generated
from hoiedge_export.paper.baseline import torch_models
from hoiedge_export.paper.weights import HORIZONS, seeded

SCENARIOS = {
    "usual": {"seconds": 3},
    "fixed": {"fixed": True},
    "gaze": {"gaze": True},
    "alone": {"people": 1, "objects": 1},
    "crowd": {"people": 8, "objects": 20, "seconds": 1},
    "horizons": {"horizons": HORIZONS},
}
TARGETS = {
    "usual, fp32, keyframe: against PyTorch": 10,
    "usual, int8, keyframe: against PyTorch": 31,
    "fixed, int8, keyframe: against PyTorch": 31,
    "usual, fp32, transformer: against PyTorch": 5,
    "usual, int8, transformer: against PyTorch": 15,
    "usual, int8, keyframe: against cached PyTorch": 4,
}
PRECISIONS = "int8", "fp32"
WINDOW = 6
LONG = 20
"""Seconds of INT8 before a fixed camera, so that refreshes count."""
QUARTER = 4
"""The seed of a scene whose two people cover a quarter of the picture."""


def milliseconds(timing):
    transformer = sum(timing.stages[stage].seconds for stage in ("spatial", "temporal"))
    parts = {"keyframe": timing.seconds, "transformer": transformer}
    return {part: 1e3 * seconds / timing.keyframes for part, seconds in parts.items()}


def covered(scene, seconds):
    masks = np.zeros((seconds, *SIZE[::-1]), bool)
    for time, mask in enumerate(masks, WINDOW):
        for person in (e for e in scene.entities(time, gaze=False) if e.label == "person"):
            left, top, right, bottom = map(round, person.box)
            mask[top:bottom, left:right] = True
    return masks.mean()


def compare(report, name, people=2, objects=3, horizons=(0,), gaze=False, seconds=2, fixed=False):
    runs = {}
    for precision in PRECISIONS:
        pipeline = Pipeline(
            seeded_paper("cpu"), "cpu", horizons=horizons, precision=precision, allow_seeded=True
        )
        settings = replace(pipeline.settings, threshold=0)
        classes = pipeline.bundle.manifest.relations.classes
        scene = GeneratedScene(people, objects, classes, QUARTER if fixed else 0, fixed)
        length = LONG if fixed and precision == "int8" else seconds
        workload = generated(scene, length, 1, WINDOW, detect=False, heatmaps=not gaze)
        runs[precision] = measure(pipeline.models, settings, workload)
    report.note(f"{name}: share of the picture that people cover", covered(scene, LONG))
    report.note(f"{name}, int8: share recomputed", runs["int8"][0].recomputed)
    workload = generated(scene, seconds, 1, WINDOW, detect=False, heatmaps=not gaze)
    references = {"PyTorch": False, "cached PyTorch": True}
    for reference, cached in references.items():
        models = torch_models(pipeline.models, seeded(horizons, gaze), "cpu", cached, WINDOW - 1)
        runs[reference] = measure(models, settings, workload)
    times = {run: milliseconds(timing) for run, (timing, _) in runs.items()}
    for part in "keyframe", "transformer":
        for run in runs:
            report.note(f"{name}, {run}, {part}: ms", times[run][part])
        for precision in PRECISIONS:
            for reference in references:
                label = f"{name}, {precision}, {part}: against {reference}"
                ratio = times[reference][part] / times[precision][part]
                if label in TARGETS:
                    report.at_least(label, ratio, TARGETS[label])
                else:
                    report.note(label, ratio)
    for precision in PRECISIONS:
        expected = runs["PyTorch"][1]
        difference = agreement(runs[precision][1][: len(expected)], expected, 0).largest_difference
        report.note(f"{name}, {precision}: largest difference, millionths", 1e6 * difference)


def memory(report):
    """In processes that hold nothing else."""
    for precision in PRECISIONS:
        options = f"bench --model paper --device cpu --precision {precision} --gaze --json"
        printed = subprocess.check_output([sys.executable, "-m", "hoiedge", *options.split()])
        report.at_most(f"one horizon, {precision}: MB", json.loads(printed)["peak_memory_mb"], 2000)


if __name__ == "__main__":
    report = Report()
    for name in sys.argv[1:] or [*SCENARIOS, "memory"]:
        memory(report) if name == "memory" else compare(report, name, **SCENARIOS[name])
    report.finish()
