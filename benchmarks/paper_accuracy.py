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


def tracked_keyframes(name):
    """Up to four, with the starter's tracks."""
    frames = hoiedge.Pipeline(device="cpu", keyframe_rate=1).frames(clip(name))
    return list(islice(((image, r.entities) for image, r in frames if r.keyframe), 4))


def outputs(folder, precision, clips, black=False):
    """Every box's and union's vector, and every pair's probabilities."""
    model = hoiedge.Pipeline(folder, "cpu", precision=precision, allow_seeded=True).models.relations
    vectors, scores = [], []
    features = model.features

    def recorded(keyframe, stopwatch):
        offered = features(keyframe, stopwatch)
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


def judge(report, name, weights, clips):
    with TemporaryDirectory() as parent:
        folder = Path(parent, "bundle")
        frames = sample_frames([read_frames(clip(name)) for name in CALIBRATION])
        export_paper(weights, folder, None, frames, ["int8"], ["cpu"], print)
        exact_vectors, exact = outputs(folder, "fp32", clips)
        vectors, scores = outputs(folder, "int8", clips)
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
    real = Path(hf_hub_download("timm/resnet50.a1_in1k", "model.safetensors"))
    weights = seeded([0], gaze=False)
    judge(report, "real ResNet-50", replace(weights, backbone=partial(load_backbone, real)), clips)
    judge(report, "seeded ResNet-101", weights, clips)
    report.finish()
