"""Labelled video, train, export, run, eval."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import pytest
import torch

from hoiedge.bundles.bundle import Bundle
from hoiedge_export.training.learning import Learner
from hoiedge_export.training.runs import Run
from hoiedge_export.training.start import new_model
from hoiedge_export.training.windows import examples_of
from tests.backends.real_tensorrt import build_bundle
from tests.support import hoiedge
from tests.training.tools import cached, tiny, train


def _by_predicate(classes):
    return {
        name: sum(c["ap"] for c in classes if c["predicate"] == name) / 2
        for name in ("approach", "watch")
    }


def _fit(scenes, record, **changes):
    """A model trained without a break, and its AP on the test clips."""
    recipe = replace(record.recipe, **changes)
    model = new_model(replace(record.config, window=recipe.window), recipe.seed)
    training, test = (
        [examples_of(clip, recipe.window, 0) for clip in cached(scenes, scenes / name, flip)]
        for name, flip in (("train.jsonl", True), ("test.jsonl", False))
    )
    learner = Learner(model, recipe, training)
    learner.fit()
    with torch.no_grad():
        scores = learner.score([example for video in test for example in video]).scores()
    return model, _by_predicate([vars(c) for c in scores.classes])


@pytest.mark.builder
def test_the_full_loop(scenes, tmp_path, caplog):
    bundle, labels = tmp_path / "cell", scenes / "test.jsonl"
    arguments = [scenes / "train.jsonl", "--validation", labels, "--output", bundle]
    arguments += [*tiny(scenes), "--learning-rate", 0.002]
    command = [sys.executable, "-m", "hoiedge", "train", *map(str, arguments)]
    threads = {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    environment = {**os.environ, **threads, "HOIEDGE_CACHE": str(scenes)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as first:
        begun = any(line.startswith("epoch 5/25") for line in first.stderr)
        first.kill()
    assert begun
    assert not bundle.exists()
    with caplog.at_level("INFO", "hoiedge"):
        train(*arguments)
    assert "resuming after epoch" in caplog.text
    assert "caching" not in caplog.text
    assert "does not find person, crate, valve: run the model with --tracks" in caplog.text
    assert build_bundle(Bundle.open(bundle)) == {"fp32", "fp16"}

    output, videos = tmp_path / "run.jsonl", sorted(scenes.glob("test*.mkv"))
    options = "--model", bundle, "--device", "cpu"
    ran = hoiedge(
        "run", *videos, *options, "--tracks", labels, "--threshold", 0, "--output", output
    )
    assert ran.returncode == 0, ran.stderr
    (of_run,), (of_model,) = (
        json.loads(hoiedge("eval", labels, *source, "--json").stdout)["horizons"]
        for source in (("--predictions", output), options)
    )
    learnt = _by_predicate(of_run["classes"])
    assert min(learnt.values()) > 0.95
    run = Run.beside(bundle)
    curve = json.loads((run.folder / "curves.json").read_text())["epochs"]
    assert [row["epoch"] for row in curve] == list(range(1, 26))
    for scores in of_run, of_model:
        found = scores["map_full"], scores["person"]["f1"]
        assert found == pytest.approx((curve[-1]["mAP"], curve[-1]["F1"]), abs=1e-3)

    unbroken, _ = _fit(scenes, run.settings())
    torch.testing.assert_close(run.model(0).state_dict(), unbroken.state_dict(), rtol=0, atol=0)
    _, windowless = _fit(scenes, run.settings(), window=1)
    _, blind = _fit(scenes, run.settings(), gaze=False)
    print(f"AP: {learnt}; without the window {windowless}; without gaze {blind}")
    assert windowless["approach"] < learnt["approach"] - 0.15 < windowless["watch"]
    assert blind["watch"] < learnt["watch"] - 0.15 < blind["approach"]
