"""Drawn scenes with known motion, and a detector that reports twice a second."""

import numpy as np
import pytest

from hoiedge.core.boxes import iou
from hoiedge.detection.detector import Detections
from hoiedge.settings import Settings
from hoiedge.tracking.schedule import Schedule
from hoiedge.tracking.tracker import Tracker
from tests.support import texture

RATE = 30


def follow(seconds, boxes_at, report=None, pan=0.0, seed=0, skipped=None):
    """Per frame, the tracker's entities and the true boxes. `report` may alter the detections.

    With a list for `skipped`, detections may be left out, and their times go there.
    """
    rng = np.random.default_rng(seed)
    world, skins = texture(rng, 360, 2400), [texture(rng, 200, 200) for _ in range(8)]
    tracker, history = Tracker(0.4, 0.85), []
    schedule = Schedule(
        Settings(None, frozenset(), frozenset(), 0, 2, 2, False, skipped is not None)
    )
    for index in range(round(seconds * RATE)):
        time = index / RATE
        shift = round(pan * time)
        frame, truth = world[:, shift : shift + 640].copy(), boxes_at(time)
        for skin, (_, box) in zip(skins, truth, strict=False):
            left, top, right, bottom = map(round, box)
            frame[top:bottom, left:right] = skin[: bottom - top, : right - left]
        schedule.advance((640, 360), time, defer=False)
        due = schedule.detection_due()
        tracker.advance(frame, time, exact=due)
        if due and schedule.skips_detection(tracker.is_static):
            tracker.skip_detection()
            skipped.append(time)
        elif due:
            found = [(label, box, 0.99) for label, box in truth]
            found = report(time, found) if report else found
            boxes = np.array([box for _, box, _ in found], np.float32).reshape(-1, 4)
            scores = np.array([score for _, _, score in found])
            tracker.correct(Detections(boxes, scores, tuple(label for label, _, _ in found)))
        history.append((tracker.entities(), truth))
    return history, tracker


def box(x, y, width, height):
    return x, y, x + width, y + height


def names(history):
    return {str(entity) for entities, _ in history for entity in entities}


def overlaps(history):
    return [
        iou(np.array(e.box), np.array(t[1]))
        for es, ts in history
        for e, t in zip(es, ts, strict=True)
    ]


def cup(_):
    return [("cup", box(300, 100, 50, 50))]


def test_boxes_follow_people_who_pass_each_other():
    def walkers(t):
        return [
            ("person", box(20 + 130 * t, 60, 50, 150)),
            ("person", box(560 - 130 * t, 150, 50, 150)),
        ]

    history, _ = follow(4, walkers)
    assert names(history) == {"person#1", "person#2"}
    assert np.mean(overlaps(history)) > 0.9 and min(overlaps(history[-15:])) > 0.8


def test_a_panning_camera_keeps_a_row_of_like_objects_apart():
    def shelf(t):  # between detections, each cup moves to where its neighbour was
        return [("cup", box(380 + 60 * k - 120 * t, 100, 30, 30)) for k in range(4)]

    history, tracker = follow(3, shelf, pan=120)
    assert len(names(history)) == 4 and min(overlaps(history)) > 0.7
    assert tracker.camera == pytest.approx((-356, 0), abs=5)


@pytest.mark.parametrize("seed", range(3))
def test_a_fast_bouncing_ball_keeps_its_id(seed):
    def ball(t):
        return [("sports_ball", box(100 + 90 * t, 320 - 300 * abs(np.sin(4 * t + 1)), 24, 24))]

    assert names(follow(5, ball, seed=seed)[0]) == {"sports_ball#1"}


def test_the_class_is_voted_over_time():
    def once(t, found):
        return [("bowl" if t == 1.5 else "cup", *found[0][1:])]

    def corrected(t, found):
        return [("bowl" if t == 0 else "cup", *found[0][1:])]

    assert names(follow(3, cup, once)[0]) == {"cup#1"}
    assert names(follow(3, cup, corrected)[0][-30:]) == {"cup#1"}


def test_a_hidden_object_vanishes_and_returns_with_its_id():
    history, _ = follow(5, cup, lambda t, found: [] if 2 <= t < 4 else found)
    assert history[70][0] and not history[110][0] and names(history[-10:]) == {"cup#1"}


def test_a_track_long_gone_is_forgotten():
    history, _ = follow(7, cup, lambda t, found: [] if 1 <= t < 6 else found)
    assert names(history[-10:]) == {"cup#2"}


def test_weak_detections_continue_a_track_but_start_none():
    def weak(t, found):
        return [(*found[0][:2], 0.99 if t == 0 else 0.75), ("book", box(10, 10, 40, 40), 0.75)]

    history, _ = follow(4, cup, weak)
    assert names(history) == {"cup#1"} and history[-1][0]


def test_one_unsure_sighting_or_a_second_name_makes_no_track():
    def noisy(t, found):
        flicker = [("book", box(10, 10, 40, 40), 0.88)] if t == 1 else []
        return [*found, ("bowl", found[0][1], 0.95), *flicker]

    assert names(follow(3, cup, noisy)[0]) == {"cup#1"}


@pytest.mark.parametrize("start", [1.03, 1.13, 1.3])
def test_a_resting_ball_keeps_its_id_when_it_is_kicked(start):
    def ball(t):
        return [("sports_ball", box(60 + 450 * (1 - np.exp(min(0, start - t) * 1.2)), 200, 24, 24))]

    assert names(follow(3, ball)[0]) == {"sports_ball#1"}


@pytest.mark.parametrize("pan", [0, 8])
def test_a_static_scene_skips_every_other_detection(pan):
    skipped = []
    history, _ = follow(
        4, lambda t: [("cup", box(300 - pan * t, 100, 50, 50))], pan=pan, skipped=skipped
    )
    assert skipped == [1, 2, 3]
    assert names(history) == {"cup#1"} and min(overlaps(history)) > 0.85


def test_no_detection_is_skipped_when_something_comes_or_moves_fast():
    skipped = []
    history, _ = follow(
        3, lambda t: cup(t) + [("person", box(40, 60, 70, 190))] * (t > 1.8), skipped=skipped
    )
    assert skipped == [1] and len(history[2 * RATE][0]) == 2
    follow(3, lambda t: [("person", box(20 + 60 * t, 60, 50, 150))], skipped=skipped)
    assert skipped == [1]


def test_one_miss_after_a_skipped_detection_does_not_hide_a_track():
    skipped = []
    history, _ = follow(3, cup, lambda t, found: found * (t != 1.5), skipped=skipped)
    assert skipped[0] == 1 and all(entities for entities, _ in history)
