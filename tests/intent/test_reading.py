import json

import cv2
import numpy as np
import pytest

from hoiedge.errors import InputError
from hoiedge.intent.fitting.spans import Span, labelled, read_spans
from hoiedge.intent.frames import Frame
from hoiedge.intent.recording import read_recording
from hoiedge.intent.skeleton import JOINTS

CLEAN = [Span(0, 1.5, "locate_mug", "make_tea"), Span(1.5, 62, "check_mug", "make_tea")]
# The joints in the order of the SDKs' own enumerations.
LIMBS = (
    "head left_shoulder left_elbow left_wrist left_hand right_shoulder right_elbow right_wrist "
    "right_hand left_hip left_knee left_ankle left_foot right_hip right_knee right_ankle right_foot"
)
KINECT = {
    "kinect_v1": f"hip_centre spine neck {LIMBS}",
    "kinect_v2": f"spine_base spine_mid throat {LIMBS} neck tip thumb tip thumb",
}


@pytest.mark.parametrize(
    "text",
    [
        "start,end,intention,task\n0,1.5,locate_mug,make_tea\n1.5,62,check_mug,make_tea\n",
        "0,1.5,locate_mug,make_tea\n1.5,62,check_mug,make_tea",
        "\ufeffStart;End;Intention;Task\r\n0;1,5;Locate mug;Make tea\r\n;;;\r\n"
        "1,5;62;CHECK MUG;make-tea\r\n",
        "Kitchen\n\nTask\tnote\tStart time (s)\tend_s\tintention\nmake tea\t\t0\t1.5\tlocate mug\n"
        "make tea\tslow\t1.5\t62\tcheck mug\n",
        'start,end,intention,task,,\n0:00,0:01.5,"locate mug", make tea,,\n'
        "00:00:01.500,00:01:02,check mug,make tea,,\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "labels.csv").write_bytes(text.encode())
    assert read_spans(tmp_path / "labels.csv") == CLEAN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("start,end,intention,task\n", "holds no labels"),
        ("start,end,intention,task\n2,1,a,b", "line 2: a span cannot run from 2 s to 1 s"),
        ("start,end,intention,task\nsoon,1,a,b", "line 2: column 1 should be a number"),
        ("start,end,intention,task\n0,5,1,5,a,b", "line 2 has 6 cells"),
        ("start,end,action\n0,1,a", "line 1: name each of"),
    ],
)
def test_a_wrong_table_is_refused_by_line(tmp_path, text, message):
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_spans(tmp_path / "labels.csv")


def test_spans_cover_their_frames_and_a_task_covers_its_gaps():
    spans = [Span(4, 5, "c", "x"), Span(0, 3, "a", "x"), Span(1, 2, "b"), Span(6, 7, None, "y")]
    frames = labelled([Frame(time) for time in range(8)], spans)
    assert [f.intention or "-" for f in frames] == list("aba-c---")
    assert [f.task or "-" for f in frames] == list("xxxxx-y-")


def write(folder, lines, **header):
    (folder / "recording.json").write_text(json.dumps({"format": 1, **header}))
    (folder / "frames.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return folder


@pytest.mark.parametrize("order", KINECT)
def test_kinect_orders(tmp_path, order):
    names = KINECT[order].split()
    joints = [[row, 1, 2] for row in range(len(names))]
    joints[names.index("left_knee")], joints[names.index("right_knee")] = None, [0, 0, 0]
    joints[names.index("left_ankle")] = [np.nan] * 3
    write(tmp_path, [{"time": 0, "skeleton": joints}], skeleton={"order": order, "y": "up"})
    expected = [[np.nan] * 3 if "knee" in name else [names.index(name), -1, 2] for name in JOINTS]
    expected[JOINTS.index("left_ankle")] = [np.nan] * 3
    np.testing.assert_equal(read_recording(tmp_path)[0].frames[0].skeleton, expected)


def test_depth_is_metres_with_holes_and_must_be_16_bit(tmp_path):
    cv2.imwrite(str(tmp_path / "good.png"), np.array([[0, 10000]], np.uint16))
    cv2.imwrite(str(tmp_path / "bad.png"), np.array([[0, 100]], np.uint8))
    lines = [{"time": n, "depth": f"{name}.png"} for n, name in enumerate(["good", "bad", "lost"])]
    camera = {"fx": 1, "fy": 1, "cx": 0, "cy": 0}
    write(tmp_path, lines, size=[2, 1], camera=camera, depth_unit=0.0002)
    good, bad, lost = read_recording(tmp_path)[0].frames
    np.testing.assert_allclose(good.depth(), [[np.nan, 2]])
    for frame, message in ((bad, "16-bit"), (lost, "cannot read")):
        with pytest.raises(InputError, match=message):
            frame.depth()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ({"time": -1}, "backwards"),
        ({"time": 1, "skeleton": [[0, 0, 1]] * 20}, "20 joints, and upper_body has 9"),
        ({"time": 1, "skeleton": [[0, 0, 2000]] * 9}, "in metres"),
        ({"time": 1, "depth": "a.png"}, "needs `camera`"),
        ({"time": 1, "colour": "a.png"}, "unknown field `colour`"),
        ({"time": 1, "objects": [{"id": 1, "label": "cup", "box": [9, 9, 2, 2]}]}, "box"),
    ],
)
def test_a_wrong_frame_is_refused_by_line(tmp_path, line, message):
    write(tmp_path, [{"time": 0}, line], skeleton={"order": "upper_body", "y": "down"})
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        read_recording(tmp_path)


def test_a_newer_format_is_refused(tmp_path):
    with pytest.raises(InputError, match="format 2"):
        read_recording(write(tmp_path, [{"time": 0}], format=2, novelty=True))
