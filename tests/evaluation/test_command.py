import json
import subprocess
import sys
from itertools import islice
from xml.etree import ElementTree

import pytest

from hoiedge.errors import InputError, UsageError
from hoiedge.evaluation.evaluate import Evaluation
from hoiedge.formats.datasets.reading import Reader
from hoiedge.pipeline import Pipeline
from hoiedge.sources.recorded import read_frames
from tests.evaluation.parity import as_lines, modes
from tests.support import data, hoiedge, read_lines, write_lines, write_video

PERSON = {"id": 1, "label": "person", "box": [0, 0, 50, 100]}
CUP = {"id": 2, "label": "cup", "box": [60, 40, 80, 60]}
HOLD = {"subject": 1, "predicate": "hold", "object": 2}


def line(time, *interactions, entities=(PERSON, CUP), source="a.mp4"):
    return {"source": source, "time": time, "entities": entities, "interactions": interactions}


@pytest.fixture
def score(tmp_path):
    def scored(labels, predictions, horizons=None):
        dataset = Reader().read([write_lines(tmp_path / "labels.jsonl", labels)])
        path = write_lines(tmp_path / "predictions.jsonl", predictions)
        return Evaluation(dataset).of_file(path, horizons)

    return scored


def _parity_files(folder, mode):
    lines = [as_lines(k, f"{n}.mp4") for n, k in enumerate(modes()[mode]["keyframes"])]
    said, true = zip(*lines, strict=True)
    return write_lines(folder / "true.jsonl", true), write_lines(folder / "said.jsonl", said)


@pytest.mark.parametrize("mode", ["oracle", "detection"])
def test_parity_through_the_command_without_pytorch(tmp_path, mode):
    labels, predictions = _parity_files(tmp_path, mode)
    program = "import sys; sys.modules['torch'] = None; from hoiedge.cli.main import main; main()"
    arguments = "eval", "--json", labels, "--predictions", predictions
    done = subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, check=True
    )
    (now,) = json.loads(done.stdout)["horizons"]
    expected = modes()[mode]["expected"]
    assert {name: (now | now["person"])[name] for name in expected} == pytest.approx(
        expected, abs=1e-6
    )


def test_tables_and_plot(tmp_path):
    labels, predictions = _parity_files(tmp_path, "oracle")
    plot = tmp_path / "plot.svg"
    done = hoiedge("eval", labels, "--predictions", predictions, "--per-class", "--plot", plot)
    summary, classes = (
        [row.split() for row in table.splitlines()] for table in done.stdout.split("\n\n")
    )
    assert ["mAP", "full", "71.05"] in summary
    assert ["top-5", "F1", "64.15"] in summary
    assert sum(float(row[-1]) for row in classes[1:]) / len(classes[1:]) == pytest.approx(
        71.05, abs=0.01
    )
    paths = ElementTree.parse(plot).findall(".//{*}path")
    assert sum(path.get("d").count("L") == 18 for path in paths) == 4  # curves of 19 points


def test_a_horizon_is_scored_against_later_labels(score):
    labels = [line(0), line(1), line(2, HOLD), line(3, entities=[PERSON])]
    soon = HOLD | {"horizon": 1, "score": 0.9}
    right = score(labels, [line(0), line(1, soon), line(2, soon), line(3)])[1]
    # The cup is gone at 3 s, so what was said at 2 s is not judged; nothing follows 3 s.
    assert (right.keyframes, right.map_full, right.person.precision) == (3, 1, 1)
    wrong = score(labels, [line(0, soon), line(1), line(2), line(3)])[1]
    assert (wrong.map_full, wrong.person.f1) == (0, 0)
    with pytest.raises(UsageError, match=r"choose horizons .*: 0$"):
        score(labels, labels, [3])


def test_predictions_are_matched_by_box_and_synonym_not_by_id(score):
    entities = PERSON | {"id": 7}, CUP | {"id": 1, "label": "Mug"}
    said = {"subject": 7, "predicate": "Hold", "object": 1}
    other = said | {"predicate": "next_to"}
    found = score([line(0, HOLD)], [line(0, said, other, entities=entities, source="x/a.mp4")])[0]
    assert (found.map_full, found.person.precision) == (1, 1)


def test_frames_without_a_prediction_count_as_missed(score, caplog):
    labels = [line(time / 2, HOLD) for time in range(8)]
    slower = score(labels, labels[::2])[0]
    assert (slower.keyframes, slower.person.recall) == (4, 1)
    assert score(labels, labels[:4])[0].person.recall == 0.5
    assert "4 labelled frames have no line" in caplog.text


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        ([line(0, source="b.mp4")], "plainly for a.mp4"),
        ([line(0, source="x/a.mp4"), line(0, source="y/a.mp4")], "plainly for a.mp4"),
        ([line(5)], "at the time of a label"),
        ([line(0), line(0)], "line 2: an earlier line"),
        ([line(0, HOLD | {"object": 9})], "line 1: .*unknown ID 9"),
    ],
)
def test_predictions_that_do_not_fit_are_refused(score, predictions, message):
    with pytest.raises(InputError, match=message):
        score([line(0, HOLD)], predictions)


def test_the_real_vidor_files_score(tmp_path):
    """Against predictions written from the raw files, of which `watch` is withheld."""
    lines = []
    for path in data("vidor").glob("*.json"):
        video = json.loads(path.read_text())
        names = {track["tid"]: track["category"] for track in video["subject/objects"]}
        for frame, seen in enumerate(video["trajectories"]):
            boxes = {s["tid"]: list(s["bbox"].values()) for s in seen}
            said = [
                {
                    "subject": r["subject_tid"],
                    "predicate": r["predicate"],
                    "object": r["object_tid"],
                }
                for r in video["relation_instances"]
                if r["begin_fid"] <= frame < r["end_fid"] and r["predicate"] != "watch"
                if names[r["subject_tid"]] in ("adult", "child")
            ]
            entities = [{"id": id, "label": names[id], "box": box} for id, box in boxes.items()]
            lines.append(
                line(frame / video["fps"], *said, entities=entities, source=video["video_path"])
            )
    predictions = write_lines(tmp_path / "said.jsonl", lines)
    done = hoiedge("eval", data("vidor"), "--predictions", predictions, "--json")
    (now,) = json.loads(done.stdout)["horizons"]
    assert now["keyframes"] == 15 + 65 + 30
    assert {(c["predicate"] == "watch", c["ap"]) for c in now["classes"]} == {(True, 0), (False, 1)}


def test_both_modes_reproduce_a_run_of_the_same_model(tmp_path, pipeline):
    frames = [frame.image for frame in islice(read_frames(data("clips/classroom_sitting.mp4")), 3)]
    clip = write_video(tmp_path / "clip.mp4", frames, 4)
    labels = write_lines(tmp_path / "labels.jsonl", [r.to_dict() for r in pipeline.run(clip)])
    evaluation = Evaluation(Reader().read([labels]))
    everything = Pipeline(device="cpu", threshold=0, horizons=[0])
    detection = evaluation.of_model(everything, oracle=False)[0]
    assert detection.keyframes == len(read_lines(labels)) == 2
    assert detection.recall_at[50] > 0.9
    assert evaluation.of_model(everything, oracle=True)[0].map_full > 0.8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--predictions", "p.jsonl", "--mode", "oracle"], "leave out --model and --mode"),
        (["--plot", "curves.png"], "name it curves.svg"),
    ],
)
def test_wrong_calls(options, message):
    done = hoiedge("eval", "labels.jsonl", *options)
    assert (done.returncode, message in done.stderr) == (2, True)
