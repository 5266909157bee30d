"""The Python API with the starter model, on boxes that we give it."""

import subprocess
import sys
from dataclasses import replace

import av
import cv2
import numpy as np
import pytest

from hoiedge import Entity, Gaze, Pipeline, UsageError
from hoiedge.core.clocks import Cadence
from hoiedge.core.pixels import to_bgr
from tests.support import texture

FRAME = np.zeros((720, 1280, 3), np.uint8)
RIDER = Entity(1, "person", (440, 100, 600, 480))
BICYCLE = Entity(2, "bicycle", (340, 300, 720, 560))


def said(result, horizon=0):
    return {
        (i.subject.id, i.predicate, i.object.id)
        for i in result.interactions
        if i.horizon == horizon
    }


def verbs(result):
    return {triple for triple in said(result) if triple[1] not in ("next_to", "towards", "away")}


def test_a_rider_rides_and_a_bystander_does_not(pipeline):
    bystander = Entity(3, "person", (900, 150, 1020, 560))
    result = pipeline.stream().push(FRAME, 0, [RIDER, BICYCLE, bystander])
    assert (1, "ride", 2) in verbs(result) and {a for a, _, _ in verbs(result)} == {1}
    assert str(result.interactions[0]).startswith("person#1 ")


def test_a_shelf_of_cups_is_not_held(pipeline):
    places = [(x, y) for x in range(380, 900, 45) for y in (200, 300)]
    cups = [Entity(k, "cup", (x, y, x + 30, y + 35)) for k, (x, y) in enumerate(places, 10)]
    assert len(verbs(pipeline.stream().push(FRAME, 0, [RIDER, *cups]))) <= 1


def test_one_cup_is_not_held_by_five_people(pipeline):
    people = [Entity(k, "person", (400 + 25 * k, 100, 620 + 25 * k, 700)) for k in range(5)]
    result = pipeline.stream().push(FRAME, 0, [*people, Entity(9, "cup", (535, 330, 580, 390))])
    assert sum(predicate == "hold" and b == 9 for _, predicate, b in verbs(result)) <= 1


@pytest.mark.parametrize("entities", [None, [], [RIDER], [BICYCLE]])
def test_nothing_to_pair_is_an_empty_result(pipeline, entities):
    result = pipeline.stream().push(FRAME, 0, entities)
    assert result.interactions == () and len(result.entities) == len(entities or ())


def test_a_large_thing_of_an_unknown_class_is_only_next_to_a_person(pipeline):
    result = pipeline.stream().push(FRAME, 0, [RIDER, Entity(2, "lathe", (560, 250, 1200, 700))])
    assert said(result) == {(1, "next_to", 2)}


def test_frames_between_keyframes_have_current_boxes_and_the_latest_interactions(pipeline):
    stream, moved = pipeline.stream(), BICYCLE.moved_to((345, 300, 725, 560))
    first = stream.push(FRAME, 0, [RIDER, BICYCLE])
    second = stream.push(FRAME, 0.04, [RIDER, moved])
    assert first.keyframe and not second.keyframe and said(second) == said(first)
    assert {i.object.box for i in second.interactions} == {moved.box}
    assert stream.push(FRAME, 0.08, [RIDER]).interactions == ()


def test_one_odd_keyframe_is_smoothed_over_but_a_pause_is_not_bridged(pipeline):
    stream, far = pipeline.stream(), BICYCLE.moved_to((900, 300, 1280, 560))
    for k in range(6):
        stream.push(FRAME, k / 2, [RIDER, far])
    fresh = pipeline.stream().push(FRAME, 0, [RIDER, BICYCLE])

    def best(result):
        return max((i.score for i in result.interactions if i.predicate == "ride"), default=0)

    assert best(stream.push(FRAME, 3, [RIDER, BICYCLE])) < 0.85 * best(fresh)
    assert best(stream.push(FRAME, 60, [RIDER, BICYCLE])) == best(fresh)


def test_too_many_pairs_are_marked(pipeline):
    crowd = [Entity(k, "person", (30 * k, 0, 30 * k + 20, 60)) for k in range(40)]
    assert pipeline.stream().push(FRAME, 0, crowd).truncated
    assert not pipeline.stream().push(FRAME, 0, crowd[:10]).truncated


def test_a_class_is_kept_under_any_of_its_names():
    labels = "person", "Mug", "cup", "wine_glass", "cellphone", "bowl"
    given = [Entity(k, label, (0, 0, 9, 9)) for k, label in enumerate(labels)]
    result = Pipeline(device="cpu", classes="cup, phone").stream().push(FRAME, 0, given)
    assert [entity.id for entity in result.entities] == [0, 1, 2, 4]


def test_a_class_that_the_model_lacks_is_kept_in_given_tracks_and_refused_without_them():
    pipeline = Pipeline(device="cpu", classes=["Frying pan", "cupp"])
    given = [RIDER, BICYCLE, Entity(3, "frying_pan", (0, 0, 9, 9)), Entity(4, "wok", (0, 0, 9, 9))]
    assert [e.id for e in pipeline.stream().push(FRAME, 0, given).entities] == [1, 3]
    pipeline = Pipeline(device="cpu", classes=["cupp"])
    for attempt in (lambda: pipeline.stream().push(FRAME, 0), lambda: pipeline.turns("a.mp4")):
        with pytest.raises(UsageError, match=r"no class 'cupp'.*cup"):
            attempt()


