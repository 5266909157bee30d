import json
import shutil
import subprocess
import sys

import cv2
import pytest

from tests.support import data, hoiedge


@pytest.fixture(scope="module")
def fitted(recordings, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "table.json"
    done = hoiedge("intent", "fit", *recordings.glob("[ab]*"), "--output", path)
    assert done.returncode == 0, done.stderr
    assert "2 tasks, 6 intentions" in done.stdout
    assert "left out" not in done.stdout
    return path


def test_run_on_a_new_subject_without_pytorch(recordings, fitted, tmp_path):
    script = "import sys; sys.modules.update(torch=None, scipy=None)\n"
    script += "from hoiedge.cli.main import main; main()"
    source, picture = recordings / "cy-read-1", tmp_path / "timeline.png"
    arguments = ["intent", "run", source, "--model", fitted, "--output", "-", "--timeline", picture]
    output = subprocess.check_output([sys.executable, "-c", script, *arguments], text=True)
    intents = [json.loads(line)["intent"] for line in output.splitlines()]
    truth = [json.loads(line) for line in (source / "frames.jsonl").read_text().splitlines()]
    assert len(intents) == len(truth)
    assert [(i["task"], i["intention"], i["next_intention"]) for i in intents[5::10]] == [
        ("read", "check_cup", "locate_book"),
        ("read", "locate_book", "direct_book"),
        ("read", "direct_book", "check_book"),
        ("read", "check_book", None),
    ]
    assert intents[-1]["pixel"] == pytest.approx(truth[-1]["attention"], abs=6)
    assert (intents[-1]["objects"], intents[-1]["left_out"]) == ([1], [])
    assert cv2.imread(str(picture)).shape[:2] == (60 + 26 * 5, 1200)  # four intentions and the task


def test_eval_leaves_subjects_out(recordings):
    done = hoiedge("intent", "eval", *recordings.glob("*-1"), "--no-patches", "--json")
    table = json.loads(done.stdout)
    assert done.stderr.count("fitting to 140 frames") == 3
    assert {"pose + direction", "objects + relation", "the paper's terms"} <= set(table)
    assert table["all terms"]["intention"] > table["pose, frame by frame"]["intention"] + 0.1
    assert table["all terms"]["point"] < table["regressor alone"]["point"]


def test_mistakes_get_one_message_and_cost_nothing(recordings, fitted, tmp_path):
    source = shutil.copytree(recordings / "cy-read-1", tmp_path / "copy")
    labels = source / "labels.csv"
    labels.write_text("start,end,intention\n0,10,a\n10,40,b\n")
    for arguments, status, message in (
        (("fit", source, "--output", labels), 2, "would be overwritten"),
        (("fit", source, "--output", tmp_path / "m.json"), 1, "give the times in seconds"),
        (("fit", source / "00000.jpg", "--output", tmp_path / "m.json"), 1, "has no labels"),
        (("run", source, "--model", labels), 1, "not an intent model"),
        (("run", recordings, "--model", fitted), 2, "name one recording"),
        (("eval", recordings / "cy-read-1"), 1, "at least two"),
    ):
        done = hoiedge("intent", *arguments)
        assert (done.returncode, done.stderr.count("\n")) == (status, 1), done.stderr
        assert message in done.stderr
    assert labels.read_text().endswith("10,40,b\n")


def test_an_ordinary_video_from_labels_to_live_intents(tmp_path):
    video = shutil.copy(data("clips/football_juggle.mp4"), tmp_path / "juggle.mp4")
    (tmp_path / "juggle.csv").write_text(
        "Start;End;Intention;Task\n0;1,2;hold ball;juggle\n1,2;9;kick ball;juggle\n"
    )
    model = tmp_path / "juggle.json"
    done = hoiedge("intent", "fit", video, "--output", model)
    assert done.returncode == 0, done.stderr
    done = hoiedge("run", video, "--intent", model, "--output", "-", "--detector-rate", 2)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    intents = [e["intent"] for line in lines for e in line["entities"] if e.get("intent")]
    assert len(intents) >= len(lines) - 2
    assert (intents[0]["intention"], intents[-1]["intention"]) == ("hold_ball", "kick_ball")
    assert intents[-1]["left_out"] == ["direction", "history"]
