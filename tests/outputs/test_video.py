from contextlib import closing
from itertools import combinations

import av
import cv2
import numpy as np
import pytest

from hoiedge import Entity, Gaze, Interaction, Result
from hoiedge.outputs.drawing import draw
from hoiedge.outputs.video import VideoWriter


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


@pytest.mark.parametrize(("in_frame", "arrow"), [(None, True), (0.9, True), (0.2, False)])
def test_a_gaze_out_of_the_picture_gets_no_arrow(in_frame, arrow):
    gaze = Gaze((300, 40), in_frame=in_frame)
    person = Entity(1, "person", (10, 20, 90, 170), head=(30, 20, 70, 60), gaze=gaze)
    drawn = draw(np.zeros((180, 320, 3), np.uint8), Result("a", 0, 0, (320, 180), (person,)))
    assert drawn[:, 200:].any() == arrow and drawn[28:52, 38:62].any()


@pytest.mark.parametrize("run", [None, "live"])
def test_a_video_plays_although_it_was_never_closed(tmp_path, run):
    with closing(VideoWriter(tmp_path / "a.mp4", 1, run)) as writer:
        for number in range(50):
            writer.write(np.full((64, 64, 3), number, np.uint8), number / 10)
        (tmp_path / "cut.mp4").write_bytes((tmp_path / "a.mp4").read_bytes())
    with av.open(tmp_path / "cut.mp4") as container:
        assert sum(1 for _ in container.decode(video=0)) >= 30


def test_a_picture_too_wide_for_the_codec_is_scaled_down(tmp_path):
    with closing(VideoWriter(tmp_path / "a.mp4", 1)) as writer:
        writer.write(np.zeros((100, 17000, 3), np.uint8), 0)
    with av.open(tmp_path / "a.mp4") as container:
        assert [(f.width, f.height) for f in container.decode(video=0)] == [(16384, 96)]


@pytest.mark.parametrize("run", [None, "live"])
def test_a_gap_of_a_day_is_cut_to_an_hour(tmp_path, run):
    with closing(VideoWriter(tmp_path / "a.mp4", 1, run)) as writer:
        for time in (0, 1, 86400, 86401):
            writer.write(np.zeros((64, 64, 3), np.uint8), time)
    with av.open(tmp_path / "a.mp4") as container:
        assert [frame.time for frame in container.decode(video=0)] == [0, 1, 3601, 3602]
