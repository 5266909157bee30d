"""Each of the export's checks is given a broken graph, which it must refuse."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from hoiedge.bundles.bundle import Bundle
from hoiedge.bundles.hub import HubFile
from hoiedge.bundles.writer import BundleWriter
from hoiedge.change.feature_map import FeatureMap
from hoiedge.errors import BundleError
from hoiedge_export.paper.export import export_paper
from hoiedge_export.paper.gaze_export import export_gaze
from hoiedge_export.paper.samples import generated_frames
from hoiedge_export.paper.variants import Variants, choose_forms
from hoiedge_export.paper.weights import checkpoints
from hoiedge_export.precision import to_dynamic_int8
from hoiedge_export.weightless import WeightStripper
from tests.backends.graphs import WEIGHTS, parse, scaled
from tests.paper.support import small, small_checkpoints

FRAMES = [frame[::8, ::8].copy() for frame in generated_frames(6)]


@pytest.fixture
def spoil(monkeypatch):
    def install(role, precision, output, factor):
        add = BundleWriter.add

        def add_broken(writer, name, model, *form):
            broken = (name, form[0]) == (role, precision)
            return add(writer, name, scaled(model, output, factor) if broken else model, *form)

        monkeypatch.setattr(BundleWriter, "add", add_broken)

    return install


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    loaded = checkpoints(small_checkpoints(tmp_path_factory.mktemp("w"), small()), [0], gaze=False)
    backbone = loaded.backbone()
    backbone.short_side = 64
    return replace(loaded, backbone=lambda: backbone)


@pytest.mark.parametrize(
    ("role", "precision", "output", "factor"),
    [
        ("backbone", "fp16", "feature_map", 0.9),
        ("backbone", "int8", "feature_map", 0.4),
        ("regions", "fp32", "region_features", 0.999),
        ("spatial_0", "fp16", "person_tokens", np.nan),
        ("temporal_0", "fp32", "probabilities", 0.999),
        ("temporal_0", "fp16", "probabilities", 0.9),
        ("temporal_0", "int8", "probabilities", 0.9),
    ],
)
def test_a_graph_that_is_off_leaves_no_bundle(
    weights, spoil, tmp_path, role, precision, output, factor
):
    spoil(role, precision, output, factor)
    devices = ["cuda" if precision == "fp16" else "cpu"]
    with pytest.raises(BundleError, match=f"the {precision} {role} graph is off"):
        export_paper(weights, tmp_path / "bundle", None, FRAMES, [precision], devices)
    assert not list(tmp_path.iterdir())


def test_the_same_graphs_pass_when_they_are_intact(weights, tmp_path):
    export_paper(weights, tmp_path / "bundle", None, FRAMES, ["fp16", "int8"], ["cpu", "cuda"])
    assert Bundle.open(tmp_path / "bundle").manifest.relations.tiling


def test_int8_that_is_off_only_in_parts_is_exported_for_whole_passes(
    weights, monkeypatch, tmp_path
):
    update = FeatureMap.update

    def weakened(*arguments):
        return 0.4 * (yield from update(*arguments))

    monkeypatch.setattr(FeatureMap, "update", weakened)
    export_paper(weights, tmp_path / "bundle", None, FRAMES, ["int8"], ["cpu"])
    bundle = Bundle.open(tmp_path / "bundle")
    assert bundle.variant("backbone", "cpu").precision == "int8"
    assert bundle.manifest.relations.tiling is None


class SmallChong(torch.nn.Module):
    """The same inputs and outputs. Its heatmap is the head's mask plus what it remembers."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.attn, self.conv4 = torch.nn.Linear(3, 1), torch.nn.Conv2d(1, 1, 1)

    def forward(self, scenes, faces, masks, state):
        maps = (masks + 0 * scenes[:, :1])[..., :192:3, :192:3]
        heatmaps = self.conv4(maps + state[:, :1, 0, :1, :1])[:, 0]
        return heatmaps, self.attn(0 * faces.mean((2, 3)))[:, 0], state + 1


@pytest.mark.parametrize("output", ["heatmaps", "in_frame", "next_state"])
def test_each_output_of_the_gaze_graph_is_checked(spoil, tmp_path, output):
    variants = Variants(BundleWriter(tmp_path), choose_forms(["fp32"], ["cpu"]), print)
    export_gaze(SmallChong(), variants)
    spoil("gaze", "fp32", output, 0)
    with pytest.raises(BundleError, match="the fp32 gaze graph is off"):
        export_gaze(SmallChong(), variants)


def test_weights_that_binding_would_not_restore_are_not_stripped(monkeypatch):
    monkeypatch.setattr(HubFile, "tensors", lambda _: {"layer.weight": WEIGHTS})

    def product(weights):
        return parse("g (float[1, 3] x) => (float[1, 8] y) { y = MatMul(x, w) }", w=weights)

    strip = WeightStripper(HubFile("", "", ""), product(WEIGHTS))
    for convert in (lambda model: model, to_dynamic_int8):
        stripped = strip(convert(product(WEIGHTS))).graph.initializer
        assert sum(bool(tensor.doc_string) for tensor in stripped) == 1
        with pytest.raises(AssertionError, match="Not equal"):
            strip(convert(product(WEIGHTS[::-1])))
