"""Frames from any GStreamer pipeline, such as a Jetson's camera or hardware decoder.

    python examples/gstreamer_appsink.py "nvarguscamerasrc ! nvvidconv"
    python examples/gstreamer_appsink.py "v4l2src ! videoconvert"

Needs PyGObject and GStreamer's base plugins. The pipeline is taken to be live: frames that there
is no time for are dropped.
"""

import sys

import gi
import numpy as np

import hoiedge

gi.require_versions({"Gst": "1.0", "GstApp": "1.0", "GstVideo": "1.0"})
from gi.repository import GLib, Gst, GstApp, GstVideo  # noqa: E402, F401  (GstApp adds methods)

SINK = "capsfilter caps=video/x-raw,format=NV12 ! appsink name=sink max-buffers=1 drop=true"


def nv12(sample):
    """[height * 3 / 2, width]. Decoders pad rows, and leave a gap between the two planes."""
    buffer, caps = sample.get_buffer(), sample.get_caps()
    layout = GstVideo.buffer_get_video_meta(buffer) or GstVideo.VideoInfo.new_from_caps(caps)
    width, height = layout.width // 2 * 2, layout.height // 2 * 2
    content = buffer.extract_dup(0, buffer.get_size())
    planes = [
        np.ndarray((rows, width), np.uint8, content, layout.offset[k], (layout.stride[k], 1))
        for k, rows in enumerate((height, height // 2))
    ]
    return np.concatenate(planes)


def feed(player, background):
    sink, bus = player.get_by_name("sink"), player.get_bus()
    player.set_state(Gst.State.PLAYING)
    while not (end := bus.pop_filtered(Gst.MessageType.ERROR | Gst.MessageType.EOS)):
        if sample := sink.try_pull_sample(Gst.SECOND // 5):
            background.submit(nv12(sample), pixel_format="nv12")  # returns at once
    if end.type == Gst.MessageType.ERROR:
        sys.exit(f"GStreamer: {end.parse_error()[0].message}")


def main(source):
    Gst.init(None)
    try:
        player = Gst.parse_launch(f"{source} ! {SINK}")
    except GLib.Error as error:
        sys.exit(f"GStreamer: {error.message}")
    stream = hoiedge.Pipeline().stream(
        "camera",
        on_start=lambda event: print("start", event, flush=True),
        on_end=lambda event: print("end", event, flush=True),
    )
    try:
        with hoiedge.Background(stream) as background:
            feed(player, background)
    except KeyboardInterrupt:
        pass
    finally:
        player.set_state(Gst.State.NULL)
    if last := background.latest:
        print(f"{last.frame + 1} frames of {last.size}, {last.load.dropped} dropped")


if __name__ == "__main__":
    main(" ".join(sys.argv[1:]) or "autovideosrc ! videoconvert")
