"""Scaling, suppression, pose and class names around a detector's graph."""

import numpy as np
import pytest
import torch
from torchvision.ops import batched_nms

from hoiedge.bundles.manifest import DetectorSpec, Resize
from hoiedge.core.boxes import sizes
from hoiedge.core.labels import Vocabulary, tidy
from hoiedge.detection.detector import Detector, prepare, suppress
from hoiedge.detection.pose import heads_and_hands
from hoiedge_export.detectors.pack import match_classes
from hoiedge_export.paper.vocabularies import VIDHOI_CLASSES


class Graph:
    inputs, outputs = ("image",), ("boxes", "scores", "classes")

    def __init__(self, find):
        self._find = find

    def run(self, offered):
        boxes, scores, classes = self._find(offered["image"][0])
        arrays = np.float32(boxes).reshape(-1, 4), np.float32(scores), np.int64(classes)
        return dict(zip(self.outputs, arrays, strict=True))


def detector(find, mode="stretch", labels=("person",)):
    return Detector(
        Graph(find), DetectorSpec("detector", labels, Resize(mode, (320, 192)), 0.3, 0.5)
    )


@pytest.mark.parametrize("mode", ["fit", "stretch", "letterbox"])
@pytest.mark.parametrize("size", [(1920, 1080), (333, 777), (64, 48), (4000, 100)])
def test_a_box_comes_back_to_where_it_is_in_the_frame(mode, size):
    def whitest(image):
        rows, columns = np.nonzero(image[..., 0] > 127)
        box = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
        return box / np.tile(image.shape[1::-1], 2), [0.9], [0]

    left, top, right, bottom = box = (np.tile(size, 2) * [0.2, 0.3, 0.7, 0.9]).astype(int)
    frame = np.zeros((*size[::-1], 3), np.uint8)
    frame[top:bottom, left:right] = 255
    (found,) = detector(whitest, mode)(frame).boxes
    assert (np.abs(found - box) <= np.tile(size, 2) / 50).all()


@pytest.mark.parametrize("seed", range(10))
def test_suppression_equals_torchvisions(seed):
    random = np.random.default_rng(seed)
    corners = random.uniform(-2, 2, (30 * seed, 2))
    boxes = np.c_[corners, corners + random.uniform(0.5, 2, corners.shape)].astype(np.float32)
    scores, classes = random.random(len(boxes), np.float32), random.integers(3, size=len(boxes))
    expected = batched_nms(*map(torch.tensor, (boxes + 2, scores, classes)), 0.4)
    assert suppress(boxes, scores, classes, 0.4).tolist() == expected.tolist()


def test_weak_broken_outside_and_doubled_boxes_are_dropped():
    good = [0.1, 0.1, 0.5, 0.5]
    boxes = [good, good, good, [0.6, 0.6, 0.9, 0.9], [1.1, 0, 1.3, 1], [np.nan, 0, 1, 1]]
    rows = boxes, [0.6, 0.8, 0.7, 0.2, 0.9, 0.9], [0, 1, 2, 0, 0, 0]
    frame = np.zeros((100, 100, 3), np.uint8)
    found = detector(lambda _: rows, labels=("person", "person", "cup"))(frame)
    assert found.labels == ("person", "cup") and found.scores.tolist() == pytest.approx([0.8, 0.7])
    assert detector(lambda _: ([], [], []))(frame).boxes.shape == (0, 4)


def test_a_head_keeps_its_size_in_profile_and_is_unknown_without_a_face():
    # Centimetres: nose, eyes, ears and shoulders of an adult, whose head is about 23 tall.
    front = [(0, 3), (3, 0), (-3, 0), (7.5, 1), (-7.5, 1), (18, 22), (-18, 22)]
    side = [(11, 3), (8, 0), (8, 0), (-1, 1), (-1, 1), (-2, 22), (-2, 22)]
    points, confidence = np.zeros((3, 17, 2), np.float32), np.ones((3, 17), np.float32)
    points[:, :7], points[:, 9:11] = (front, side, front), [(30, 60), (-30, 60)]
    confidence[1, [2, 4, 6, 10]] = confidence[2, 1:5] = 0.1
    heads, hands = heads_and_hands(points, confidence)
    assert (np.abs(sizes(heads[:2])[:, 1] - 22) < 4).all() and np.isnan(heads[2]).all()
    np.testing.assert_array_equal(hands[1], [(30, 60), (np.nan, np.nan)])


def test_names_are_found_by_spelling_synonym_and_kind():
    assert tidy(" Cell-Phone  case") == "cell_phone_case"
    vocabulary = Vocabulary(VIDHOI_CLASSES)
    meanings = {
        "Sports Ball": "ball/sports_ball",
        "truck": "bus/truck",
        "tvmonitor": "screen/monitor",
        "dining table": "table",
        "motorbike": "motorcycle",
        "banana": "fruits",
        "pedestrian": "person",
    }
    assert {name: VIDHOI_CLASSES[vocabulary.find(name)] for name in meanings} == meanings
    assert Vocabulary(["cup", "wine_glass"]).find("wine glass") == 1
    assert Vocabulary(["sheep", "cup"]).find("sheep/goat") == 0
    assert vocabulary.find("forklift") is None
    classes = ["__background__", "person", "cup", "dog"]
    assert match_classes(["person", "mug", "forklift"], classes) == (["forklift"], ["dog"])


@pytest.mark.parametrize(
    ("frame", "seen"),
    [((240, 320), (384, 512)), ((360, 640), (480, 853)), ((1080, 1920), (480, 853))],
)
def test_a_small_frame_is_enlarged_only_so_far(frame, seen):
    image, covered = prepare(np.zeros((*frame, 3), np.uint8), Resize("fit", (864, 480), 1.6))
    assert image.shape[1:3] == seen and covered.tolist() == [0, 0, *frame[::-1]]
