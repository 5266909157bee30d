"""Sources whose pictures, or whose codec keyframes, come seconds apart."""

import time
from contextlib import closing
from fractions import Fraction

import av
import pytest

from hoiedge import Source
from hoiedge.sources import camera as camera_module
from hoiedge.sources import decoder as decoder_module
from hoiedge.sources import pace as pace_module
from hoiedge.sources.decoder import Decoder
from hoiedge.sources.pace import Pace
from tests.sources.servers import (
    RIDING,
    Riding,
    RtspCamera,
    Watcher,
    encoded,
    motion_jpeg,
    pictures,
    until,
    web_server,
)
from tests.support import write_video


def test_a_picture_every_four_and_a_half_seconds_gives_events(pipeline, tmp_path):
    rate = Fraction(2, 9)
    with (
        RtspCamera(tmp_path, encoded(pictures(9), rate, 1 / rate)) as camera,
        web_server(lambda request: motion_jpeg(request, rate=float(rate))) as url,
        Watcher(pipeline, [Source(camera.url, "rtsp"), Source(url, "http")], Riding()) as watcher,
    ):
        until(lambda: len({event.source for event in watcher.started}) == 2, 60)
    assert not any(result.restarted for result in watcher.results)
    assert "lost" not in {status.state for _, status in watcher.statuses}
    assert all(event.end > event.start for event in watcher.ended)


def test_a_rare_keyframe_is_waited_for_and_named(pipeline, monkeypatch):
    monkeypatch.setattr(camera_module, "_NOTICE", 0.3)
    monkeypatch.setattr(camera_module, "_UNDECODABLE", 1)
    codec, packets = encoded(pictures(300), 10, 5)

    def from_after_a_keyframe(request):
        request.send_response(200)
        request.end_headers()
        with av.open(request.wfile, "w", "mpegts", {"flush_packets": "1"}) as container:
            stream = container.add_stream("libx264", 10, width=320, height=180)
            for number, (content, _) in enumerate(packets[1:]):
                packet = av.Packet(content)
                packet.stream, packet.time_base = stream, codec.time_base
                packet.pts = packet.dts = number
                container.mux(packet)
                time.sleep(0.1)

    with web_server(from_after_a_keyframe) as url, Watcher(pipeline, url, Riding(), wait=0) as seen:
        seen.next()
    statuses = [status for _, status in seen.statuses]
    assert [status.state for status in statuses[-3:]] == ["connecting", "running", "ended"]
    assert "codec keyframe" in statuses[-3].reason
    assert "lost" not in {status.state for status in statuses}


def test_a_decoder_that_is_briefly_behind_does_not_skip_to_a_rare_keyframe(monkeypatch):
    now, seen = [0.0], []
    monkeypatch.setattr(decoder_module, "monotonic", lambda: now[0])

    def deliver(frame, number, taken):
        until(lambda: now[0] == 62)
        seen.append(number)

    with closing(Decoder(av.CodecContext.create("h264", "r"), False, deliver)) as decoder:
        now[0] = 60
        for number, (content, is_keyframe) in enumerate(encoded(pictures(5), 10, 60)[1]):
            packet = av.Packet(content)
            packet.is_keyframe = is_keyframe
            decoder.put(packet, number)
        now[0] = 62
        until(lambda: len(seen) == 5)


@pytest.mark.parametrize(
    ("arrivals", "stamps", "limit"),
    [(0.04, 0.04, 2), (4, None, 10), (0, 4, 10), (0.04, 9000, 2), (20, 20, 30)],
)
def test_the_silence_allowed_follows_the_cameras_pace(monkeypatch, arrivals, stamps, limit):
    monkeypatch.setattr(pace_module, "monotonic", lambda: 0)
    pace = Pace(2)
    assert float(pace) == 30
    for number in range(9):
        pace.heard = -arrivals
        pace.note(stamps and number * stamps)
    assert float(pace) == limit


def test_a_video_with_a_frame_every_five_seconds_has_unbroken_events(pipeline, tmp_path):
    clip, ended = write_video(tmp_path / "a.mkv", pictures(5), Fraction(1, 5), "ffv1"), []
    results = list(pipeline.run(clip, Riding(), on_end=ended.append))
    assert not any(result.restarted for result in results)
    assert (0, 20) in {(event.start, event.end) for event in ended}


@pytest.mark.parametrize(
    ("times", "restarts"),
    [
        ([0, 5, 10, 15, 20, 40], [5, 40]),
        ([0, 0.5, 10, 10.5, 11, 11.5, 21], [10, 21]),
        ([0, 60, 120], [60, 120]),
    ],
)
def test_a_pause_restarts_a_stream_unless_it_is_the_usual_period(pipeline, times, restarts):
    stream = pipeline.stream()
    assert [t for t in times if stream.push(pictures(1)[0], t, RIDING).restarted] == restarts
