from dataclasses import replace

import numpy as np
import pytest
import torch
from torchvision.ops import sigmoid_focal_loss

from hoiedge.errors import InputError
from hoiedge.sources.recorded import read_frames
from hoiedge_export.paper.config import VIDHOI
from hoiedge_export.training.learning import Learner
from hoiedge_export.training.loss import class_weights, focal_loss, one_against_rest
from hoiedge_export.training.recipe import SIZES, steady_rate, with_vocabularies
from hoiedge_export.training.start import new_model
from hoiedge_export.training.windows import LabelledWindow, draw_epoch, examples_of
from tests.support import read_lines, write_lines, write_video
from tests.training.scenes import RATE, SIZE, write_split
from tests.training.tools import cached


def test_the_loss_is_torchvisions_with_the_papers_weights():
    generator = torch.Generator().manual_seed(0)
    logits = 4 * torch.randn(50, 3, generator=generator)
    truth = torch.randint(2, (50, 3), generator=generator).float()
    expected = sigmoid_focal_loss(logits, truth, alpha=-1, gamma=0.5)
    torch.testing.assert_close(focal_loss(logits, truth, 0.5), expected, atol=1e-5, rtol=1e-3)
    torch.testing.assert_close(one_against_rest(logits).sigmoid(), logits.softmax(1))
    effective = np.array([sum(0.99**k for k in range(count)) for count in (5, 5, 300)])
    weights = class_weights(torch.tensor([0, 5, 300]), 0.99)
    assert weights.tolist() == pytest.approx(3 / effective / (1 / effective).sum())


def test_the_paper_size_is_the_published_model_and_schedule():
    recipe = SIZES["paper"]
    assert recipe.shape(2048) == VIDHOI
    rates = [recipe.schedule.rate(epoch / 25) for epoch in (0, 3, 14, 25)]
    assert rates == pytest.approx([0, 1e-4, 1e-4 * 0.1**0.5, 1e-5])
    for width in range(64, 2000, 8):
        shape = replace(recipe, width=width).shape(512)
        assert (shape.width, shape.context_width % 8) == (width, 0)
        assert min(shape.mask_width, shape.word_width) > 0


def test_keyframes_fall_evenly_on_the_labels():
    assert [steady_rate(labelled, 2) for labelled in (0.5, 2, 3, 4, 25)] == [0.5, 2, 1.5, 2, 2]


def test_batches_draw_from_different_videos():
    videos = [[LabelledWindow((video,), k) for k in range(10)] for video in range(12)]
    batches = draw_epoch(videos, np.random.default_rng(0), 8, None, True)
    drawn = [example for batch in batches for example in batch]
    assert len({(e.keyframes, e.later) for e in drawn}) == len(drawn) == 120
    assert all(len({e.keyframes for e in batch}) == 8 for batch in batches)
    assert 40 < sum(example.mirrored for example in drawn) < 80
    (once,) = draw_epoch(videos, np.random.default_rng(0), 16, 1, False)
    assert sorted((e.keyframes, e.mirrored) for e in once) == [((k,), False) for k in range(12)]


def test_mirrored_features_are_those_of_the_mirrored_video(scenes, tmp_path):
    labels = write_split(tmp_path / "a.jsonl", 1, 3, 0)
    turned = [frame.image[:, ::-1].copy() for frame in read_frames(tmp_path / "a0.mkv")]
    write_video(tmp_path / "b.mkv", turned, RATE, "ffv1", pix_fmt="bgr0")
    lines = [line | {"source": "b.mkv"} for line in read_lines(labels)]
    for entity in (entity for line in lines for entity in line["entities"]):
        for key in entity.keys() & {"box", "head"}:
            left, top, right, bottom = entity[key]
            entity[key] = [SIZE[0] - right, top, SIZE[0] - left, bottom]
    (ours,) = cached(scenes, labels, flip=True)
    (theirs,) = cached(scenes, write_lines(tmp_path / "b.jsonl", lines))
    for keyframe, other in zip(ours.keyframes, theirs.keyframes, strict=True):
        assert not np.array_equal(keyframe.read()["heatmaps"], other.read()["heatmaps"])
        for name, tensor in other.read().items():
            np.testing.assert_allclose(keyframe.read(True)[name], tensor, atol=1e-3, err_msg=name)


def test_the_cache_outlives_mended_interactions_but_not_boxes_or_footage(scenes, tmp_path):
    labels = write_split(tmp_path / "a.jsonl", 1, 2, 0)
    lines = read_lines(labels)

    def first():
        return cached(scenes, write_lines(labels, lines))[0].keyframes[0]

    path = first().path
    written = path.stat().st_mtime_ns
    lines[0]["interactions"] = []
    assert first().path.stat().st_mtime_ns == written
    lines[0]["entities"][1]["box"][0] -= 1
    moved = first().path
    write_split(labels, 1, 2, 5)
    keyframe = first()
    assert len({path, moved, keyframe.path}) == 3
    keyframe.path.write_bytes(keyframe.path.read_bytes()[:100])
    with pytest.raises(InputError, match="damaged; delete it"):
        keyframe.read()


def test_a_step_keeps_to_the_models_device(scenes):
    """The meta device, like a GPU, refuses tensors that were left on the CPU."""
    recipe = replace(SIZES["edge"], width=64, window=3)
    predicates = "approach", "watch", "idle"
    config = with_vocabularies(
        recipe.shape(512), ("person", "crate", "valve"), predicates, predicates[:2]
    )
    examples = examples_of(cached(scenes, scenes / "test.jsonl")[0], 3, 0)
    learner = Learner(new_model(config, 0).to("meta"), recipe, [examples])
    assert learner.loss(examples[:2]).device.type == "meta"
