import numpy as np
import pytest

from hoiedge import Entity, InputError
from hoiedge.core.pixels import Frame
from hoiedge.formats.tracks import read_tracks
from hoiedge.sources.source import Source, as_sources

IMAGE = np.zeros((100, 200, 3), np.uint8)
COCO = "person\nbicycle\ncar\nmotorcycle\nairplane\nbus\ntrain\n"


def frame(index):
    return Frame(index, index / 10, IMAGE)


@pytest.fixture
def read(tmp_path):
    def tracks(text, labels=None):
        (tmp_path / "t.txt").write_text(text, encoding="utf-8", newline="")
        if labels:
            (tmp_path / "labels.txt").write_text(labels)
        return read_tracks(tmp_path / "t.txt", "a.mp4")

    return tracks


@pytest.mark.parametrize(
    "text",
    [
        "2,7,12.5,25,25,50,-1,-1,-1,-1\n",
        "2,7,12.5,25,25,50,1,4.25,-3.5,0\n",
        "2,7,12.5,25,25,50,1,0,-1,-1\n",
        "2,7,12.5,25,25,50,1,1,0.8\n2,8,1,1,5,5,0,1,1\n2,9,1,1,5,5,0,12,1",
        "\ufeffMy tracks\r\nframe;id;x;y;w;h\r\n;;;;;\r\n2;7;12,5;25;25;50\r\n",
        "2\t7\t12.5\t25\t25\t50\t1\tPerson\n\n",
        "2.0  7 12.5 25 25 50\n",
        "# id frame x y w h\n7 2 12.5 25 25 50\n",
        "frame,id,x1,y1,x2,y2\n2,7,12.5,25,37.5,75\nframe,id,x1,y1,x2,y2\n",
        "Track ID,Frame #,x0 (px),y0 (px),x1 (px),y1 (px)\n7,2,12.5,25,37.5,75",
        ",frame,id,width,height,xmin,ymin,xmax,ymax\n0,2,7,200,100,12.5,25,37.5,75",
        "<frame>,<id>,<bb_left>,<bb_top>,<bb_width>,<bb_height>,conf,x,y,z\n2,7,12.5,25,25,50,1,3,4,0",
        "label,frame_index,id,x_centre,y_centre,w,h\npeople,1,7,25,50,25,50",
        "frame,id,cx,cy,w,h\n2,7,0.125,0.5,0.125,0.5",
        "frame,id,left,top,width,height\n2,7,0.0625,0.25,0.125,0.5",
        "Time (s),id,left,top,right,bottom\n0:00.1,7,12.5,25,37.5,75",
    ],
)
def test_a_box_reads_the_same_however_it_is_written(read, text):
    tracks = read(text)
    assert tracks.at(frame(1)) == (Entity(7, "person", (12.5, 25, 37.5, 75)),)
    assert tracks.at(frame(0)) == ()


@pytest.mark.parametrize("named", [True, False])
def test_the_file_of_supervisions_csv_sink(tmp_path, named):
    sv = pytest.importorskip("supervision")
    (tmp_path / "labels.txt").write_text(COCO)
    boxes = np.array([[10, 20, 40, 60], [50, 20, 90, 70], [1, 1, 9, 9]], np.float32)
    names = {"class_name": np.array(["person", "bus", "car"])} if named else {}

    def written(custom):
        with sv.CSVSink(str(tmp_path / "t.csv")) as sink:
            for k in range(3):
                scores, ids = np.array([0.5, 0.75, 0.25]), np.array([4, 9, -1])
                found = sv.Detections(boxes + k, None, scores, np.array([0, 5, 2]), ids, names)
                sink.append(found, custom and {custom: k})
        return read_tracks(tmp_path / "t.csv", "a.mp4")

    assert written("frame_number").at(frame(2)) == (
        Entity(4, "person", (12, 22, 42, 62), 0.5),
        Entity(9, "bus", (52, 22, 92, 72), 0.75),
    )
    with pytest.raises(InputError, match="custom_data"):
        written(None)


def test_each_track_is_interpolated_at_its_own_pace(read):
    frames = {1: [*range(8), *range(12, 60)], 2: range(2, 23, 5), 3: [0, 4, 8, 50]}
    tracks = read(
        "".join(f"{k + 1},{id},{2 * k},0,9,9\n" for id, own in frames.items() for k in own)
    )
    lefts = [{e.id: e.box[0] for e in tracks.at(frame(k))} for k in range(60)]

    def track(id):
        return {k: left[id] for k, left in enumerate(lefts) if id in left}

    assert track(1) == {k: 2 * k for k in frames[1]}
    assert track(2) == pytest.approx({k: 2 * min(k, 22) for k in range(2, 27)})
    held = dict.fromkeys(range(50, 54), 100)
    assert track(3) == pytest.approx({k: 2 * min(k, 8) for k in range(12)} | held)


