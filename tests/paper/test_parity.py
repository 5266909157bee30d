"""The authors' program's outputs, through PyTorch and through an exported bundle."""

import runpy
import shutil
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch

import hoiedge
from hoiedge.backends.signature import USUAL, Signature
from hoiedge.backends.verify import probe
from hoiedge.core.clocks import Stopwatch
from hoiedge.core.stage import complete
from hoiedge.gaze.follower import Follower
from hoiedge_export.paper.baseline import TorchFollower
from hoiedge_export.paper.config import VIDHOI
from hoiedge_export.paper.export import export_paper
from hoiedge_export.paper.reference import Reference
from hoiedge_export.paper.weights import checkpoints, seeded
from hoiedge_export.precision import to_fp16, to_int8
from tests.backends.real_tensorrt import build_bundle, build_model
from tests.paper.support import PARITY, GivenFeatures, keyframe_of, read_cases, visual_of

pytestmark = pytest.mark.xdist_group("paper")

TOLERANCE = 1e-4


def archives(key):
    """Every file that has such a key, so that further files need only be dropped in."""
    found = [p.name for p in sorted(PARITY.glob("*.npz")) if any(key in k for k in np.load(p))]
    assert found
    return found


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    """Files with exactly the published names and shapes."""
    folder = tmp_path_factory.mktemp("weights")
    fill = runpy.run_path(str(PARITY / "seeded_weights.py"))["seeded_state_dict"]
    for layout, name in (
        ("transformer", "sttrangaze/f0_final.pt"),
        ("gaze", "detecting_attended/model_videoatttarget.pt"),
        ("resnet101", "backbone/resnet101-63fe2227.pth"),
    ):
        state = {k: torch.from_numpy(v) for k, v in fill(PARITY / f"{layout}.layout.json").items()}
        (folder / name).parent.mkdir()
        torch.save({"model": state} if layout == "gaze" else state, folder / name)
    yield checkpoints(folder, [0])
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def exported(weights, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    export_paper(weights, folder, None)
    yield hoiedge.Pipeline(folder, "cpu", threshold=0)
    shutil.rmtree(folder)


def assert_scores(found, case):
    assert found.keys() == case.expected.keys()
    for pair, expected in case.expected.items():
        np.testing.assert_allclose(found[pair], expected, atol=TOLERANCE, rtol=0)


@pytest.mark.parametrize("cached", [False, True])
@pytest.mark.parametrize("name", archives("box_features"))
def test_transformer_parity_in_torch(torch_device, weights, name, cached):
    reference = Reference(None, [weights.transformers[0]().to(torch_device)], cached)
    for case in read_cases(name):
        keyframe = keyframe_of(case.image, case.entities)
        scores = reference.step(keyframe, visual_of(keyframe, case.vectors))
        assert_scores(dict(zip(keyframe.pair_keys, scores[:, 0], strict=True)), case)


@pytest.mark.parametrize("name", archives("frame_bgr"))
def test_pixel_parity_in_torch(torch_device, weights, name):
    backbone, transformer = weights.backbone(), weights.transformers[0]()
    reference = Reference(backbone.to(torch_device), [transformer.to(torch_device)])
    for case in read_cases(name):
        keyframe = keyframe_of(case.image, case.entities)
        scores = reference.step(keyframe)
        assert_scores(dict(zip(keyframe.pair_keys, scores[:, 0], strict=True)), case)


def assert_gaze(follower, name):
    archive, states = np.load(PARITY / name), {}
    keys = "frames_bgr", "head_boxes", "expected_heatmaps", "expected_inout_logits"
    for frame, head, heatmap, logit in zip(*(archive[key] for key in keys), strict=True):
        person = hoiedge.Entity(7, "person", (0, 0, 9, 9), head=tuple(head.tolist()))
        # Someone who is new at every step shares the batch, and must change nothing.
        passer = replace(person, id=8 + max(states, default=0), head=(-5, -5, 30, 40))
        gaze = complete(follower.step(frame, [passer, person], states))[1].gaze
        np.testing.assert_allclose(gaze.heatmap, heatmap, atol=TOLERANCE, rtol=0)
        assert np.log(gaze.in_frame / (1 - gaze.in_frame)) == pytest.approx(logit, abs=TOLERANCE)


@pytest.mark.parametrize("name", archives("expected_heatmaps"))
def test_gaze_parity_in_torch(torch_device, weights, name):
    assert_gaze(TorchFollower(weights.gaze().to(torch_device)), name)


def test_parity_weights_are_those_of_the_benchmark(weights):
    ours, theirs = seeded([0]).backbone().state_dict(), weights.backbone().state_dict()
    assert ours.keys() == theirs.keys()
    assert all(torch.equal(ours[name], theirs[name]) for name in ours)


@pytest.mark.parametrize("name", archives("box_features"))
def test_transformer_parity_in_the_runtime(exported, name):
    model = GivenFeatures(exported.models.relations)
    cache = model.new_cache()
    for case in read_cases(name):
        keyframe = keyframe_of(case.image, case.entities)
        model.visual = visual_of(keyframe, case.vectors)
        scores = complete(model.step(keyframe, cache, Stopwatch()))
        assert_scores(dict(zip(keyframe.pair_keys, scores[:, 0], strict=True)), case)


@pytest.mark.parametrize("name", archives("frame_bgr"))
def test_pixel_parity_in_the_runtime(exported, name):
    stream = exported.stream()
    for time, case in enumerate(read_cases(name)):
        found = {}
        for i in stream.push(case.image, time, case.entities).interactions:
            row = found.setdefault((i.subject.id, i.object.id), np.full(50, np.nan))
            row[VIDHOI.predicates.index(i.predicate)] = i.score
        assert_scores(found, case)


@pytest.mark.parametrize("name", archives("expected_heatmaps"))
def test_gaze_parity_in_the_runtime(exported, name):
    assert_gaze(Follower(exported.engines["gaze"]), name)


@pytest.mark.builder
def test_the_gaze_engines_build(exported):
    """tests/backends builds the other graphs, at a small width.

    INT8 is calibrated on noise here, and unconditioned: a whole export of it takes minutes.
    """
    bundle, graph = exported.bundle, exported.bundle.graph("gaze")
    exact = onnx.load(bundle.path(bundle.variant("gaze", "tensorrt", "fp32")))
    sample = probe(Signature.of("gaze", exact, graph), USUAL)
    assert build_bundle(bundle, ["gaze"]) == {"fp32"}
    assert build_model(to_fp16(exact), graph)
    assert build_model(to_int8(exact, [sample], symmetric=True), graph)
