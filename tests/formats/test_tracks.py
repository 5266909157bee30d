import json

import cv2
import numpy as np
import pytest

from hoiedge import Entity, Gaze, InputError, Pipeline, Result
from hoiedge.core.pixels import Frame
from hoiedge.formats import tracks
from hoiedge.formats.tracks import read_tracks
from hoiedge.sources.source import Source, as_sources
from tests.support import write_lines

IMAGE = np.zeros((100, 200, 3), np.uint8)


def at(path, index=0, time=0.0, source="a.mp4"):
    return read_tracks(path, source).at(Frame(index, time, IMAGE))


def line(time, left, **fields):
    entity = {"id": 1, "label": "Cell Phone", "box": [left, 0, left + 10, 10]}
    return {"time": time, "entities": [entity], **fields}


def test_json_lines_are_interpolated_and_expire(tmp_path):
    path = write_lines(tmp_path / "t.jsonl", [line(2, 100), line(1, 0)])
    assert at(path, time=1.25) == (Entity(1, "cell_phone", (25, 0, 35, 10)),)
    assert at(path, time=0.999)[0].box[0] == 0 and at(path, time=2.5)[0].box[0] == 100
    assert at(path, time=0.5) == at(path, time=9) == ()


def test_each_source_takes_its_own_lines(tmp_path):
    lines = [line(0, 1, source="old/a.mp4"), line(0, 2, source="old/b.mp4")]
    path = write_lines(tmp_path / "t.jsonl", lines)
    assert at(path, source="new/b.mp4")[0].box[0] == 2
    with pytest.raises(InputError, match="several sources"):
        at(path, source="c.mp4")


def test_the_lines_of_one_video_are_not_put_on_a_second(tmp_path):
    path = write_lines(tmp_path / "t.jsonl", [line(0, 1, source="a.mp4")])
    assert as_sources("renamed.mp4", path)[0].tracks.at(Frame(0, 0, IMAGE))
    with pytest.raises(InputError, match=r"none is plainly b\.mp4"):
        as_sources(["a.mp4", "b.mp4"], path)
    with pytest.raises(InputError, match="none is plainly yard/a"):
        as_sources(["a.mp4", "yard/a.mp4"], path)


def test_a_named_source_takes_the_lines_that_it_wrote(tmp_path):
    path = write_lines(tmp_path / "t.jsonl", [line(0, 1, source="door"), line(0, 2, source="yard")])
    sources = as_sources([Source("a.mp4", "yard"), Source("b.mp4", "door")], path)
    assert [one.tracks.at(Frame(0, 0, IMAGE))[0].box[0] for one in sources] == [2, 1]


def test_a_shared_file_is_read_once(tmp_path, monkeypatch):
    names = [f"{k}.mp4" for k in range(6)]
    path = write_lines(tmp_path / "t.jsonl", [line(0, k, source=n) for k, n in enumerate(names)])
    reads = []
    monkeypatch.setattr(tracks, "read_text", lambda p: reads.append(p) or p.read_text())
    sources = as_sources([*names[:3], *(Source(name, tracks=path) for name in names[3:])], path)
    assert [one.tracks.at(Frame(0, 0, IMAGE))[0].box[0] for one in sources] == list(range(6))
    assert reads == [path]


def test_a_run_whose_tracks_start_after_the_video_fails(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), IMAGE)
    path = write_lines(tmp_path / "t.jsonl", [line(60, 0)])
    with pytest.raises(InputError, match="from 60 s to 60 s, and the video ends at 0"):
        list(Pipeline(threads=1).run(tmp_path / "a.png", path))


def test_a_given_gaze_is_kept(tmp_path):
    gaze = {"point": [150, 20], "origin": [9, 9], "direction": [1, 0, 0], "in_frame": 0.5}
    people = [
        {"id": k, "label": "People", "box": [0, 0, 60, 90], "gaze": given}
        for k, given in enumerate([gaze, [30, 40], None])
    ]
    path = write_lines(tmp_path / "t.jsonl", [{"time": 0, "entities": people}])
    assert [e.gaze for e in at(path)] == [
        Gaze((150, 20), (1, 0, 0), in_frame=0.5, origin=(9, 9)),
        Gaze((30, 40)),
        None,
    ]
    cv2.imwrite(str(tmp_path / "a.png"), IMAGE)
    (result,) = Pipeline(threads=1).run(tmp_path / "a.png", path)
    assert [(e.label, e.gaze.point) for e in result.entities[:2]] == [
        ("person", (150, 20)),
        ("person", (30, 40)),
    ]


def test_a_models_own_gaze_is_worked_out_again(tmp_path):
    gazes = Gaze((150, 20), in_frame=0.5), Gaze((10.5 * 200 / 64, 100 / 128)), Gaze((30, 40))
    people = [Entity(k, "person", (0, 0, 60, 90), gaze=gaze) for k, gaze in enumerate(gazes)]
    path = write_lines(tmp_path / "t.jsonl", [Result("a.mp4", 0, 0, (200, 100), people).to_dict()])
    assert [entity.gaze for entity in at(path)] == [None, None, gazes[2]]


def test_fractions_are_scaled_field_by_field(tmp_path):
    person = {"id": 1, "label": "person", "box": [-0.25, 0.5, 0.5, 1.25], "head": [10, 50, 30, 70]}
    person |= {"hands": [None, [0.25, 0.75]], "gaze": [0.75, 0.25]}
    path = write_lines(tmp_path / "t.jsonl", [{"time": 0, "entities": [person]}])
    box, head = (-50, 50, 100, 125), (10, 50, 30, 70)
    assert at(path) == (Entity(1, "person", box, 1, head, Gaze((150, 25)), (None, (50, 75))),)


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([6, 7], "runs from 6 s to 7 s"),
        ([-9, -8], "-8 s"),
        (range(0, 5000, 40), "milliseconds"),
        (range(1, 126, 5), "frame numbers"),
    ],
)
def test_times_that_miss_a_video_of_five_seconds(tmp_path, times, message):
    path = write_lines(tmp_path / "t.jsonl", [line(time, 0) for time in times])
    with pytest.raises(InputError, match=message):
        read_tracks(path, "a.mp4").check_end(Frame(125, 5, IMAGE))


def test_tracks_of_a_longer_video_serve_its_beginning(tmp_path, caplog):
    path = write_lines(tmp_path / "t.jsonl", [line(k, 0) for k in range(900)])
    read_tracks(path, "a.mp4").check_end(Frame(125, 5, IMAGE))
    assert "to 899 s" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ('{"time": 0, "entities": []}\n{"time": 1}', "line 2: .*entities"),
        ('{"time": 0, "entities": [], "size": [400, 200]}', "frames of size"),
        ('{"time": 1700000000.5, "entities": []}', "line 1: .*Unix time"),
        (json.dumps(line(0, 300)), "outside the picture of 200x100"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    (tmp_path / "t.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        at(tmp_path / "t.txt")
