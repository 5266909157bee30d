import numpy as np
import pytest
import torch

from hoiedge import Entity, Gaze, Pipeline
from hoiedge_export.starter import weights
from hoiedge_export.starter.cad120 import STEP, Kitchen, Video

FRAME = np.zeros((480, 640, 3), np.uint8)
HEAD, RESTING = (290, 60, 350, 140), (330.0, 400.0)
THINGS = [Entity(2, "cup", (120, 300, 160, 350)), Entity(3, "bowl", (480, 310, 550, 350))]
REACH = [(300.0, 300.0)] * 4 + [(240.0, 308.0), (170.0, 316.0)]


@pytest.fixture(scope="module")
def unfiltered():
    return Pipeline(device="cpu", threshold=0)


def coming(pipeline, path, things=THINGS):
    """Scores by object and horizon once the hand has taken the path, a step per keyframe."""
    stream = pipeline.stream()
    for k, hand in enumerate(path):
        body = {"head": HEAD, "hands": (hand, RESTING), "gaze": Gaze((0, 0))}
        result = stream.push(
            FRAME, k / 2, [Entity(1, "person", (230, 50, 410, 470), **body), *things]
        )
    return {
        (i.object.id, i.predicate, i.horizon): i.score for i in result.interactions if i.horizon
    }


def test_a_reach_foretells_which_object_will_be_held(unfiltered):
    reaching, still = coming(unfiltered, REACH), coming(unfiltered, REACH[:1] * 6)
    assert reaching[2, "hold", 1] > 3 * max(still[2, "hold", 1], reaching[3, "hold", 1])


def test_nothing_is_foretold_of_what_is_far_out_of_reach(unfiltered):
    rng = np.random.default_rng(0)
    places = rng.uniform((900, 0), (2000, 900), (12, 2))
    things = [Entity(k, "cup", (x, y, x + 30, y + 40)) for k, (x, y) in enumerate(places, 2)]
    assert max(coming(unfiltered, REACH, things).values()) < 0.05


def test_only_holding_what_can_be_held_is_foretold(unfiltered):
    things = [THINGS[0], Entity(3, "refrigerator", THINGS[1].box)]
    assert coming(unfiltered, REACH, things).keys() == {(2, "hold", 1), (2, "hold", 3)}


def test_the_runtime_sees_the_windows_that_training_saw(unfiltered):
    def track(boxes):
        return [(a, b, c - a, d - b) for a, b, c, d in boxes for _ in range(STEP)]

    tracks = {
        "head_1": track([HEAD] * 6),
        "hand_1": track([(x - 9, y - 9, x + 9, y + 9) for x, y in REACH]),
        "hand_2": track([(321, 391, 339, 409)] * 6),
        **{thing.label: track([thing.box] * 6) for thing in THINGS},
    }
    for steps in (2, 6):
        windows = Kitchen([Video("a", tracks, [])]).windows(np.array([(steps - 1) * STEP]))
        with torch.no_grad():
            expected = weights.reach()(windows.geometry, windows.linked())[1][0].sigmoid()
        found = coming(unfiltered, REACH[:steps])
        scores = [[found[thing.id, "hold", h] for h in (1, 3)] for thing in THINGS]
        assert scores == pytest.approx(expected.numpy(), abs=0.01)
