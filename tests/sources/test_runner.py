"""Several sources at once."""

import threading
import time
from dataclasses import replace
from itertools import count, pairwise

import cv2
import numpy as np
import pytest

from hoiedge import Event, InputError, Pipeline, Source
from hoiedge.bundles.manifest import DetectorSpec, Resize
from hoiedge.detection.detector import Detections
from hoiedge.errors import DeviceError
from hoiedge.sources.recorded import read_frames
from tests.sources.servers import Riding, Watcher, motion_jpeg, pictures, until, web_server
from tests.support import texture, write_video


class BrightSpots:
    """A detector that takes `seconds`, and finds a rider whose place depends on the picture."""

    backbone = None

    def __init__(self, spec, seconds=0):
        self.spec = DetectorSpec("", (), Resize("stretch", (320, 180)), spec.low, spec.high)
        self._seconds, self._turn = seconds, threading.Lock()

    def finish(self, offered, covered, size, weak):
        yield from ()
        with self._turn:
            time.sleep(self._seconds)
        boxes = np.array([entity.box for entity in Riding().at(None)], np.float32)
        return Detections(
            boxes + offered["image"][0, 50, 50, 0] / 32, np.ones(2), ("person", "bicycle")
        )


@pytest.fixture(params=["cpu", "cuda"], ids=["in turns", "overlapped"])
def detecting(request, pipeline):
    """Only the runner is told that the device is a GPU."""

    def make(seconds=0):
        other = Pipeline.__new__(Pipeline)
        detector = BrightSpots(pipeline.models.detector.spec, seconds)
        vars(other).update(vars(pipeline), models=replace(pipeline.models, detector=detector))
        other.device = request.param
        # A slow detector is to be a load even where the picture stands still.
        other.settings = replace(pipeline.settings, skip_when_static=not seconds)
        return other

    return make


def test_each_of_several_files_gives_what_it_gives_alone(detecting, tmp_path):
    pipeline, rng, before = detecting(), np.random.default_rng(0), threading.active_count()
    scenes = [texture(rng, 180, 320) for _ in range(6)]
    clips = [
        write_video(tmp_path / f"{k}.mp4", [np.roll(scene, k * n, 1) for n in range(6 + k)], 4 + k)
        for k, scene in enumerate(scenes)
    ]
    events = []
    together = [r.to_dict() for _, r in pipeline.frames(clips, on_end=events.append)]
    assert [line["source"] for line in together[:8]] == [str(clip) for clip in clips[:4]] * 2
    assert together == [result.to_dict() for _, result in pipeline.frames(clips)]
    for clip in clips:
        own = []
        alone = [result.to_dict() for _, result in pipeline.frames(clip, on_end=own.append)]
        assert alone == [line for line in together if line["source"] == str(clip)]
        assert own and own == [event for event in events if event.source == str(clip)]
        assert {entity["id"] for entity in alone[0]["entities"]} == {1, 2}
    assert threading.active_count() <= before


@pytest.mark.parametrize("detecting", ["cuda"], indirect=True)
def test_overlap_changes_nothing_that_the_caller_sees(detecting, tmp_path):
    scene = texture(np.random.default_rng(0), 180, 320)
    clip = write_video(tmp_path / "a.mp4", [np.roll(scene, n, 1) for n in range(25)])
    photo = tmp_path / "b.png"
    cv2.imwrite(str(photo), scene)
    pipeline = detecting()

    def story():
        told = []

        def tell(*what):
            told.append((threading.current_thread(), *what))

        sources = [clip, photo, tmp_path / "none.mp4", clip, clip]
        turns = pipeline.turns(sources, on_start=tell, on_end=tell, on_status=tell)
        for _, result in turns:
            tell(result.to_dict())
            if result.frame == 17:
                turns.stop()
        return told

    overlapped = story()
    assert any(isinstance(entry[1], Event) for entry in overlapped)
    pipeline.device = "cpu"
    assert overlapped == story()


