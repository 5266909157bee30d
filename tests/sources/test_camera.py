"""Live sources against real servers. Waits are generous: the time limits are in benchmarks/."""

import time
from itertools import pairwise
from threading import Event

import av
import numpy as np
import pytest

from hoiedge import InputError
from hoiedge.sources import connection
from hoiedge.sources.decoder import ArrivalClock, Decoder
from hoiedge.sources.display import Upright
from tests.sources.servers import (
    PASSWORD,
    RIDING,
    Riding,
    RtspCamera,
    Watcher,
    encoded,
    free_port,
    motion_jpeg,
    number_of,
    pictures,
    until,
    web_server,
)
from tests.support import write_video


def test_results_resume_after_each_fault_and_nothing_bridges_it(pipeline, tmp_path):
    with (
        RtspCamera(tmp_path, encoded(pictures(15), keyframe_period=0.2)) as camera,
        Watcher(pipeline, camera.url, Riding()) as watcher,
    ):

        def resize():
            camera.video = encoded(pictures(15, (400, 240)), keyframe_period=0.2)

        faults = (camera.kill, camera.start), (camera.freeze, camera.thaw), (resize, lambda: None)
        for cause, mend in faults:
            until(lambda: len(watcher.started) > len(watcher.ended))
            statuses = len(watcher.statuses)
            cause()
            until(lambda n=statuses: any(s.state == "lost" for _, s in watcher.statuses[n:]))
            if cause is not resize:  # events end with the outage, not only when it is over
                assert len(watcher.ended) == len(watcher.started)
            mend()
            watcher.next()
    restarts = [result.time for result in watcher.results if result.restarted]
    assert len(restarts) >= 3 and watcher.results[-1].size == (400, 240)
    assert not any(e.start < time <= e.end for e in watcher.ended for time in restarts)
    assert watcher.results[0].time < 0.5
    assert all(a.time < b.time for a, b in pairwise(watcher.results))
    assert "no picture for 2 s" in {status.reason for _, status in watcher.statuses}
    assert np.ptp([result.captured - result.time for result in watcher.results]) < 0.5


def test_a_slow_reader_gets_the_newest_frame_and_is_told(pipeline, tmp_path, caplog):
    ages = []

    def dawdle(image, result):
        ages.append(time.time() - camera.sent[number_of(image)])
        time.sleep(1.2)

    with (
        RtspCamera(tmp_path, encoded(pictures(300), keyframe_period=0.2)) as camera,
        Watcher(pipeline, camera.url, Riding(), dawdle) as watcher,
    ):
        until(lambda: len(watcher.results) >= 6)
    load = watcher.results[-1].load
    assert min(ages[2:]) < 1.2  # a queue would make it 2.3 s by the third
    assert load.overloaded and load.keyframe_rate < 1 and load.dropped > 30
    assert watcher.results[-1].to_dict()["load"]["overloaded"] is True
    assert caplog.text.count("cannot keep up") == 1


def test_a_slow_decoder_skips_to_a_keyframe_rather_than_lag():
    packets, seen, release = encoded(pictures(40), 10)[1], [], Event()

    def deliver(frame, number, taken):
        seen.append(number_of(frame.to_ndarray(format="bgr24")))
        release.wait()

    def put(numbers):
        for number in numbers:
            packet = av.Packet(packets[number][0])
            packet.is_keyframe = packets[number][1]
            decoder.put(packet, number)

    decoder = Decoder(av.CodecContext.create("h264", "r"), False, deliver)
    put(range(8))
    until(lambda: seen)
    time.sleep(0.7)
    put(range(8, 24))
    release.set()
    until(lambda: seen[-1] == 23)
    decoder.close()
    assert seen == [0, 20, 21, 22, 23]


