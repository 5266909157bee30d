"""What INT8 costs the paper's model, on clips that it was not calibrated on.

python -m benchmarks.paper_accuracy
"""

from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from huggingface_hub import hf_hub_download

import hoiedge
from benchmarks.clips import clip
from benchmarks.report import Report
from hoiedge.core.clocks import Stopwatch
from hoiedge.core.stage import complete
from hoiedge.relations.keyframe import Keyframe
from hoiedge.relations.pairs import find_pairs
from hoiedge.sources.recorded import read_frames
from hoiedge_export.calibration import sample_frames
from hoiedge_export.paper.export import export_paper
from hoiedge_export.paper.weights import load_backbone, seeded

CALIBRATION = "hikers_backpacks", "party_bottle_phones", "classroom_sitting"
TEST = "pour_coffee_hold_cup", "football_juggle", "store_aisle_shoppers"

FIXED = {
    "football_juggle": 0,
    "people_at_table_one_by_one": 6,
    "store_aisle_shoppers": 0,
}
"""Clips from a fixed camera, and the second from which each is used."""


def tracked_keyframes(name, start=0, count=4):
    """Up to that many, with the starter's tracks."""
    frames = hoiedge.Pipeline(device="cpu", keyframe_rate=1).frames(clip(name))
    return list(
        islice(((image, r.entities) for image, r in frames if r.keyframe), start, start + count)
    )


def outputs(folder, precision, clips, black=False, incremental=False):
    """Every box's and union's vector, and every pair's probabilities."""
    options = {"precision": precision, "incremental": incremental, "allow_seeded": True}
    model = hoiedge.Pipeline(folder, "cpu", **options).models.relations
    vectors, scores = [], []
    features = model.features

    def recorded(*arguments):
        offered = yield from features(*arguments)
        vectors.append(offered["region_features"])
        return offered

    model.features = recorded
    for keyframes in clips:
        cache = model.new_cache()
        for image, entities in keyframes:
            known = [e for e in entities if model.vocabulary.find(e.label) is not None]
            pairs = find_pairs(known, 64)[0]
            keyframe = Keyframe(image * 0 if black else image, known, pairs, model.vocabulary)
            scores.append(complete(model.step(keyframe, cache, Stopwatch())))
    return np.concatenate(vectors), np.concatenate(scores)


def judge(report, name, weights, clips, fixed):
    with TemporaryDirectory() as parent:
        folder = Path(parent, "bundle")
        frames = sample_frames([read_frames(clip(name)) for name in CALIBRATION])
        export_paper(weights, folder, None, frames, ["int8"], ["cpu"], print)
        compare(report, name, folder, clips, incremental=False)
        compare(report, f"{name}, fixed camera, in parts", folder, fixed, incremental=True)


def compare(report, name, folder, clips, incremental):
    exact_vectors, exact = outputs(folder, "fp32", clips)
    vectors, scores = outputs(folder, "int8", clips, incremental=incremental)
    _, blind = outputs(folder, "fp32", clips, black=True)
    error, blindness = (np.abs(found - exact).mean() for found in (scores, blind))
    norms = np.linalg.norm(vectors, axis=1) * np.linalg.norm(exact_vectors, axis=1)
    cosines = (vectors * exact_vectors).sum(1) / norms
    report.note(f"{name}: pairs", len(exact))
    report.note(f"{name}: INT8's mean error, thousandths", 1e3 * error)
    report.note(f"{name}: that of black frames", 1e3 * blindness)
    report.at_most(f"{name}: their ratio", error / blindness, 0.2)
    report.at_least(f"{name}: mean feature cosine", cosines.mean(), 0.98)
    report.note(f"{name}: least feature cosine", cosines.min())


if __name__ == "__main__":
    report, clips = Report(), [tracked_keyframes(name) for name in TEST]
    fixed = [tracked_keyframes(name, start, 8) for name, start in FIXED.items()]
    real = Path(hf_hub_download("timm/resnet50.a1_in1k", "model.safetensors"))
    weights = seeded([0], gaze=False)
    judge(
        report,
        "real ResNet-50",
        replace(weights, backbone=partial(load_backbone, real)),
        clips,
        fixed,
    )
    judge(report, "seeded ResNet-101", weights, clips, fixed)
    report.finish()
