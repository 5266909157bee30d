"""Drawn people who hide, leave, come back and change places."""

import gc
import weakref

import cv2
import numpy as np
import pytest

from hoiedge.core.boxes import areas, intersection, iou
from hoiedge.detection.detector import Detections
from hoiedge.tracking.appearance import Memory
from hoiedge.tracking.figure import Figure
from hoiedge.tracking.flow import Flow
from hoiedge.tracking.tracker import Tracker
from tests.support import texture

SIZE = 480, 270
RED, BLUE, GREEN = (40, 40, 200), (200, 70, 30), (40, 170, 40)


def dressed(rng, colour, width=40, height=120):
    return cv2.addWeighted(
        texture(rng, height, width), 0.25, np.full((height, width, 3), colour, np.uint8), 0.75, 0
    )


def watch(seconds, people, panel=None, rate=10, seed=0):
    """`people` has a colour and a function from time to x for each; `panel` is such a function.

    Gives, per frame, the time and the entities. Only those who are mostly in view are detected.
    """
    rng = np.random.default_rng(seed)
    room = cv2.cvtColor(texture(rng, SIZE[1], 3 * SIZE[0])[..., 0], cv2.COLOR_GRAY2BGR)
    figures = [(dressed(rng, colour), 90, place) for colour, place in people]
    screen = [(dressed(rng, (30, 200, 220), 130, 200), 50, panel)] if panel else []
    tracker, history = Tracker(0.4, 0.85), []
    for index in range(round(seconds * rate)):
        time, frame, boxes = index / rate, room.copy(), []
        for skin, top, place in figures + screen:
            left, (height, width) = round(np.clip(place(time), -200, 680)), skin.shape[:2]
            frame[top : top + height, SIZE[0] + left : SIZE[0] + left + width] = skin
            boxes.append((left, top, left + width, top + height))
        whole = np.array(boxes[: len(people)], np.float32)
        seen = whole.clip(0, SIZE * 2).astype(np.float32)
        hidden = intersection(seen, np.array(boxes[-1])) if panel else 0
        seen = seen[areas(seen) - hidden > 0.6 * areas(whole)]
        due = index % max(1, rate // 2) == 0
        tracker.advance(frame[:, SIZE[0] : 2 * SIZE[0]], time, exact=due)
        if due:
            tracker.correct(Detections(seen, np.full(len(seen), 0.99), ("person",) * len(seen)))
        history.append((time, tracker.entities()))
    return history, tracker


def path(*stops):
    """From pairs of a time and an x."""
    return lambda time: np.interp(time, *zip(*stops, strict=True))


def ids(history):
    return [entity.id for entity in sorted(history[-1][1], key=lambda entity: entity.box)]


@pytest.mark.parametrize(("seed", "pause"), [(0, 0.01), (1, 0.01), (2, 24)])
def test_a_panel_does_not_carry_off_a_still_person(seed, pause):
    panel = path((1, 0), (3, 175), (3 + pause, 176), (5 + pause, 350))
    history, _ = watch(6 + pause, [(RED, path((0, 220)))], panel, seed=seed)
    reported = [entity for _, entities in history for entity in entities]
    assert {entity.id for entity in reported} == {1} and ids(history) == [1]
    assert min(iou(np.array(e.box), np.array([220, 90, 260, 210])) for e in reported) > 0.7
    assert pause < 1 or not history[len(history) // 2][1]


@pytest.mark.parametrize(("away", "back_at", "id"), [(25, -60, 1), (8, 520, 1), (33, -60, 2)])
def test_someone_who_leaves_is_known_again_for_half_a_minute(away, back_at, id):
    walk = path((0, 150), (2, -60), (2 + away, -60), (2.01 + away, back_at), (5 + away, 240))
    assert ids(watch(5 + away, [(RED, walk)])[0]) == [id]


@pytest.mark.parametrize("after", [1, 8])
def test_a_stranger_in_the_same_place_gets_a_new_id(after):
    leaves, comes = path((2, 200), (2.01, -200)), path((2 + after, -200), (2.01 + after, 200))
    assert ids(watch(4 + after, [(RED, leaves), (BLUE, comes)])[0]) == [2]


def test_where_all_dress_alike_a_newcomer_is_not_taken_for_one_who_left():
    people = [path((2, 100), (4, -60)), path((0, 400)), path((8, -60), (10, 200))]
    found = {ids(watch(11, [(RED, place) for place in people], seed=s)[0])[0] for s in range(2)}
    assert found == {3}


@pytest.mark.parametrize("rate", [1, 10])
def test_two_who_change_places_between_frames_keep_their_ids(rate):
    one, other = path((2.2, 100), (2.21, 300)), path((2.2, 300), (2.21, 100))
    assert ids(watch(5, [(RED, one), (BLUE, other)], rate=rate)[0]) == [2, 1]


def test_two_who_meet_and_turn_back_keep_their_ids():
    one, other = path((0, 60), (2, 215), (4, 60)), path((0, 380), (2, 225), (4, 380))
    assert ids(watch(4, [(RED, one), (GREEN, other)])[0]) == [1, 2]


def test_appearances_are_bounded_and_go_with_a_reset():
    rng, tracker = np.random.default_rng(0), Tracker(0.4, 0.85)
    others = weakref.WeakSet(kept for kept in gc.get_objects() if type(kept) is Memory)

    def remembered():
        return sum(type(kept) is Memory and kept not in others for kept in gc.get_objects())

    lefts = np.arange(12, dtype=np.float32)[:, None] * 40
    for step in range(57):
        frame = cv2.resize(
            rng.integers(0, 256, (6, 12, 3), np.uint8), SIZE, None, 0, 0, cv2.INTER_NEAREST
        )
        boxes = (lefts * (1, 0, 1, 0) + (0, 0, 40, 270))[: 12 * (step % 4 == 0)]
        tracker.advance(frame, step / 2, exact=True)
        tracker.correct(Detections(boxes, np.full(len(boxes), 0.99), ("person",) * len(boxes)))
    assert max(entity.id for entity in tracker.entities()) > 120 and remembered() <= 64 + 36
    tracker.reset()
    assert remembered() == 0


def test_joints_pull_a_box_after_them_but_not_off_the_edge_that_cuts_it():
    joints = np.array([[120, 60, 1], [105, 100, 1], [135, 100, 1], [120, 200, 1], [0, 0, 0]], float)
    box = np.array([100.0, 40, 140, 270])
    figure = Figure.of(box, joints)
    moved = figure.refitted(box, joints + np.array([20, -10, 0]), SIZE)
    assert moved == pytest.approx((114, 33, 154, 270))
    assert (
        figure.refitted(box, joints * (1, 1, 0), SIZE) is None
        and Figure.of(box, joints[2:]) is None
    )


def test_the_first_sliver_of_someone_who_comes_out_of_hiding_gets_no_new_id():
    rng, tracker, reported = np.random.default_rng(0), Tracker(0.4, 0.85), set()
    empty = texture(rng, *SIZE[::-1])
    whole, sliver = empty.copy(), empty.copy()
    whole[90:210, 220:260], sliver[90:210, 220:232] = dressed(rng, RED), dressed(rng, BLUE, 12)
    shown = [(whole, [260])] * 3 + [(empty, [])] * 14 + [(sliver, [232]), (whole, [260])]
    for step, (frame, rights) in enumerate(shown):
        boxes = np.array([(220, 90, right, 210) for right in rights], np.float32).reshape(-1, 4)
        tracker.advance(frame, step / 2, exact=True)
        tracker.correct(Detections(boxes, np.full(len(boxes), 0.99), ("person",) * len(boxes)))
        reported |= {entity.id for entity in tracker.entities()}
    assert reported == {1} and tracker.entities()


def test_a_panel_that_fills_most_of_the_picture_is_not_the_camera_moving():
    rng, flow = np.random.default_rng(0), Flow()
    room, panel = texture(rng, *SIZE[::-1]), texture(rng, SIZE[1], 300)
    for left in (0, 8):
        frame = room.copy()
        frame[:, left : left + 300] = panel
        _, camera = flow.advance(frame, np.array([[400.0, 0, 420, 20]]), np.zeros((1, 2)))
    assert not camera.any()