def test_a_given_gaze_point_decides_what_is_watched(pipeline):
    cups = [Entity(2, "cup", (200, 300, 240, 350)), Entity(3, "cup", (800, 300, 840, 350))]
    for point, watched in (((220, 325), 2), ((820, 325), 3)):
        result = pipeline.stream().push(FRAME, 0, [replace(RIDER, gaze=Gaze(point)), *cups])
        assert {o for _, predicate, o in said(result) if predicate == "watch"} == {watched}


def test_a_hand_that_is_not_a_number_is_an_unseen_one(pipeline):
    def scores(hands):
        result = pipeline.stream().push(FRAME, 0, [replace(RIDER, hands=hands), BICYCLE])
        return {i.predicate: i.score for i in result.interactions}

    found = scores(np.array([[500, 320], [np.nan, np.nan]]))
    assert "ride" in found and found == scores(((500, 320), None))
    with pytest.raises(UsageError, match="gaze"):
        pipeline.stream().push(FRAME, 0, [replace(RIDER, gaze=Gaze((np.nan, 0)))])


def test_settings_narrow_the_result():
    narrow = Pipeline(device="cpu", classes=["Bike"], predicates=["Sit on"], threshold=0)
    result = narrow.stream().push(FRAME, 0, [RIDER, BICYCLE, Entity(3, "cup", (0, 0, 9, 9))])
    assert len(result.entities) == 2 and said(result) == {(1, "sit_on", 2)}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"predicates": ""}, "empty"),
        ({"predicates": ["levitate"]}, "no predicate"),
        ({"horizons": [9]}, "horizons"),
        ({"threshold": 50}, "between 0 and 1"),
        ({"keyframe_rate": 0}, "above 0"),
        ({"detector_rate": float("nan")}, "above 0"),
        ({"threads": 0}, "at least 1"),
        ({"precision": "int4"}, "unknown precision"),
        ({"device": "tpu"}, "unknown device"),
    ],
)
def test_wrong_settings_are_named(settings, message):
    with pytest.raises(UsageError, match=message):
        Pipeline(**settings)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((None, 2), "NumPy array"),
        ((FRAME.astype(float), 2), "uint8"),
        ((FRAME[..., 0], 2), "shape"),
        ((FRAME, 2, None, "nv12"), "NV12"),
        ((FRAME, 2, None, "yuy2"), "unknown pixel format"),
        ((FRAME, float("nan")), "seconds"),
        ((FRAME, 0.5), "went back"),
        ((FRAME, 2, [RIDER, RIDER]), "two entities"),
        ((FRAME, 2, [Entity(1, "cup", (9, 0, 1, 5))]), "left, top, right, bottom"),
        ((FRAME, 2, [(0, 0, 1, 1)]), "Entity"),
    ],
)
def test_a_wrong_push_is_named_and_leaves_the_stream_as_it_was(pipeline, arguments, message):
    stream = pipeline.stream()
    stream.push(FRAME, 1, [RIDER, BICYCLE])
    with pytest.raises(UsageError, match=message):
        stream.push(*arguments)
    after = stream.push(FRAME, 1.1, [RIDER, BICYCLE])
    assert after.frame == 1 and after.interactions and not after.keyframe


def test_keyframes_do_not_drift_at_a_fractional_frame_rate():
    cadence, times = Cadence(2), np.arange(108_000) * 1001 / 30000
    chosen = np.array([time for time in times.tolist() if cadence.due(time)])
    assert np.abs(chosen - np.arange(len(chosen)) / 2).max() < 0.034


def test_the_runtime_imports_no_torch_and_the_package_no_numpy():
    program = (
        "import sys, hoiedge, hoiedge.cli.main; assert 'numpy' not in sys.modules;"
        "hoiedge.Pipeline(); assert 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@pytest.mark.parametrize("pixel_format", ["bgr", "rgb", "nv12"])
def test_each_pixel_format_with_padded_rows_is_the_same_picture(pipeline, pixel_format):
    picture = cv2.GaussianBlur(texture(np.random.default_rng(0), 120, 160), (0, 0), 6)
    name = {"bgr": "bgr24", "rgb": "rgb24", "nv12": "nv12"}[pixel_format]
    packed = av.VideoFrame.from_ndarray(picture, "bgr24").to_ndarray(format=name)
    padded = np.concatenate([packed, np.zeros_like(packed[:, :32])], 1)[:, :160]
    padded.flags.writeable = False
    assert np.abs(to_bgr(padded, pixel_format).astype(int) - picture).mean() < 3
    assert pipeline.stream().push(padded, 0, None, pixel_format).size == (160, 120)


def test_a_stream_names_its_engine_work_before_it_is_run(pipeline):
    image = np.zeros((240, 320, 3), np.uint8)
    given = [Entity(1, "person", (90, 20, 170, 230)), Entity(2, "cup", (150, 90, 180, 130))]
    work, engines, outputs = pipeline.stream().work(image, 0, given), [], None
    with pytest.raises(StopIteration) as end:
        while True:
            engine, offered = work.send(outputs)
            engines.append(engine)
            outputs = engine.run(offered)
    assert engines[0] is pipeline.engines["person"] and engines[-1] is pipeline.engines["temporal"]
    assert end.value.value == pipeline.stream().push(image, 0, given)


def test_settings_may_be_iterators(pipeline):
    settings = Pipeline(predicates=iter(["hold"]), horizons=iter([0]), share=pipeline).settings
    assert (settings.predicates, settings.horizons) == ({"hold"}, {0})
