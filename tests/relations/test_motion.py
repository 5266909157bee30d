import numpy as np
import pytest

from hoiedge import Entity
from hoiedge.relations.motion import Motion
from hoiedge.relations.pairs import find_pairs
from hoiedge.results import SPATIAL_PREDICATES


def said(person_speed, object_speed=0, camera_speed=0, start=400, label="car", height=200):
    motion = Motion()
    for time in (0, 0.5, 1):
        x, y = (camera_speed + person_speed) * time, start + (camera_speed + object_speed) * time
        entities = [
            Entity(1, "person", (x, 0, x + 60, 200)),
            Entity(2, label, (y, 0, y + 40, height)),
        ]
        scores = motion.step(entities, np.array([[0, 1]]), time, np.array([camera_speed * time, 0]))
    return {name for name, score in zip(SPATIAL_PREDICATES, scores[0], strict=True) if score > 0.5}


@pytest.mark.parametrize("camera_speed", [0, -150, 300])
def test_movement_is_the_persons_own_whatever_the_camera_does(camera_speed):
    assert said(150, 0, camera_speed) == {"towards"}
    assert said(-150, 0, camera_speed) == {"away"}
    assert said(0, 0, camera_speed) == said(0, -150, camera_speed) == set()
    assert said(150, 150, camera_speed) == set()


def test_next_to_needs_a_like_depth():
    assert said(0, start=70, label="person") == {"next_to"}
    assert said(0, start=70, label="person", height=60) == set()


def test_past_the_limit_the_nearest_pairs_stay():
    cups = [Entity(k, "cup", (20 * k, 0, 20 * k + 5, 5)) for k in (9, 3, 7, 1, 5)]
    entities = [Entity(0, "person", (0, 0, 10, 30)), *cups]
    assert find_pairs(entities, 5)[1] is False
    pairs, truncated = find_pairs(entities, 2)
    assert truncated and [entities[row].id for row in pairs[:, 1]] == [3, 1]
