"""Each rewriting for export against the plain operation that it replaces."""

import copy
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from torchvision.models.resnet import Bottleneck

from hoiedge.backends.onnx_runtime import CpuEngine
from hoiedge_export.paper.backbone import Backbone
from hoiedge_export.paper.graphs import TorchGraph, feature_graphs
from hoiedge_export.paper.int8_preparation import balance, conditioned
from hoiedge_export.paper.rewriting import ConvProduct, Product, centre_products
from hoiedge_export.paper.transformer import Transformer
from hoiedge_export.paper.variants import EagerEngine, relative_error
from hoiedge_export.paper.vision_graphs import PlainRegions
from hoiedge_export.paper.weights import seeded_model
from hoiedge_export.precision import to_int8
from tests.paper.support import small


def engine_of(graph, example):
    return CpuEngine(graph.trace(example).SerializeToString(), 1)


@pytest.fixture(scope="module")
def backbone():
    return seeded_model(lambda: Backbone((1, 1, 3, 1), short_side=96))


def test_regions_equal_roi_align_wherever_the_boxes_are(backbone):
    rng = np.random.default_rng(0)
    graph = feature_graphs(backbone)["regions"]
    plain = EagerEngine(replace(graph, module=PlainRegions(backbone)))
    odd = [[0, 0, 0, 0], [5, 5, 5, 60], [-90, -90, -9, -9], [-50, 0, 4000, 3000], [900, 0, 990, 9]]
    engine = None
    for rows, columns in (6, 11), (24, 6), (6, 6):
        corners = rng.uniform(-20, 200, (rows, 2))
        boxes = np.concatenate([corners, corners + rng.uniform(0, 15, (rows, 2)) ** 2], 1)
        offered = {
            "feature_map": rng.random((rows, columns, 1024), np.float32),
            "regions": np.concatenate([boxes, odd]).astype(np.float32),
            "size": np.array([columns, rows], np.float32) * 30,
        }
        engine = engine or engine_of(graph, offered)
        found, expected = (e.run(offered)["region_features"] for e in (engine, plain))
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_winograd_equals_the_convolutions_at_any_frame_size(backbone):
    rng = np.random.default_rng(0)
    graph = feature_graphs(backbone)["backbone"]
    frames = [rng.integers(0, 256, (*s, 3), np.uint8) for s in ((90, 160), (301, 77), (1, 1))]
    engine = engine_of(replace(graph, module=graph.fp32_cpu()), {"frame": frames[0]})
    for frame in frames:
        found, expected = (
            e.run({"frame": frame})["feature_map"] for e in (engine, EagerEngine(graph))
        )
        np.testing.assert_allclose(found, expected, atol=1e-3)


def test_a_very_long_frame_is_squeezed_and_its_boxes_with_it(backbone):
    assert backbone.prepare(torch.zeros(10, 5000, 3)).shape == (1, 3, 96, 384)
    whole = backbone.scale_boxes(torch.tensor([[0.0, 0, 5000, 10]]), torch.tensor([5000.0, 10]))
    assert whole.tolist() == [pytest.approx([0, 0, 384, 96])]


def test_products_equal_what_they_replace():
    torch.manual_seed(0)
    conv, maps = torch.nn.Conv2d(3, 5, 3, padding=1), torch.randn(3, 3, 7, 7)
    maps[1] = 0
    torch.testing.assert_close(ConvProduct(*conv.parameters())(maps), conv(maps))
    linear, rows = torch.nn.Linear(4, 3), torch.randn(2, 6, 4) + 3
    product = Product(*linear.parameters())
    centre_products(product, [(rows,)])
    torch.testing.assert_close(product.centre, rows.mean((0, 1)))
    torch.testing.assert_close(product(rows), linear(rows))


@torch.no_grad()
def test_conditioning_rescues_a_network_with_uneven_channels():
    torch.manual_seed(0)
    block = seeded_model(lambda: Bottleneck(64, 16))
    block.bn1.weight[:2] *= 300
    block.conv2.weight[:, :2] /= 300
    maps = torch.rand(2, 4, 64, 16, 16)
    graph = TorchGraph(block, ("feature_map",), convolutional=True)
    samples, expected = [{"x": batch.numpy()} for batch in maps], block(maps[1]).numpy()

    def error(model):
        found = CpuEngine(model.SerializeToString(), 1).run(samples[1])["feature_map"]
        return relative_error([found], [expected])

    def quantised(module):
        return to_int8(replace(graph, module=module).trace(samples[0]), samples[:1])

    balanced = copy.deepcopy(block)
    balance(balanced, [maps[:1]])
    torch.testing.assert_close(balanced(maps[1]), block(maps[1]))
    rounded = conditioned(block, [maps[:1]], 64)
    model = quantised(rounded)
    assert error(model) < error(quantised(block)) / 3
    # The quantiser must leave the weights on the steps that were chosen for them.
    stored = [onnx.numpy_helper.to_array(t) for t in model.graph.initializer if len(t.dims) == 4]
    steps = rounded.conv2.weight / rounded.conv2.weight.abs().amax((1, 2, 3), keepdim=True) * 64
    np.testing.assert_allclose(next(k for k in stored if k.shape[3] == 3), steps, atol=1e-3)


def test_a_padded_batch_trains_and_equals_its_keyframes_alone():
    torch.manual_seed(0)
    config = small(window=3, temporal_layers=1, dropout=0)
    model = Transformer(config)
    parts = (*torch.randn(3, 4, 512), torch.rand(4, 2, 27, 27), torch.arange(4))
    tokens = model.embed(*parts).reshape(2, 2, -1)
    pairs, scenes = model.spatial(tokens, torch.tensor([[1, 1], [1, 0]]))
    alone = model.spatial(tokens[1:, :1], torch.ones(1, 1))
    torch.testing.assert_close((pairs[1:, :1], scenes[1:]), alone)
    context = torch.cat([model.gaze(torch.rand(2, 64, 64)), scenes], 1)[:, None].expand(-1, 3, -1)
    present = torch.tensor([[1, 0, 1], [0, 1, 1]])
    positions, span = torch.tensor([[0, 1, 2], [0, 0, 1]]), torch.tensor([[1, 1, 1], [0, 1, 1]])
    rows = pairs[:, :1].expand(-1, 3, -1)
    model.temporal(rows, present, positions, context, span, torch.arange(2)).sum().backward()
    assert all(p.grad.isfinite().all() and p.grad.any() for p in model.parameters())
