"""Every graph that we export, and the whole pipeline, on the GPU back ends."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from hoiedge import Pipeline
from hoiedge.bench.scene import GeneratedScene
from hoiedge.bundles.bundle import Bundle
from hoiedge.cli.main import app
from hoiedge.intent import patches
from hoiedge_export.paper.export import export_paper
from hoiedge_export.paper.weights import checkpoints
from tests.backends.real_tensorrt import build_bundle, build_file
from tests.paper.support import small, small_checkpoints
from tests.support import ROOT

pytestmark = pytest.mark.xdist_group("gpu models")
SIZE = (320, 180)


@pytest.fixture(scope="session")
def paper(tmp_path_factory):
    """The published model's graphs at a small width, in every form that a GPU takes."""
    folder = tmp_path_factory.mktemp("paper")
    weights = checkpoints(small_checkpoints(folder / "weights", small()), [0], gaze=False)
    frames = [
        GeneratedScene(1, 2, ["cup"], seed).frame(0)[::4, 280:1000:4].copy() for seed in range(2)
    ]
    precisions, devices = ("fp32", "fp16", "int8"), ("cuda", "tensorrt")
    export_paper(weights, folder / "bundle", None, frames, precisions, devices)
    return Bundle.open(folder / "bundle")


@pytest.fixture(params=["starter", "paper"])
def bundle(request, starter):
    return request.getfixturevalue(request.param)


@pytest.mark.builder
def test_every_engine_builds(bundle):
    assert build_bundle(bundle) == {"fp32", "fp16", "int8"}
    assert all(bundle.variant(r, "tensorrt").precision != "int8" for r in bundle.manifest.graphs)


@pytest.mark.builder
def test_so_does_that_of_the_one_graph_outside_a_bundle():
    loose = [p for p in (ROOT / "hoiedge").rglob("*.onnx") if p.parent.name != "starter"]
    assert loose == [patches.WEIGHTLESS]
    patches.Patches(SimpleNamespace(load=build_file), eager=True)


def watch(bundle, device, precision=None):
    """The detector's best scores, then heads and interactions over a few keyframes."""
    pipeline = Pipeline(bundle.folder, device, threshold=0, precision=precision, threads=1)
    assert pipeline.device == device
    stream, seen = pipeline.stream(), {}
    for step, counts in enumerate([(2, 3), (2, 3), (0, 1), (5, 12)]):
        scene = GeneratedScene(*counts, ["cup", "chair", "bottle"])
        frame = scene.frame(step)[::4, ::4]
        result = stream.push(frame, float(step), scene.entities(step, SIZE, gaze=step == 0))
        for i in result.interactions:
            seen[step, i.subject.id, i.predicate, i.object.id, i.horizon] = i.score
    if bundle.manifest.detector:
        outputs = {"image": frame[None]}
        for role in bundle.manifest.detector.roles:
            outputs = pipeline.engines[role].run(outputs)
        seen["detector"] = outputs["scores"].max()
    return seen, pipeline.engines.precisions


_EXPECTED = {}


def test_the_whole_pipeline_gives_what_the_cpu_gives(bundle, device):
    """In FP16, whose engines must also pass the check on first use."""
    if bundle.folder not in _EXPECTED:
        _EXPECTED[bundle.folder] = watch(bundle, "cpu", "fp32")[0]
    expected, (found, precisions) = _EXPECTED[bundle.folder], watch(bundle, device)
    assert "fp16" in precisions.values() and "int8" not in precisions.values()
    assert len(expected) > 100
    errors = [abs(found.get(key, 0) - expected.get(key, 0)) for key in {*found, *expected}]
    # Rounding may tip whether a joint counts as seen, which moves the scores of that one person.
    assert np.mean(errors) < 2e-3 and np.quantile(errors, 0.98) < 0.02


def test_build_makes_int8_on_request_and_first_use_finds_it(paper, tensorrt, cache):
    done = CliRunner().invoke(app, ["build", str(paper.folder), "--precision", "int8"])
    assert done.exit_code == 0, done.exception
    rows = {line.split()[0]: line.split()[1:] for line in done.stdout.splitlines()[1:]}
    assert set(rows) == set(paper.manifest.graphs) and rows["backbone"][0] == "int8"
    built = {path: path.stat().st_mtime_ns for path in cache.rglob("*.engine")}
    assert set(built) == {Path(row[-1]) for row in rows.values()}
    Pipeline(paper.folder, tensorrt, precision="int8")
    assert {path: path.stat().st_mtime_ns for path in cache.rglob("*.engine")} == built


@pytest.mark.gpu
@pytest.mark.parametrize("against", ["torch", "torch-cached"])
def test_bench_runs_its_reference_on_the_gpu(paper, simulated_cuda, against):
    if not torch.cuda.is_available():
        pytest.skip("PyTorch finds no GPU")
    torch.cuda.reset_peak_memory_stats()
    options = "--model", paper.folder, "--weights", paper.folder.with_name("weights"), "--json"
    options += "--device", "cuda", "--precision", "fp32", "--seconds", 2, "--against", against
    done = CliRunner().invoke(app, ["bench", *map(str, options)])
    assert done.exit_code == 0, done.exception
    assert torch.cuda.max_memory_allocated() > torch.cuda.memory_allocated()
    assert json.loads(done.stdout)["reference"]["agreement"]["largest_difference"] < 0.01
