"""What an unchanging room costs, and that nobody is missed for it."""

import cv2
import numpy as np
import pytest

from hoiedge import Pipeline, UsageError
from hoiedge.sources.display import Upright
from hoiedge.sources.recorded import read_frames
from tests.change.support import scenery, stream_of, with_person
from tests.support import write_video

ROOM, RATE = scenery(0), 6
NOISE = np.random.default_rng(0).normal(0, 6, (7, *ROOM.shape)).astype(np.float32)


def noisy(image, k):
    return (image + NOISE[k % 7]).clip(0, 255).astype(np.uint8)


def flickering(image, k):
    bands = 0.03 * np.sin(np.arange(360) / 20 + 2 * k)[:, None, None]
    return noisy((image * (1 + 0.07 * np.sin(1.3 * k) + bands)).astype(np.float32), k)


def with_clock(image, k):
    text = f"12:00:{k // RATE:02}"
    return noisy(cv2.putText(image.copy(), text, (8, 22), 0, 0.6, (255, 255, 255), 2), k)


def people(result):
    return [entity.id for entity in result.entities if entity.label == "person"]


@pytest.mark.parametrize(("camera", "most"), [(noisy, 3), (flickering, 3), (with_clock, 6)])
def test_an_empty_room_gets_only_a_rare_detection(pipeline, camera, most):
    stream, graph = stream_of(pipeline)
    results = [stream.push(camera(ROOM, k), k / RATE) for k in range(25 * RATE)]
    assert 3 <= graph.calls <= most and not any(result.restarted for result in results)
    assert sum(result.keyframe for result in results) == 50


def test_a_plain_object_in_a_noisy_room_does_not_keep_it_awake(pipeline):
    stream, _ = stream_of(pipeline)
    room = ROOM.copy()
    room[40:300, 100:400] = (230, 25, 25)
    for k in range(90):
        result = stream.push(noisy(room, k) // 2 + room // 2, k / 30)
    assert len(result.entities) == 1 and len(stream.stopwatch.laps["tracker"]) <= 15 + 15


def test_with_the_saving_off_every_detection_is_run():
    stream, graph = stream_of(Pipeline(device="cpu", threads=1, incremental=False))
    for k in range(3 * RATE):
        stream.push(ROOM, k / RATE)
    assert graph.calls == 6


@pytest.mark.parametrize("speed", [1, 4, 60])
@pytest.mark.parametrize("camera", [flickering, with_clock])
def test_someone_who_walks_in_however_slowly_is_reported_within_a_second(pipeline, camera, speed):
    stream, _ = stream_of(pipeline)
    visible = 3 + 12 / speed  # when the detector could first find them
    for k in range(int((visible + 1) * RATE) + 1):
        left = -60 + int(speed * (k / RATE - 3))
        result = stream.push(camera(with_person(ROOM, left), k), k / RATE)
    assert people(result) == [1]


def test_a_small_person_beside_the_clock_is_no_caption(pipeline):
    stream, _ = stream_of(pipeline)
    for k in range(5 * RATE):
        room = with_person(ROOM, 110, 10, 14, 26) if k >= 4 * RATE else ROOM
        result = stream.push(with_clock(room, k), k / RATE)
    assert people(result) == [1]


def test_someone_who_keeps_still_stays_and_one_who_leaves_goes(pipeline):
    stream, graph = stream_of(pipeline)
    for k in range(25 * RATE):
        assert people(stream.push(noisy(with_person(ROOM, 200), k), k / RATE)) == [1]
    assert graph.calls == 3
    for k in range(25 * RATE, 28 * RATE):
        result = stream.push(noisy(ROOM, k), k / RATE)
    assert not people(result)


def test_an_object_that_moves_in_an_empty_room_is_followed_on_every_frame(pipeline):
    stream, _ = stream_of(pipeline)
    lefts = []
    for k in range(45):
        image = ROOM.copy()
        image[200:230, 100 + 4 * k : 130 + 4 * k] = (255, 0, 0)
        lefts.append(stream.push(image, k / 30).entities[0].box[0])
    assert lefts[15:] == pytest.approx(100 + 4 * np.arange(15, 45), abs=5)


def test_a_fast_pan_over_an_empty_room_is_no_restart(pipeline):
    stream, _ = stream_of(pipeline)
    wide = scenery(0, 3000)
    places = [0] * 8 + list(range(0, 2300, 100))
    frames = (wide[:, left : left + 640] for left in places)
    assert not any(stream.push(frame, k / 30).restarted for k, frame in enumerate(frames))


def test_frames_that_nobody_looks_at_are_not_converted(pipeline, tmp_path, monkeypatch):
    frames = [ROOM] * 90 + [with_person(ROOM, 10 * k) for k in range(30)]
    clip, converted = write_video(tmp_path / "room.mp4", frames, 30), []
    pushing, _ = stream_of(pipeline)
    pushed = [pushing.push(frame.image, frame.time) for frame in read_frames(clip)]
    convert = Upright.__call__
    monkeypatch.setattr(
        Upright,
        "__call__",
        lambda self, frame: converted.append(frame.time) or convert(self, frame),
    )
    monkeypatch.setattr(pipeline, "stream", lambda *_, **__: stream_of(pipeline)[0])
    assert list(pipeline.run(clip)) == [result for result in pushed if result.keyframe]
    # At first, those that are read ahead may be converted in case they are wanted.
    assert sum(1 <= time < 3 for time in converted) == 12 and people(pushed[-1]) == [1]
    assert [result for _, result in pipeline.frames(clip)] == pushed


def test_a_small_ball_by_a_distant_person_is_found_in_a_large_picture(pipeline):
    image = with_person(cv2.resize(ROOM, (3840, 2160)), 2000, 900, 150, 420)
    image[1270:1310, 2200:2240] = image[100:140, 100:140] = (255, 0, 0)
    stream, graph = stream_of(pipeline)
    person, ball = stream.push(image, 0).entities
    assert (person.label, ball.label, graph.calls) == ("person", "sports_ball", 2)
    assert ball.box == pytest.approx((2200, 1270, 2240, 1310), abs=4)
    stream.push(with_person(cv2.resize(ROOM, (1000, 562)), 200, 100, 40, 120), 1)
    assert graph.calls == 3  # a small picture has no more to show


def test_the_detectors_size_can_be_set():
    stream = Pipeline(device="cpu", threads=1, detector_size=(96, 160)).stream()
    assert next(stream.work(ROOM, 0)).offered["image"].shape == (1, 90, 160, 3)


@pytest.mark.parametrize("size", [640, (640,), (8, 8), (640.5, 480), "640x480", (9000, 480)])
def test_a_wrong_size_is_named(size):
    with pytest.raises(UsageError, match="a width and a height from 32 to 2048"):
        Pipeline(device="cpu", detector_size=size)
