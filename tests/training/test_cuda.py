"""`hoiedge train` on a GPU."""

import json
import subprocess
import sys

import pytest
import torch

from hoiedge_export.training.runs import Run
from tests.support import hoiedge
from tests.training.tools import tiny

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch finds no GPU"),
]


@pytest.mark.parametrize("resumed_on", ["cuda", "cpu"])
def test_a_run_that_is_killed_on_the_gpu_resumes_and_learns(
    scenes, tmp_path, monkeypatch, resumed_on
):
    monkeypatch.setenv("HOIEDGE_CACHE", str(tmp_path))
    bundle, labels = tmp_path / "cell", scenes / "test.jsonl"
    arguments = ["train", scenes / "train.jsonl", "--validation", labels, "--output", bundle]
    arguments += [*tiny(scenes), "--learning-rate", 0.002, "--device"]
    command = [sys.executable, "-m", "hoiedge", *map(str, arguments), "auto"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as first:
        said = []
        begun = any(said.append(line) or line.startswith("epoch 5/25") for line in first.stderr)
        first.kill()
    assert begun and " on cuda: " in "".join(said), said
    done = hoiedge(*arguments, resumed_on)
    assert done.returncode == 0, done.stderr
    assert "resuming after epoch" in done.stderr and "caching" not in done.stderr

    curve = json.loads((Run.beside(bundle).folder / "curves.json").read_text())["epochs"]
    assert [row["epoch"] for row in curve] == list(range(1, 26))
    scored = hoiedge("eval", labels, "--model", bundle, "--device", "cpu", "--json")
    (scores,) = json.loads(scored.stdout)["horizons"]
    assert scores["map_full"] > 0.95
    assert scores["map_full"] == pytest.approx(curve[-1]["mAP"], abs=0.01)