@pytest.mark.parametrize("detecting", ["cuda"], indirect=True)
def test_files_go_on_while_anothers_engine_runs(detecting, tmp_path, monkeypatch):
    pipeline, together = detecting(), threading.Barrier(3, timeout=60)
    finish = pipeline.models.detector.finish

    def meet(*arguments):
        together.wait()
        return finish(*arguments)

    monkeypatch.setattr(pipeline.models.detector, "finish", meet)
    clip = write_video(tmp_path / "a.mp4", pictures(3))
    assert len(list(pipeline.frames([clip] * 3))) == 9


@pytest.fixture
def foreseeing(detecting):
    """With every detection due made, and on whole pictures, as on a GPU with a rate given."""
    pipeline = detecting()
    pipeline.settings = replace(pipeline.settings, skip_when_static=False, tiled=False)
    return pipeline


def test_detections_made_ahead_are_those_made_in_turn(foreseeing, tmp_path, monkeypatch):
    rng, detector, threads = np.random.default_rng(0), foreseeing.models.detector, []
    first, second = texture(rng, 180, 320), texture(rng, 180, 320)
    images = [np.roll(first if n < 12 else second, n, 1) for n in range(25)]
    clip, finish = write_video(tmp_path / "a.mp4", images), detector.finish
    monkeypatch.setattr(
        detector, "finish", lambda *a: threads.append(threading.current_thread()) or finish(*a)
    )
    found = [result.to_dict() for _, result in foreseeing.frames(clip)]
    ahead, made = sum("detect" in thread.name for thread in threads), len(threads)
    stream = foreseeing.stream(str(clip))
    assert found == [stream.push(f.image, f.time).to_dict() for f in read_frames(clip)]
    # The cut's falls outside the rate, so it cannot be foreseen.
    assert (ahead, made) == (5 * (foreseeing.device != "cpu"), 6)
    assert list(foreseeing.run(clip, Riding())) and len(threads) == 2 * made


@pytest.mark.parametrize("detecting", ["cuda"], indirect=True)
def test_a_detector_that_fails_ahead_fails_at_its_frame(foreseeing, tmp_path, monkeypatch):
    detector, before, frames = foreseeing.models.detector, threading.active_count(), []
    finish, calls = detector.finish, count()

    def fail_the_third(*arguments):
        if next(calls) == 2:
            raise DeviceError("lost")
        return finish(*arguments)

    monkeypatch.setattr(detector, "finish", fail_the_third)
    with pytest.raises(DeviceError, match="lost"):
        frames.extend(foreseeing.frames(write_video(tmp_path / "a.mp4", pictures(40))))
    assert len(frames) == 10 and threading.active_count() <= before


def test_a_failed_source_is_raised_once_the_others_have_ended(detecting, tmp_path):
    pipeline = detecting()
    clip, results = write_video(tmp_path / "a.mp4", pictures(10)), []
    with pytest.raises(InputError, match=r"none\.mp4 does not exist"):
        results.extend(pipeline.run([tmp_path / "none.mp4", Source(clip, "door")], Riding()))
    assert [(result.source, result.time) for result in results] == [("door", 0), ("door", 0.5)]


def test_leaving_the_loop_ends_the_events(detecting, tmp_path):
    pipeline, started, ended = detecting(), [], []
    clip = write_video(tmp_path / "a.mp4", pictures(40))
    results = pipeline.run(clip, Riding(), on_start=started.append, on_end=ended.append)
    next(result for result in results if result.time == 1)
    results.close()
    assert started and [(e.key, 1) for e in started] == [(e.key, e.end) for e in ended]


def test_overloaded_cameras_take_fair_turns_and_their_boxes_are_still_followed(detecting):
    with (
        web_server(lambda request: motion_jpeg(request, rate=20)) as url,
        Watcher(detecting(0.3), [Source(url, name) for name in "abcd"]) as watcher,
    ):
        until(lambda: sum(result.keyframe for result in watcher.results) >= 22)
    keyframes = [result.source for result in watcher.results if result.keyframe]
    counts = [keyframes[4:].count(name) for name in "abcd"]
    assert max(counts) - min(counts) <= 2
    assert len(watcher.results) > 1.5 * len(keyframes)
    assert any(result.load.overloaded for result in watcher.results)
    for name in "abcd":
        own = [result for result in watcher.results if result.source == name]
        assert all(a.load.dropped <= b.load.dropped for a, b in pairwise(own))
