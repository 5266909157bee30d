"""Made-up tracks through the default model: grasps, motion, and what time does to the window."""

from dataclasses import replace

import numpy as np
import pytest

from hoiedge import Entity, Gaze, Pipeline, Zone
from hoiedge.results import SPATIAL_PREDICATES

FRAME = np.zeros((480, 640, 3), np.uint8)
BODY = {"head": (290, 60, 350, 140), "gaze": Gaze((0, 0))}
TABLE, RAISED, AWAY = (200, 325), (255, 215), (310, 300)


def scene(hand, cup, label="cup"):
    """The wrist is just beside what it holds."""
    x, y = cup
    hands = (hand[0] + 25, hand[1]), (400, 400)
    person = Entity(1, "person", (min(230, hand[0]), 50, 420, 470), hands=hands, **BODY)
    return [person, Entity(2, label, (x - 20, y - 25, x + 20, y + 25))]


GRASP = [
    *[(AWAY, TABLE)] * 4,
    (TABLE, TABLE),
    ((225, 270), (225, 270)),
    *[(RAISED, RAISED)] * 3,
    ((225, 270), (225, 270)),
    (TABLE, TABLE),
    *[(AWAY, TABLE)] * 2,
]


def play(pipeline, steps, times=None, label="cup", **options):
    with pipeline.stream(**options) as stream:
        times = times or [k / 2 for k in range(len(steps))]
        return [
            stream.push(FRAME, t, scene(*step, label)) for t, step in zip(times, steps, strict=True)
        ]


def score(result, predicate, horizon=0):
    found = (i for i in result.interactions if (i.predicate, i.horizon) == (predicate, horizon))
    return max((i.score for i in found), default=0)


@pytest.mark.parametrize("label", ["cup", "oil_can"])
def test_each_grasp_is_picked_up_held_and_put_down(pipeline, label):
    ended = []
    play(pipeline, GRASP * 2, label=label, on_end=ended.append)
    handling = [
        e for e in ended if not e.horizon and e.predicate in ("pick_up", "hold", "put_down")
    ]
    order = [e.predicate for e in sorted(handling, key=lambda e: e.end)]
    assert order == ["pick_up", "hold", "put_down"] * 2


def test_what_stays_in_the_hand_or_on_the_table_is_neither_picked_up_nor_put_down(pipeline):
    for steps in ([(RAISED, RAISED)] * 10, [(AWAY, TABLE)] * 10):
        assert not any(score(r, "pick_up") or score(r, "put_down") for r in play(pipeline, steps))


def test_what_bounces_past_a_hand_is_not_held_and_what_it_shakes_is():
    pipeline, places = Pipeline(device="cpu", threshold=0), [(255, 170), (255, 260)] * 3
    shaken, passing = (
        score(play(pipeline, steps)[-1], "hold")
        for steps in ([(p, p) for p in places], [(RAISED, p) for p in places])
    )
    assert passing < 0.3 and shaken > 0.7


def test_what_is_held_already_is_no_forecast():
    steps = GRASP[:9]
    assert score(play(Pipeline(device="cpu"), steps)[-1], "hold", 1)
    assert not play(Pipeline(device="cpu", horizons=[1]), steps)[-1].interactions


def test_missed_keyframes_leave_the_window_by_their_time():
    pipeline = Pipeline(device="cpu", threshold=0)
    steps = [(RAISED, RAISED), (AWAY, TABLE)]
    soon, late = (score(play(pipeline, steps, [0, t])[1], "hold") for t in (0.5, 3.4))
    assert late == pytest.approx(score(play(pipeline, steps[1:])[0], "hold"), abs=1e-5)
    assert late != pytest.approx(soon, abs=1e-3)


def test_a_ball_at_rest_is_not_kicked():
    pipeline, runner = Pipeline(device="cpu", threshold=0), Entity(1, "person", (250, 50, 400, 440))
    ball = Entity(2, "sports_ball", (380, 390, 430, 440))
    scores = []
    for step in (0, 60):
        stream = pipeline.stream()
        stream.push(FRAME, 0, [runner, ball.moved_to((380 - step, 390, 430 - step, 440))])
        scores.append(score(stream.push(FRAME, 0.5, [runner, ball]), "kick"))
    assert scores[0] < 0.2 < scores[1]


def test_an_object_seen_on_one_keyframe_earns_less_than_one_that_stays():
    pipeline = Pipeline(device="cpu", threshold=0)
    stream, (person, cup) = pipeline.stream(), scene(RAISED, RAISED)
    stream.push(FRAME, 0, [person])
    sudden = score(stream.push(FRAME, 0.5, [person, cup]), "hold")
    assert sudden < min(0.8, 0.9 * score(play(pipeline, GRASP[:8])[-1], "hold"))


def test_hands_without_a_head_get_forecasts():
    pipeline, found = Pipeline(device="cpu", threshold=0), []
    for path in ([(330, 320)] * 6, [(400, 320)] * 3 + [(350, 320), (290, 322), (240, 325)]):
        stream = pipeline.stream()
        for k, hand in enumerate(path):
            person, cup = scene(hand, TABLE)
            arm = replace(person, head=None, gaze=None, box=(hand[0], 280, 640, 400))
            result = stream.push(FRAME, k / 2, [arm, cup])
        found.append(score(result, "hold", 1))
    assert found[1] > 3 * found[0] > 0


def test_pairs_outside_zones_do_not_use_up_the_limit():
    crowd = [Entity(k, "person", (10 * k, 0, 10 * k + 30, 40)) for k in range(3, 40)]
    zone = Zone("table", [(0, 200), (640, 200), (640, 480), (0, 480)])
    stream = Pipeline(device="cpu", zones_only=True).stream(zones=[zone])
    result = stream.push(FRAME, 0, [*scene(AWAY, TABLE), *crowd])
    assert not result.truncated and score(result, "next_to")


def test_an_unknown_class_gets_general_verbs_and_if_it_is_small_forecasts():
    pipeline, bench = Pipeline(device="cpu", threshold=0), Entity(3, "bench_2", (0, 300, 640, 480))
    result = pipeline.stream().push(FRAME, 0, [*scene(RAISED, RAISED, "oil_can"), bench])
    can, bench = (
        {(i.predicate, i.horizon) for i in result.interactions if i.object.id == id}
        for id in (2, 3)
    )
    assert {p for p, _ in bench} - {*SPATIAL_PREDICATES} == {"carry", "hold", "watch"}
    assert can - bench == {("pick_up", 0), ("put_down", 0), ("hold", 1), ("hold", 3)}


def test_unknown_classes_change_no_score_of_a_known_one():
    pipeline, rng = Pipeline(device="cpu", threshold=0), np.random.default_rng(0)
    plain, cluttered = pipeline.stream(), pipeline.stream()
    for k, step in enumerate(GRASP):
        corners = rng.uniform(150, 350, (3, 2))
        tools = [Entity(3 + n, "tool", (*c, *(c + 50))) for n, c in enumerate(corners)]
        alone, among = (
            {(i.predicate, i.horizon): i.score for i in result.interactions if i.object.id == 2}
            for result in (
                plain.push(FRAME, k / 2, scene(*step)),
                cluttered.push(FRAME, k / 2, [*scene(*step), *tools]),
            )
        )
        assert among == pytest.approx(alone, abs=1e-4)
