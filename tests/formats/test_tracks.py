import cv2
import numpy as np
import pytest

from hoiedge import Entity, InputError, Pipeline
from hoiedge.core.pixels import Frame
from hoiedge.formats import tracks
from hoiedge.formats.tracks import read_tracks
from hoiedge.sources.source import Source, as_sources
from tests.support import write_lines

IMAGE = np.zeros((100, 200, 3), np.uint8)
PERSON = Entity(7, "person", (10.5, 20, 40.5, 60))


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
    with pytest.raises(InputError, match="starts at 60 s, and the video ends at 0"):
        list(Pipeline(threads=1).run(tmp_path / "a.png", path))


@pytest.mark.parametrize(
    "text",
    [
        "2,7,10.5,20,30,40,-1,-1,-1,-1\n",
        "2,7,10.5,20,30,40,1,1,0.8\n2,8,1,1,5,5,0,1,1\n2,9,1,1,5,5,1,12,1",
        "\ufeffMy tracks\r\nframe;id;x;y;w;h\r\n;;;;;\r\n2;7;10,5;20;30;40\r\n",
        "2\t7\t10.5\t20\t30\t40\t1\tPerson\n\n",
        "2.0  7 10.5 20 30 40\n",
    ],
)
def test_mot_text_reads_the_same_however_it_is_saved(tmp_path, text):
    (tmp_path / "t.txt").write_text(text, encoding="utf-8", newline="")
    assert at(tmp_path / "t.txt", index=1) == (PERSON,) and at(tmp_path / "t.txt", index=0) == ()


def test_mot_classes_follow_the_labels_beside_the_file(tmp_path):
    (tmp_path / "labels.txt").write_text("Wine glass\nperson\n")
    (tmp_path / "gt.txt").write_text("1,1,0,0,5,5,1,1,1\n1,2,0,0,5,5,1,2,1\n")
    assert [entity.label for entity in at(tmp_path / "gt.txt")] == ["wine_glass", "person"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("hello", "neither"),
        ("1,1,0,0,5,5\n2,1,0,0,x,5", "line 2: column 5"),
        ("1,1,0,0,-5,5", "line 1: .*box"),
        ("0,1,0,0,5,5", "from 1"),
        ("1,-1,0,0,5,5", "track ID"),
        ("1,1,0,0,5,5\n1,1,2,0,5,5", "line 2: frame 1 already"),
        ('{"time": 0, "entities": []}\n{"time": 1}', "line 2: .*entities"),
        ('{"time": 0, "entities": [], "size": [400, 200]}', "frames of size"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    (tmp_path / "t.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        at(tmp_path / "t.txt")
