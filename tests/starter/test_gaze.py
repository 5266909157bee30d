"""The starter's gaze graph and its fitting, on made-up people."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from hoiedge.backends.onnx_runtime import CpuEngine
from hoiedge.bundles.bundle import Bundle
from hoiedge.bundles.starter import TEMPLATE
from hoiedge.core.stage import complete
from hoiedge.evaluation.gaze import GazeScores, Label
from hoiedge.gaze.body import ELBOWS, EYES, FINGERS, HEAD, Body
from hoiedge.gaze.follower import Follower
from hoiedge.results import Entity
from hoiedge_export.starter import train_gaze, weights
from hoiedge_export.starter.photos import Line
from hoiedge_export.starter.scenes import Scene

ACTIONS = weights.actions()
IMAGE = np.zeros((480, 640, 3), np.uint8)


def body(x, y, action, side=1, head=40.0):
    """Someone with their eyes at x, y who faces down and to `side`, with their hands held out."""
    points = np.ones((16, 3), np.float32)
    points[:, :2] = 0, 2
    points[[HEAD, EYES], :2] = 0
    points[ELBOWS, :2], points[FINGERS, :2] = (0.3, 1.6), [(1.2, 1.6), (1.4, 1.5)]
    points[:, :2] = points[:, :2] * (side * head, head) + (x, y)
    box = x - 1.5 * head, y - head / 2, x + 1.5 * head, y + 6 * head
    direction = np.array([0.7 * side, 0.5, -0.4], np.float32)
    shares = np.eye(len(ACTIONS), dtype=np.float32)[ACTIONS.index(action)]
    return Body(0, box, points, head, direction, np.zeros((9, 3), np.float32), shares)


class Network:
    """Finds the given bodies, one after another."""

    def __init__(self, bodies):
        self.bodies = iter(bodies)

    def examine(self, image, people, time):
        yield from ()
        return [next(self.bodies)]


def sightings(bodies, points):
    size = IMAGE.shape[1::-1]
    labels = [
        Label("", b.box, tuple(b.points[EYES, :2] / size), [tuple(np.divide(p, size).tolist())])
        for b, p in zip(bodies, points, strict=True)
    ]
    return train_gaze.sight([(label, IMAGE) for label in labels], Network(bodies), ACTIONS)


def crowd(rng, count):
    """Readers look at their hands, and sweepers three times as far."""
    bodies, points = [], []
    for k in range(count):
        (action, reach), side = [("reading", 1), ("cleaning_the_floor", 3)][k % 2], k // 2 % 2
        bodies.append(body(*rng.uniform((200, 50), (440, 200)), action, 2 * side - 1))
        eyes, hands = bodies[-1].points[EYES, :2], bodies[-1].points[FINGERS, :2].mean(0)
        points.append(eyes + reach * (hands - eyes) + rng.normal(0, 5, 2))
    return sightings(bodies, points)


def test_the_fit_learns_how_far_each_action_looks():
    rng = np.random.default_rng(0)
    examples, unseen = train_gaze.Examples(crowd(rng, 40), []), crowd(rng, 12)
    people = train_gaze.predict(train_gaze.fit_gaze(examples, ACTIONS), unseen, alone=True)
    # One reach for both actions would be 0.15 out.
    assert GazeScores.mean(train_gaze.scores(unseen, people)).distance < 0.04


def test_an_onlooker_looks_at_the_middle_of_their_one_thing(tmp_path):
    cv2.imwrite(tmp_path / "a.png", IMAGE[:64, :64])
    boxes = [(0, 0, 50, 100), (60, 0, 110, 100), (140, 20, 160, 40), (0, 0, 9, 9)]
    relations = [(0, "look_obj", 2), (0, "hold_obj", 3), (1, "look_obj", 2), (1, "look_obj", 3)]
    line = Line(boxes, ["person", "person", "kite", "cup"], relations)
    scene = Scene(tmp_path / "a.png", 0, given=line, size=(200, 100))
    ((label, image),) = train_gaze.onlookers([scene])
    assert label.box == boxes[0] and image.shape == (100, 200, 3)
    assert label.gaze[0] == pytest.approx((0.75, 0.3))


@pytest.fixture(scope="module")
def shipped():
    bundle = Bundle.open(TEMPLATE)
    follower = Follower(CpuEngine(bundle.path(bundle.variant("gaze", "cpu", "fp32"))), True)

    def gaze(seen):
        person = seen.describe(Entity(1, "person", seen.box), ACTIONS)
        return complete(follower.step(IMAGE, [person], {}, {1: seen}))[0].gaze

    return gaze


def test_the_shipped_graph_is_the_fitted_one(shipped):
    seen, graph = body(300, 100, "cooking"), weights.gaze()
    graph.eye_shift = torch.zeros(2)  # the person graph applies it
    (person,) = train_gaze.predict(graph, sightings([seen], [(0, 0)]), alone=True)
    assert shipped(seen).heatmap == pytest.approx(person.gaze.heatmap, rel=1e-2, abs=1e-6)


def test_a_mirrored_person_looks_the_other_way(shipped):
    x, y = shipped(body(200, 100, "reading")).point
    assert x > 200 and y > 100
    assert shipped(body(440, 100, "reading", side=-1)).point == pytest.approx((640 - x, y), abs=0.5)


@pytest.mark.parametrize("hands_seen", [0, 1])
def test_someone_far_away_looks_ahead_and_not_across_the_picture(shipped, hands_seen):
    for action in ACTIONS:
        seen = body(100, 100, action, head=10.0)
        points = seen.points.copy()
        points[FINGERS, 2] = hands_seen
        x, y = shipped(replace(seen, points=points)).point
        assert x > 100 and np.hypot(x - 100, y - 100) < 150
