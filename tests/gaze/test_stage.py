"""Scheduling and bookkeeping, with a stand-in for the person network."""

from dataclasses import replace

import numpy as np
import pytest

from hoiedge import Entity, Gaze
from hoiedge.bundles.manifest import CropSpec
from hoiedge.core.clocks import Stopwatch
from hoiedge.core.stage import Observation, complete
from hoiedge.detection.detector import Detections
from hoiedge.gaze.body import Body
from hoiedge.gaze.crops import OUTSIDE, crop, windows
from hoiedge.gaze.stage import GazeModels, GazeStage

FRAME = np.zeros((720, 1280, 3), np.uint8)
PERSON = Entity(1, "person", (600, 200, 700, 500))


class Network:
    def __init__(self, direction=(0.9, 0, 0), head=1.0):
        self.direction, self.head, self.batches = direction, head, []

    def examine(self, image, people, time):
        yield from ()
        self.batches.append([person.id for person in people])
        return [self.body(person.box, time) for person in people]

    def body(self, box, time):
        points = np.tile([(box[0] + box[2]) / 2, box[1] + 20, 0], (12, 1)).astype(np.float32)
        points[0, 2] = self.head
        return Body(time, box, points, 40, np.array(self.direction), np.zeros((9, 3)), np.zeros(40))


class Driver:
    def __init__(self, models):
        self._stage = GazeStage(models, Stopwatch())

    def step(self, image, entities, time, keyframe=True):
        return complete(self._stage.step(Observation(image, time, keyframe, entities))).entities


def stage(pipeline, network):
    return Driver(replace(pipeline.models.gaze, person=network))


@pytest.mark.parametrize("direction", [(0.9, 0, 0), (-0.9, 0, 0), (0, 0.9, -0.3), (0.6, 0.6, 0.3)])
def test_the_gaze_goes_the_way_that_the_head_faces(pipeline, direction):
    (person,) = stage(pipeline, Network(direction)).step(FRAME, [PERSON], 0)
    line = np.subtract(person.gaze.point, person.gaze.origin)
    assert line @ direction[:2] / np.linalg.norm(line) / np.linalg.norm(direction[:2]) > 0.9
    assert person.gaze.in_frame > 0.9


def test_the_point_is_the_heatmaps_mean_as_it_was_fitted(pipeline):
    gaze = stage(pipeline, Network()).step(FRAME, [PERSON], 0)[0].gaze
    cells = (np.arange(64) + 0.5) / 64
    mean = gaze.heatmap.sum(0) @ cells * 1280, gaze.heatmap.sum(1) @ cells * 720
    assert gaze.point == pytest.approx(np.divide(mean, gaze.heatmap.sum()), abs=0.1)


def test_facing_the_camera_is_looking_out_of_the_picture(pipeline):
    assert stage(pipeline, Network((0, 0, -1))).step(FRAME, [PERSON], 0)[0].gaze.in_frame < 0.1


def test_an_object_in_the_line_of_sight_draws_the_gaze(pipeline):
    cup = Entity(2, "cup", (900, 290, 940, 330))
    alone, drawn = (
        stage(pipeline, Network()).step(FRAME, e, 0)[0] for e in ([PERSON], [PERSON, cup])
    )
    cell = 310 * 64 // 720, 920 * 64 // 1280
    assert drawn.gaze.heatmap[cell] > 3 * alone.gaze.heatmap[cell]


def test_no_head_or_a_tiny_person_has_no_gaze(pipeline):
    (headless,) = stage(pipeline, Network(head=0.1)).step(FRAME, [PERSON], 0)
    (tiny,) = stage(pipeline, Network()).step(FRAME, [PERSON.moved_to((0, 0, 10, 30))], 0)
    assert headless.gaze is headless.head is tiny.gaze is tiny.head is None


def test_one_odd_direction_is_steadied(pipeline):
    network = Network()
    steady = stage(pipeline, network)
    steady.step(FRAME, [PERSON], 0)
    network.direction = (0, 0.9, 0)
    assert 0.2 < steady.step(FRAME, [PERSON], 0.5)[0].gaze.direction[0] < 0.7


def test_a_crowd_shares_the_budget_and_everybody_keeps_a_gaze(pipeline):
    network, budget = Network(), pipeline.models.gaze.budget
    crowd = [Entity(k, "person", (50 * k, 0, 50 * k + 45, 200 + k)) for k in range(3 * budget)]
    shared = stage(pipeline, network)
    for k in range(7):
        assert all(person.gaze for person in shared.step(FRAME, crowd, k / 2))
    assert [len(batch) for batch in network.batches] == [len(crowd)] + [budget] * 6
    assert np.bincount(np.concatenate(network.batches[1:])).tolist() == [2] * len(crowd)


def test_what_the_caller_gives_stays_and_heads_move_with_the_box(pipeline):
    given = replace(PERSON, id=2, head=(1, 2, 30, 40), gaze=Gaze((5, 5)), skeleton=np.ones((9, 4)))
    gaze = stage(pipeline, Network())
    first, second = gaze.step(FRAME, [PERSON, given], 0)
    (later,) = gaze.step(FRAME, [PERSON.moved_to((610, 205, 710, 505))], 0.1, keyframe=False)
    assert later.gaze.origin == pytest.approx(np.add(first.gaze.origin, (10, 5)))
    assert second.skeleton is given.skeleton and second.actions
    assert second == given and later.head == pytest.approx(np.add(first.head, (10, 5, 10, 5)))


def test_detected_heads_go_to_their_owners():
    boxes = np.array([[0, 0, 9, 9], [630, 200, 670, 240], [600, 200, 700, 500]], np.float32)
    found = Detections(boxes, np.array([0.9, 0.8, 0.9]), ("head", "head", "person"))

    class Heads:
        def detect(self, image):
            yield from ()
            return found

    gaze = Driver(GazeModels(head_detector=Heads()))
    assert gaze.step(FRAME, [PERSON], 0)[0].head == (630, 200, 670, 240)


@pytest.mark.parametrize("spec", [CropSpec(), CropSpec((126, 196), legs=True)])
def test_a_crop_maps_pixels_as_its_window_says_even_past_the_edge(spec):
    rng = np.random.default_rng(0)
    across, down = np.meshgrid(np.arange(240), np.arange(200))
    image = np.stack([across, down, np.zeros_like(down)], 2).astype(np.uint8)
    for _ in range(50):
        corner = rng.uniform(-40, 190, 2)
        (window,) = windows(np.r_[corner, corner + rng.uniform(30, 300, 2)][None], spec)
        picture = crop(image, window, spec.size)
        rows, columns = np.nonzero(picture[..., 2] == 0)
        places = window[:2] + (np.c_[columns, rows] + 0.5) / spec.size * (window[2:] - window[:2])
        assert np.abs(picture[rows, columns, :2] + 0.5 - places).max(initial=0) < 3
        assert (picture[picture[..., 2] != 0] == OUTSIDE).all()