@pytest.mark.parametrize("drift", [0.9999, 1, 1.0001])
def test_times_keep_the_cameras_spacing_and_this_machines_clock(drift):
    true = np.arange(20_000) / 10
    arrivals = np.maximum.accumulate(true + np.random.default_rng(0).uniform(0, 0.15, len(true)))
    stamps = true * drift % 777 + 5  # they start over now and then
    clock = ArrivalClock()
    times = np.array([clock.tick(*pair) for pair in zip(stamps, arrivals, strict=True)])
    assert np.abs(times - true).max() < 0.16 and (np.diff(times) > 0).all()
    assert np.diff(times).std() < 0.4 * np.diff(arrivals).std()


def test_motion_jpeg_may_change_size_and_a_dead_camera_stops_no_other(pipeline):
    size, dead = [(320, 180)], f"rtsp://127.0.0.1:{free_port()}/stream"
    with (
        web_server(lambda request: motion_jpeg(request, lambda: size[0])) as url,
        Watcher(pipeline, [dead, f"{url}/video"], Riding(), wait=0) as watcher,
    ):
        watcher.next()
        size[0] = (200, 160)
        assert watcher.next(lambda result: result.size == (200, 160)).restarted
        assert not watcher.turns.failures
    assert [s.reason for name, s in watcher.statuses if name == dead] == ["Connection refused", ""]


def test_a_recording_on_a_web_server_drops_nothing_and_ends(pipeline, tmp_path):
    clip = write_video(tmp_path / "a.mp4", pictures(40), options={"movflags": "faststart"})

    def answer(request):
        content = clip.read_bytes()
        request.send_response(200)
        request.send_header("Content-Length", str(len(content)))
        request.end_headers()
        request.wfile.write(content)

    def lines(source):
        for _, result in pipeline.frames(source, Riding()):
            time.sleep(0.005)
            yield result.to_dict() | {"source": ""}

    with web_server(answer) as url:
        assert list(lines(f"{url}/a.mp4")) == list(lines(clip))


def test_a_camera_that_never_answers_is_given_up_after_backing_off(pipeline):
    asked = []

    def answer(request):
        asked.append(time.monotonic())
        request.send_error(404)

    with web_server(answer) as url, pytest.raises(InputError, match=r"cannot open .*404"):
        list(pipeline.run(url, wait=1.5))
    assert 1 <= len(asked) <= 4


def test_a_device_is_opened_as_v4l2_and_may_have_no_frame_ready(pipeline, monkeypatch):
    """A generated source stands in for the device."""
    real, calls = connection.open_container, []

    class Device:
        def __init__(self, url, options, format, **rest):
            calls.append((url, format, options["video_size"]))
            source = "testsrc=size=320x180:rate=20,realtime"
            self._container = real(source, format="lavfi", options=options, **rest)
            assert self._container.flags & av.container.Flags.non_block.value

        def __getattr__(self, name):
            return getattr(self._container, name)

        def __enter__(self):
            return self

        def __exit__(self, *_):
            self._container.close()

        def demux(self):
            packet = next(self._container.demux())
            packet.is_keyframe = True
            yield packet
            raise BlockingIOError

    monkeypatch.setattr(connection, "open_container", Device)
    with Watcher(pipeline, "/dev/video7?video_size=320x180", Riding()) as watcher:
        result = watcher.next(lambda result: result.frame > 3)
    assert calls[0] == ("/dev/video7", "v4l2", "320x180") and result.source == "/dev/video7"
    assert len(result.entities) == len(RIDING)


@pytest.mark.parametrize("error", [av.error.InvalidDataError(1, "bad"), ValueError(PASSWORD)])
def test_pictures_that_cannot_be_converted_stop_no_other_source(pipeline, monkeypatch, error):
    def convert(self, frame, real=Upright.__call__):
        if frame.width == 200:
            raise error
        return real(self, frame)

    monkeypatch.setattr(Upright, "__call__", convert)
    with (
        web_server(lambda request: motion_jpeg(request, lambda: (200, 160))) as bad,
        web_server(motion_jpeg) as good,
        Watcher(pipeline, [bad, good], Riding()) as watcher,
    ):
        lost = until(lambda: [status for _, status in watcher.statuses if status.state == "lost"])
        watcher.next()
    assert "cannot be decoded" in lost[0].reason and PASSWORD not in lost[0].reason
