"""The window's layout against plain loops."""

import numpy as np
import pytest

from hoiedge.core.labels import Vocabulary
from hoiedge.relations.keyframe import Keyframe
from hoiedge.relations.window import Members, Window, WindowIndex
from hoiedge.results import Entity, Gaze


def random_history(rng, count):
    """Each keyframe's pairs, in any order. The last keyframe has some."""
    every = [(a, b) for a in range(3) for b in range(4) if a != b]
    sizes = [*rng.choice([0, 1, 3, 6], count - 1), 4]
    return [[every[k] for k in rng.permutation(len(every))[:size]] for size in sizes]


@pytest.mark.parametrize("seed", range(40))
def test_windows_hold_each_keyframes_own_tokens(seed):
    rng = np.random.default_rng(seed)
    length = int(rng.integers(1, 7))
    history = random_history(rng, int(rng.integers(1, length + 1)))
    slots = [[]] * (length - len(history)) + history
    people = [list(dict.fromkeys(a for a, _ in pairs)) for pairs in slots]
    tokens = [
        {
            "pair_tokens": np.array([(k + 1, *pair) for pair in pairs]),
            "person_tokens": np.array([(k + 1, person) for person in people[k]]),
            "scene_token": np.array([[k + 1]]),
        }
        if pairs
        else {}
        for k, pairs in enumerate(slots)
    ]
    index = WindowIndex(list(map(Members.of, slots, people))[-len(history) :], length)
    window = Window(index, tokens[-len(history) :])

    for row, pair in enumerate(slots[-1]):
        seen = [k for k in range(length) if pair in slots[k]]
        expected = [[k + 1, *pair] if k in seen else [0, 0, 0] for k in range(length)]
        assert window.pair_window[row].tolist() == expected
        assert np.flatnonzero(index.pair_present[row]).tolist() == seen
        assert index.pair_positions[row, seen].tolist() == [k - seen[0] for k in seen]
    for row, person in enumerate(people[-1]):
        seen = [k for k in range(length) if person in people[k]]
        sources = [max((s for s in seen if s <= k), default=seen[0]) for k in range(length)]
        assert window.person_window[row].tolist() == [[k + 1, person] for k in sources]
    assert window.scene_window[:, 0].tolist() == [bool(p) * (k + 1) for k, p in enumerate(slots)]
    assert index.occupied.tolist() == list(map(bool, slots))
    assert index.span.tolist() == [any(slots[: k + 1]) for k in range(length)]


def test_a_keyframe_shares_unions_and_survives_flat_maps_and_empty_boxes():
    flat = Gaze((0, 0), heatmap=np.ones((64, 64), np.float32))
    entities = [
        Entity(1, "person", (0, 0, 27, 54), gaze=flat),
        Entity(2, "person", (27, 0, 54, 27)),
        Entity(3, "cup", (5, 5, 5, 5)),
    ]
    pairs = np.array([[0, 1], [1, 0], [0, 2], [2, 2]])
    keyframe = Keyframe(
        np.zeros((9, 9, 3), np.uint8), entities, pairs, Vocabulary(["person", "cup"])
    )
    assert len(keyframe.regions) == 4
    assert keyframe.regions[keyframe.pair_regions[:2]].tolist() == [[0, 0, 54, 54]] * 2
    assert not keyframe.heatmaps.any() and np.isfinite(keyframe.masks).all()
    assert keyframe.masks[0, 0, 0, 12:15].tolist() == [0.5, 0, -0.5]
