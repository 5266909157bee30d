"""Which files may be replaced, and adding to those that are there."""

import csv
import json
import shutil
from contextlib import closing

import cv2
import numpy as np
import pytest

from hoiedge import UsageError
from hoiedge.events import COLUMNS
from hoiedge.outputs import kinds
from hoiedge.outputs.charts import write_plot, write_timeline
from hoiedge.outputs.paths import check_outputs
from hoiedge.outputs.rows import CsvWriter, JsonLinesWriter, new_run
from hoiedge.outputs.video import VideoWriter
from tests.support import ROOT, read_lines, write_lines, write_video

DATA = ROOT / "tests/data"
KINDS = [kind for kind in vars(kinds).values() if isinstance(kind, kinds.Kind)]
BLACK = np.zeros((92, 1100, 3), np.uint8)


def replaced_as(path, append=False):
    found = []
    for kind in KINDS:
        try:
            check_outputs([(path, kind)], [], append=append)
            found.append(kind)
        except UsageError as error:
            assert "--overwrite" in str(error)
    return found


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("format1/lines.jsonl", kinds.RESULTS),
        ("format1/events.jsonl", kinds.EVENT_LINES),
        ("format1/events.csv", kinds.EVENT_TABLE),
        ("format1/intent.jsonl", kinds.INTENT_LINES),
        ("old_outputs/recording.mp4", kinds.VIDEO),
        ("old_outputs/timeline.png", kinds.TIMELINE),
        ("old_outputs/plot.svg", kinds.PLOT),
    ],
)
def test_an_output_of_the_first_release_is_of_its_own_kind_alone(tmp_path, name, kind):
    assert replaced_as(shutil.copy(DATA / name, tmp_path / "any")) == [kind]


def test_todays_pictures_are_recognised(tmp_path):
    write_plot(tmp_path / "plot.svg", {"recall": {"now": [(0, 1), (1, 0)]}}, "threshold")
    write_timeline(tmp_path / "timeline.png", [], 0, 1)
    assert replaced_as(tmp_path / "plot.svg") == [kinds.PLOT]
    assert replaced_as(tmp_path / "timeline.png") == [kinds.TIMELINE]


def test_a_cameras_video_is_never_replaced(tmp_path):
    with closing(VideoWriter(tmp_path / "new", 1, new_run())) as writer:
        writer.write(BLACK, 0)
    for path in (tmp_path / "new", shutil.copy(DATA / "old_outputs/camera.mp4", tmp_path / "old")):
        assert (replaced_as(path), replaced_as(path, append=True)) == ([], [kinds.VIDEO])


def test_no_file_of_the_users_is_taken_for_ours(tmp_path):
    write_video(tmp_path / "footage.mp4", [BLACK] * 2)
    write_video(tmp_path / "footage.ts", [BLACK] * 2)
    cv2.imwrite(str(tmp_path / "depth.png"), BLACK[..., 0].astype(np.uint16))
    cv2.imwrite(str(tmp_path / "white.png"), BLACK + 255)
    write_lines(tmp_path / "labels.jsonl", read_lines(DATA / "format1/lines.jsonl"))
    texts = {
        "labels.txt": "person\ncup\n",
        "notes.csv": ",".join([*COLUMNS, "checked"]) + "\r\n",
        "labels.csv": "source,start,end,predicate\r\n",
        "tracks.jsonl": '{"source":"a","time":0,"entities":[]}\n',
        "one.json": '{"source":"a"}',
        "logo.svg": '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"></svg>',
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    for path in tmp_path.iterdir():
        assert replaced_as(path, append=True) == [], path


def test_lines_are_added_wherever_a_crash_cut_the_file(tmp_path):
    path = tmp_path / "o.jsonl"
    lines = (DATA / "format1/events.jsonl").read_bytes().splitlines(keepends=True)[:2]
    content = b"".join(lines)
    for size in range(len('{"source":"'), len(content) + 1):
        path.write_bytes(content[:size])
        check_outputs([(path, kinds.EVENT_LINES)], [], append=True)
        with closing(JsonLinesWriter(path, append=True)) as writer:
            writer.write({"new": 1})
        whole = (size >= len(lines[0]) - 1) + (size >= len(content) - 1)
        assert read_lines(path) == [*map(json.loads, lines[:whole]), {"new": 1}]


def test_an_older_table_gains_the_run_and_keeps_its_rows(tmp_path):
    path, columns = shutil.copy(DATA / "format1/events.csv", tmp_path / "e.csv"), (*COLUMNS, "run")

    def rows():
        return list(csv.DictReader(path.read_text().splitlines()))

    expected = [dict.fromkeys(columns, "") | row for row in rows()]
    for lost in (0, 1, 2, 3, 30, 0):
        row = expected[0] | {"run": new_run()}
        with closing(CsvWriter(path, columns, append=True)) as writer:
            writer.write(row)
        expected += [row] * (lost <= 2)
        path.write_bytes(path.read_bytes()[: -lost or None])
    assert rows() == expected
