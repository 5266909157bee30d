"""What users stored with the first release still works. See tests/data/format1/README.md."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from hoiedge.formats.datasets.reading import Reader
from hoiedge_export.training.runs import Run
from tests.stored import FORMAT1 as STORED
from tests.stored import (
    assert_same_intents,
    assert_same_lines,
    assert_same_outputs,
    assert_same_starter,
    cpu_pipeline,
    exported_starter,
    results,
    unpack,
)
from tests.support import hoiedge, read_lines
from tests.training.tools import tiny, train


@pytest.fixture
def trained(tmp_path, monkeypatch):
    unpack(STORED / "trained.tar.xz", tmp_path)
    monkeypatch.setenv("HOIEDGE_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("trained")
def test_a_bundle_writes_the_same_lines_and_events_with_stored_lines_as_tracks():
    assert_same_outputs(STORED)


@pytest.mark.usefixtures("trained")
def test_lines_serve_as_labels_and_predictions():
    lines = shutil.copy(STORED / "lines.jsonl", ".")
    done = hoiedge("eval", lines, "--predictions", lines, "--json")
    assert done.returncode == 0, done.stderr
    (scores,) = json.loads(done.stdout)["horizons"]
    assert (scores["keyframes"], scores["map_full"]) == (12, 1)
    count = sum(len(line["interactions"]) for line in read_lines(STORED / "lines.jsonl"))
    assert sum(one["instances"] for one in scores["classes"]) == count


@pytest.mark.usefixtures("trained")
def test_events_serve_as_labels():
    (clip,) = Reader().read([STORED / "lines.jsonl", STORED / "events.csv"]).clips
    for event in read_lines(STORED / "events.jsonl"):
        triplet = event["subject"], event["predicate"], event["object"]
        times = [moment.time for moment in clip.moments if triplet in moment.triplets]
        assert times == list(range(int(event["start"]), int(event["end"]) + 1))


@pytest.mark.usefixtures("trained")
def test_a_stopped_run_resumes_and_ends_in_the_same_model(caplog):
    caplog.set_level("INFO", "hoiedge.train")
    options = "--epochs", 25, "--batch", 8, "--precision", "fp32"
    train("labels.jsonl", "--output", "stopped", *tiny(Path()), *options)
    assert "resuming after epoch 23" in caplog.text and "today's gaze" in caplog.text
    lines = results(cpu_pipeline("stopped"), "labels0.mkv", "labels.jsonl")
    assert_same_lines(lines, STORED / "lines.jsonl", 0.01)


@pytest.mark.usefixtures("trained")
def test_a_run_is_fine_tuned(monkeypatch):
    monkeypatch.setattr("hoiedge_export.training.job.export_paper", lambda *_, **__: None)
    options = "--from", "stopped.training", "--epochs", 1, "--learning-rate", 1e-8
    train("labels.jsonl", "--output", "tuned", *tiny(Path()), *options)
    stored = torch.load("stopped.training/horizon_0.pt")["model"]
    for name, weight in Run.beside(Path("tuned")).model(0).named_parameters():
        torch.testing.assert_close(weight, stored[name], atol=1e-5, rtol=0)


def test_an_intent_model_reads_a_recording_as_before(tmp_path):
    assert_same_intents(STORED, tmp_path)


@pytest.fixture(scope="module")
def starter(tmp_path_factory):
    return exported_starter(STORED, tmp_path_factory.mktemp("starter"))


@pytest.mark.parametrize("boxes", ["given", "detected"])
def test_an_exported_starter_gives_the_same_results(starter, tmp_path, monkeypatch, boxes):
    assert_same_starter(starter, STORED, boxes, monkeypatch, tmp_path)
