from contextlib import closing
from itertools import combinations

import av
import cv2
import numpy as np
import pytest

from hoiedge import Entity, Interaction, Result
from hoiedge.video.drawing import draw
from hoiedge.video.writer import VideoWriter


def test_video_keeps_times_and_colours_in_a_form_that_browsers_play(tmp_path):
    times, colour = [0, 0.033, 0.5, 0.52, 2], (30, 160, 220)
    with closing(VideoWriter(tmp_path / "a.mp4")) as writer:
        for time in times:
            writer.write(np.full((121, 161, 3), colour, np.uint8), time)
    with av.open(tmp_path / "a.mp4") as container:
        frames = list(container.decode(video=0))
        assert container.streams.video[0].codec_context.name == "h264"
    assert [frame.time for frame in frames] == pytest.approx(times, abs=1e-4)
    assert (frames[0].format.name, frames[0].width, frames[0].height) == ("yuv420p", 162, 122)
    assert frames[0].to_ndarray(format="bgr24")[50, 50].tolist() == pytest.approx(colour, abs=4)
    content = (tmp_path / "a.mp4").read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")


def test_labels_in_a_crowd_stay_apart_and_inside_the_picture(monkeypatch):
    corners = np.random.default_rng(0).uniform(-20, (640, 340), (60, 2))
    people = [Entity(k, "person", (x, y, x + 30, y + 90)) for k, (x, y) in enumerate(corners)]
    links = [Interaction(people[k], "hug", people[k + 1], 0.8) for k in range(40)]
    labels, rectangle = [], cv2.rectangle

    def record(image, first, last, colour, stroke):
        labels.extend([(*first, *last)] if stroke < 0 else [])
        rectangle(image, first, last, colour, stroke)

    monkeypatch.setattr(cv2, "rectangle", record)
    frame = np.zeros((360, 640, 3), np.uint8)
    drawn = draw(frame, Result("a", 0, 0, (640, 360), tuple(people), tuple(links)))
    assert drawn.any() and not frame.any() and len(labels) > 12
    assert all(a >= 0 and b >= 0 and c < 640 and d < 360 for a, b, c, d in labels)
    for p, q in combinations(labels, 2):
        assert p[2] < q[0] or q[2] < p[0] or p[3] < q[1] or q[3] < p[1]
