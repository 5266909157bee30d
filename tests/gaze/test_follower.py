import cv2
import numpy as np
import pytest
import torch

from hoiedge.core.stage import complete
from hoiedge.errors import BundleError
from hoiedge.gaze.follower import Follower
from hoiedge.gaze.views import Views
from hoiedge.results import Entity, Gaze

IMAGE = np.zeros((128, 256, 3), np.uint8)


class Counter:
    """A recurrent graph whose hottest column is the number of steps that a person has had."""

    inputs = ("heads", "state")
    outputs = ("heatmaps", "next_state")

    def __init__(self):
        self.batches = []

    def run(self, offered):
        steps = offered["state"][:, 0].astype(int) + 1
        self.batches.append(len(offered["heads"]))
        heatmaps = np.zeros((len(steps), 64, 64), np.float32)
        heatmaps[np.arange(len(steps)), 3, steps] = 1
        return {"heatmaps": heatmaps, "next_state": np.tile(steps[:, None], 5).astype(np.float32)}


def person(id, head=(10, 10, 30, 30), **fields):
    return Entity(id, "person", (0, 0, 50, 100), head=head, **fields)


def test_state_follows_each_track_and_goes_with_it():
    graph, states = Counter(), {}
    follower = Follower(graph)

    def steps(*people):
        followed = complete(follower.step(IMAGE, people, states))
        return [entity.gaze and int(entity.gaze.heatmap[3].argmax()) for entity in followed]

    assert steps(person(1)) == [1]
    assert steps(person(2), person(1)) == [1, 2]
    assert steps(person(1, head=None), person(2)) == [None, 2]
    assert steps(person(1)) == [3]
    assert steps(person(1), person(2)) == [4, 1]
    assert steps() == [] and not states
    assert graph.batches == [1, 2, 1, 1, 2]


def test_only_heads_in_view_and_without_gaze_are_followed():
    others = [
        person(1, gaze=Gaze((1, 2))),
        person(2, head=(300, 0, 320, 20)),
        person(3, head=(5, 5, 5.5, 20)),
        Entity(4, "cup", (0, 0, 9, 9), head=(0, 0, 9, 9)),
    ]
    *same, cut = complete(
        Follower(Counter()).step(IMAGE, [*others, person(5, head=(-9, -9, 9, 9))], {})
    )
    assert same == others
    assert cut.gaze.point == (6, 7)


def test_in_frame_and_a_flat_heatmap():
    class Echo:
        inputs, outputs = ("heads",), ("heatmaps", "in_frame")

        def run(self, offered):
            maps = np.stack([np.eye(64), np.ones((64, 64))])
            return {"heatmaps": maps, "in_frame": np.array([0.25, 0.5])}

    peaked, flat = complete(Follower(Echo()).step(IMAGE, [person(1), person(2)], {}))
    assert peaked.gaze.in_frame == 0.25 and flat.gaze is None
    Echo.inputs = ("eyes",)
    with pytest.raises(BundleError, match="input eyes"):
        Follower(Echo())


@pytest.mark.parametrize("size", [(1, 1), (37, 500), (224, 448), (721, 333)])
def test_views_equal_torch_and_opencv(size):
    image = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)
    top, right = size[0] // 3, size[1] // 2 + 1
    views = Views(image, [(-4.5, top + 0.9, right + 0.2, 9999)])
    for found, pixels in (views.scene_view, image), (views.head_views[0], image[top:, :right]):
        batch = torch.tensor(pixels).permute(2, 0, 1)[None].float()
        expected = torch.nn.functional.interpolate(batch, 224, mode="bilinear", antialias=True)
        np.testing.assert_allclose(found, expected[0].permute(1, 2, 0), atol=0.02)
    drawn = np.zeros(size, np.float32)
    drawn[top:, :right] = 1
    np.testing.assert_allclose(views.head_masks[0], cv2.resize(drawn, (224, 224)), atol=1e-4)
