import json
import os
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch

from hoiedge import HoiEdgeError, Pipeline
from hoiedge.backends.onnx_runtime import CpuEngine
from hoiedge.bundles import hub, starter
from hoiedge.bundles.bundle import Bundle
from hoiedge.bundles.writer import new_bundle
from hoiedge.core.files import cache_folder, sha256
from hoiedge_export.detectors.transformers import TransformersDetector
from hoiedge_export.starter.detector import DETR
from tests.support import texture


@pytest.fixture
def copy(tmp_path):
    """A starter bundle to damage. Its graphs are links, so replace them and never write to them."""
    folder = starter.starter_bundle().folder
    for path in folder.glob("*.onnx"):
        (tmp_path / path.name).symlink_to(path)
    shutil.copy(folder / "manifest.json", tmp_path)
    return tmp_path


def test_the_bound_detector_is_the_hubs_model():
    bundle = starter.starter_bundle()
    backbone, rest = (
        CpuEngine(bundle.path(bundle.variant(role, "cpu", "fp32")))
        for role in bundle.manifest.detector.roles
    )
    image = texture(np.random.default_rng(0), 150, 217)[None]
    with torch.no_grad():
        boxes, scores, _ = TransformersDetector(DETR.repository, DETR.revision)(torch.tensor(image))
    found = rest.run(backbone.run({"image": image}))
    assert found["boxes"] == pytest.approx(boxes.numpy(), abs=1e-3)
    assert found["scores"] == pytest.approx(scores.numpy(), abs=1e-3)


def test_the_detector_has_no_cumsum_for_tensorrt_to_miscompile():
    template = Bundle.open(starter.TEMPLATE)
    for variant in template.graph("detector").variants:
        assert "CumSum" not in {n.op_type for n in onnx.load(template.path(variant)).graph.node}


def test_the_shipped_files_are_intact_and_small():
    template = Bundle.open(starter.TEMPLATE)
    variants = [v for graph in template.manifest.graphs.values() for v in graph.variants]
    assert all(template.path(variant).stat().st_size < 5e6 for variant in variants)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.update(format=4), "format 4.*upgrade"),
        (lambda m: m.pop("relations"), "damaged.*relations"),
        (lambda m: m.update(weights="seeded"), "random weights"),
        (lambda m: m["graphs"].pop("temporal"), "no graph 'temporal'"),
        (lambda m: m["graphs"]["spatial"]["variants"][0].update(file="../x.onnx"), "damaged.*file"),
        (lambda m: m["graphs"]["spatial"]["variants"][0].update(file="gone.onnx"), "cannot read"),
        (lambda m: m["graphs"]["spatial"]["variants"][0].update(sha256="0"), "wrong hash"),
        (
            lambda m: m["graphs"].update(spatial=m["graphs"]["temporal"]),
            "spatial graph does not fit",
        ),
    ],
)
def test_a_damaged_bundle_is_refused(copy, change, message):
    manifest = json.loads((copy / "manifest.json").read_text())
    change(manifest)
    (copy / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(HoiEdgeError, match=message):
        Pipeline(copy, "cpu")


def test_a_bundle_never_replaces_what_is_there(tmp_path):
    (tmp_path / "notes.txt").write_text("precious")
    with pytest.raises(HoiEdgeError, match="already exists"), new_bundle(tmp_path):
        pass


def test_two_first_runs_at_once_build_one_cache_over_a_killed_one(tmp_path):
    name = starter.starter_bundle().folder.name
    (tmp_path / f".{name}.dead.part").mkdir()
    command = [
        sys.executable,
        "-c",
        "import logging, hoiedge; logging.basicConfig(level=20); hoiedge.Pipeline()",
    ]
    (tmp_path / "weights").symlink_to(cache_folder() / "weights")
    environment = {**os.environ, "HOIEDGE_CACHE": str(tmp_path)}
    runs = [subprocess.Popen(command, env=environment, stderr=subprocess.PIPE) for _ in range(2)]
    logs = b"".join(run.communicate()[1] for run in runs)
    assert [run.returncode for run in runs] == [0, 0] and logs.count(b"first use") == 1
    assert {path.name for path in tmp_path.iterdir() if path.is_dir()} == {name, "weights"}


@pytest.mark.parametrize("fault", ["download", "hash", "disk", "interrupt"])
def test_a_failed_first_run_leaves_no_cache(tmp_path, monkeypatch, fault):
    def fail(*_, **__):
        raise KeyboardInterrupt if fault == "interrupt" else OSError(28, "No space left on device")

    monkeypatch.setenv("HOIEDGE_CACHE", str(tmp_path))
    if fault == "hash":
        monkeypatch.setattr(hub.HubFile, "_download", lambda *_: starter.TEMPLATE / "manifest.json")
    elif fault == "download":
        monkeypatch.setattr("huggingface_hub.hf_hub_download", fail)
    else:
        monkeypatch.setattr(hub, "bound", fail)
    with pytest.raises(KeyboardInterrupt if fault == "interrupt" else HoiEdgeError):
        starter.starter_bundle()
    assert not [path for path in tmp_path.iterdir() if path.suffix != ".lock"]


def test_a_damaged_cache_says_how_to_mend_it(copy, tmp_path_factory, monkeypatch):
    cache = tmp_path_factory.mktemp("cache")
    (cache / f"starter-{sha256(starter.TEMPLATE / 'manifest.json')[:16]}").symlink_to(copy)
    (copy / "spatial.fp32.onnx").unlink()
    (copy / "spatial.fp32.onnx").write_bytes(b"junk")
    monkeypatch.setenv("HOIEDGE_CACHE", str(cache))
    with pytest.raises(HoiEdgeError, match="delete"):
        Pipeline(device="cpu")