def rows(first, second, score=0.9, rest=""):
    return f"1,1,0,0,5,5,{score},{first}{rest}\n1,2,0,0,5,5,{score},{second}{rest}\n"


@pytest.mark.parametrize(
    ("text", "labels", "second"),
    [
        (rows(2, 1, 1, ",1"), "Wine glass\nperson\n", "wine_glass"),
        (rows(1, 2, 1, ",1"), COCO, "bicycle"),
        (rows(0, 1), COCO, "bicycle"),
        (rows(1, 7), COCO, "train"),
        (rows(0, 5, rest=",-1,-1"), COCO, "bus"),
        (rows(1, 47), "1: person\n47: 'coffee cup'\n", "coffee_cup"),
        (rows("person", "glass", rest=",-1,-1"), None, "glass"),
    ],
)
def test_classes_follow_the_labels_beside_the_file(read, text, labels, second):
    assert [entity.label for entity in read(text, labels).at(frame(0))] == ["person", second]


@pytest.mark.parametrize(
    ("text", "labels", "message"),
    [
        (rows(1, 2, 1, ",1"), None, r"without names \(1, 2\)"),
        (rows(0, 41, rest=",-1,-1"), None, "without names"),
        (rows(0, 9), COCO, r"without names \(9\)"),
        (rows(1, 2), COCO, "from 0 or from 1"),
        (rows(1, 2), "1 person\n1 cup", "twice"),
        (rows("-1,-1,0", "-1,-1,41"), None, "column 10 may be a class"),
        ("1,1,0,0,5,5,0\n1,2,0,0,5,5,41", None, "column 7 may be a class"),
        ("frame,id,x,y,w,h,Art\n1,1,0,0,5,5,Mensch\n1,2,0,0,5,5,Tasse", None, "column 7 may"),
        ("Bild,Nr,links,oben,rechts,unten\n1,1,0,0,5,5", None, "line 1: the header names no box"),
        ("frame,x,y,w,h\n1,0,0,5,5", None, "no column is called id"),
        ("frame,id,x,y,w,h\n1,1,0,0,5,5,5", None, "7 cells for 6 columns"),
        ("frame,id,x,y,w,h\n", None, "holds no track"),
        ("frame,id,x,y,w,h\n1,1,0.5,0.5,0.2,0.2", None, "corner or at the centre"),
        ("1,1,0.5,0.5,0.2,0.2", None, "corner or at the centre"),
        ("time,id,x,y,w,h\n1700000000,1,0,0,5,5", None, "line 2: .*Unix time"),
        ("frame,id,x,y,w,h,class\n1,1,0,0,5,5,", None, "line 2: '' is not a class"),
        (rows("(1)", "(1)"), None, "line 1: .* is not a class"),
        ("hello", None, "neither"),
        ("1,1,0,0,5,5\n2,1,0,0,x,5", None, "line 2: column 5"),
        ("1,1,0,0,-5,5", None, "line 1: .*box"),
        ("0,1,0,0,5,5", None, "from 1"),
        ("1,-1,0,0,5,5", None, "track ID"),
        ("1,1,0,0,5,5\n1,1,2,0,5,5", None, "line 2: frame 1 already"),
    ],
)
def test_mistakes_and_ambiguities_are_named(read, text, labels, message):
    with pytest.raises(InputError, match=message):
        read(text, labels)


def test_rows_after_the_last_frame_are_refused(read):
    tracks = read("11,1,0,0,5,5")
    tracks.check_end(frame(10))
    with pytest.raises(InputError, match=r"from frame 11 .* ends at frame 10"):
        tracks.check_end(frame(9))


def test_a_table_serves_several_sources_only_by_name(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("1,1,3,0,5,5")
    with pytest.raises(InputError, match="which of the 2 sources"):
        as_sources(["a.mp4", "b.mp4"], path)
    assert as_sources(["a.mp4", Source("b.mp4", tracks=path)], path)
    path.write_text("video,frame,id,x,y,w,h\nb.mp4,1,1,3,0,5,5\na.mp4,1,1,4,0,5,5")
    sources = as_sources(["clips/a.mp4", "clips/b.mp4"], path)
    assert [one.tracks.at(frame(0))[0].box[0] for one in sources] == [4, 3]
