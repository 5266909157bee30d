import json
import runpy
import subprocess
import sys

import numpy as np
import pytest

from hoiedge.core.pixels import to_bgr
from tests.sources.servers import RIDING, Riding, free_port, listens, pictures, program, until
from tests.support import ROOT, write_lines, write_video


def example(name, *arguments):
    command = [sys.executable, ROOT / "examples" / name, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)


@pytest.fixture
def gstreamer():
    pytest.importorskip("gi", reason="needs PyGObject; run scripts/test-tools.sh")
    return runpy.run_path(str(ROOT / "examples" / "gstreamer_appsink.py"))


def test_gstreamer_feeds_the_pipeline(gstreamer):
    source = "videotestsrc is-live=true num-buffers=12 ! video/x-raw,width=322,height=180"
    run = example("gstreamer_appsink.py", source)
    assert run.returncode == 0 and "frames of (322, 180)" in run.stdout, run.stderr


def test_gstreamers_padded_planes_become_the_same_picture(gstreamer):
    gst = gstreamer["Gst"]
    gst.init(None)

    def sample(pixel_format, width):
        caps = f"video/x-raw,format={pixel_format},width={width},height=181,colorimetry="
        caps += "bt601" if pixel_format == "NV12" else "sRGB"
        player = gst.parse_launch(f"videotestsrc pattern=smpte75 ! {caps} ! appsink name=sink")
        player.set_state(gst.State.PLAYING)
        taken = player.get_by_name("sink").try_pull_sample(30 * gst.SECOND)
        player.set_state(gst.State.NULL)
        return taken

    ours = to_bgr(gstreamer["nv12"](sample("NV12", 322)), "nv12")
    theirs = np.frombuffer(sample("BGRx", 322).get_buffer().extract_dup(0, 181 * 322 * 4), np.uint8)
    assert np.abs(ours - theirs.reshape(181, 322, 4)[:180, :, :3].astype(int)).mean() < 3


def test_events_reach_a_subscriber_through_mosquitto(tmp_path, pipeline):
    mqtt = pytest.importorskip("paho.mqtt.client")
    port, settings, received, expected = free_port(), tmp_path / "mosquitto.conf", [], []
    settings.write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\nlog_dest none\n")
    clip = write_video(tmp_path / "a.mp4", pictures(20))
    line = {"time": 0, "entities": [entity.to_dict() for entity in RIDING]}
    tracks = write_lines(tmp_path / "t.jsonl", [line, line | {"time": 1}])
    callbacks = {
        f"on_{moment}": lambda e, m=moment: expected.append((f"hoiedge/{m}", e.to_dict()))
        for moment in ("start", "end")
    }
    list(pipeline.run(clip, Riding(), **callbacks))

    client, subscribed = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2), []
    client.on_message = lambda _, __, m: received.append((m.topic, json.loads(m.payload)))
    client.on_subscribe = lambda *_: subscribed.append(True)
    with subprocess.Popen([program("mosquitto"), "-c", settings]) as broker:
        try:
            until(lambda: listens(port))
            client.connect("127.0.0.1", port)
            client.subscribe("hoiedge/#", qos=1)
            client.loop_start()
            until(lambda: subscribed)
            options = "--tracks", tracks, "--broker", "127.0.0.1", "--port", port
            run = example("mqtt_events.py", clip, *options)
            assert run.returncode == 0, run.stderr
            until(lambda: len(received) >= len(expected))
        finally:
            client.disconnect()
            broker.kill()

    def gist(messages):
        return [(topic, e["predicate"], e["start"], e["end"]) for topic, e in messages]

    assert gist(received) == gist(expected) and ("hoiedge/end", "ride", 0, 1.5) in gist(received)
