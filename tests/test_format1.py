"""What users stored with the first release still works. See tests/data/format1/README.md."""

import csv
import dataclasses
import json
import shutil
from pathlib import Path

import msgspec
import onnx
import pytest
import torch

from hoiedge import Pipeline
from hoiedge.bundles.hub import bound, hub_file
from hoiedge.core.files import sha256
from hoiedge.errors import UsageError
from hoiedge.formats.datasets.reading import Reader
from hoiedge_export.training.runs import INPUTS, Run
from tests.support import ROOT, hoiedge, read_lines, write_lines
from tests.training.tools import tiny, train

STORED = ROOT / "tests/data/format1"
PIXELS = ("box", "head", "hands", "point", "origin", "pixel")


def assert_kept(found, stored, within, pixels=0.1, name=""):
    """Every stored field is there, with nearly its value. Later releases may add fields."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_kept(found[key], value, within, pixels, key)
    elif isinstance(stored, list):
        for ours, theirs in zip(found, stored, strict=True):
            assert_kept(ours, theirs, within, pixels, name)
    elif isinstance(stored, float):
        assert found == pytest.approx(stored, abs=pixels if name in PIXELS else within), name
    else:
        assert found == stored, name


def assert_same_lines(found, stored, within, pixels=0.1):
    """Scores that nearly tie may come in either order."""

    def keyed(line):
        names = "subject", "predicate", "object", "horizon"
        return line | {"interactions": {tuple(map(i.get, names)): i for i in line["interactions"]}}

    assert_kept([*map(keyed, found)], [*map(keyed, read_lines(stored))], within, pixels)


def results(model, clip, tracks=None):
    pipeline = Pipeline(model, "cpu", threshold=0, threads=1)
    return [result.to_dict() for result in pipeline.run(clip, tracks)]


@pytest.fixture
def trained(tmp_path, monkeypatch):
    shutil.unpack_archive(STORED / "trained.tar.xz", tmp_path, filter="data")
    monkeypatch.setenv("HOIEDGE_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("trained")
def test_a_bundle_writes_the_same_lines_and_events_with_stored_lines_as_tracks():
    run = "run", "labels0.mkv", "--model", "cell", "--tracks", STORED / "lines.jsonl"
    for options in (("--events", "e.csv", "--output", "lines.jsonl"), ("--events", "e.jsonl")):
        done = hoiedge(*run, "--device", "cpu", *options)
        assert done.returncode == 0, done.stderr

    lines, stored = read_lines(Path("lines.jsonl")), read_lines(STORED / "lines.jsonl")
    assert [len(x["interactions"]) for x in lines] == [len(x["interactions"]) for x in stored]
    assert_same_lines(lines, STORED / "lines.jsonl", 1e-3)
    assert_kept(read_lines(Path("e.jsonl")), read_lines(STORED / "events.jsonl"), 2e-3)

    def rows(path):
        table = csv.DictReader(path.read_text().splitlines())
        return table.fieldnames[:12], [row | {"score": float(row["score"])} for row in table]

    assert_kept([*rows(Path("e.csv"))], [*rows(STORED / "events.csv")], 2e-3)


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
    assert "resuming after epoch 23" in caplog.text
    assert_same_lines(
        results("stopped", "labels0.mkv", "labels.jsonl"), STORED / "lines.jsonl", 0.01
    )


@pytest.mark.usefixtures("trained")
def test_a_run_with_gaze_outlives_the_starter_that_it_began_with(caplog):
    run = Run.beside(Path("stopped"))
    stored = run.settings()
    stored = msgspec.structs.replace(stored, recipe=dataclasses.replace(stored.recipe, gaze=True))
    (run.folder / "run.json").write_bytes(msgspec.json.encode(stored))

    def today(digest):
        return msgspec.structs.replace(stored, format=2, digests=stored.digests | {INPUTS: digest})

    run.begin(today("new gaze"))
    assert "today's gaze" in caplog.text
    with pytest.raises(UsageError, match=INPUTS):
        run.begin(today("other footage"))


@pytest.mark.usefixtures("trained")
def test_a_run_is_fine_tuned(monkeypatch):
    monkeypatch.setattr("hoiedge_export.training.job.export_paper", lambda *_, **__: None)
    options = "--from", "stopped.training", "--epochs", 1, "--learning-rate", 1e-8
    train("labels.jsonl", "--output", "tuned", *tiny(Path()), *options)
    stored = torch.load("stopped.training/horizon_0.pt")["model"]
    for name, weight in Run.beside(Path("tuned")).model(0).named_parameters():
        torch.testing.assert_close(weight, stored[name], atol=1e-5, rtol=0)


def test_an_intent_model_reads_a_recording_as_before(tmp_path):
    shutil.unpack_archive(STORED / "intent.tar.xz", tmp_path, filter="data")
    model = "--model", tmp_path / "table.json", "--device", "cpu"
    done = hoiedge("intent", "run", tmp_path / "recording", *model, "--output", "-")
    assert done.returncode == 0, done.stderr
    lines = [*map(json.loads, done.stdout.splitlines())]
    assert_kept(lines, read_lines(STORED / "intent.jsonl"), 0.01)


@pytest.fixture(scope="module")
def starter(tmp_path_factory):
    """As `hoiedge export starter` wrote it, but for the graphs that a CPU does not take."""
    folder = tmp_path_factory.mktemp("starter")
    manifest = (STORED / "starter/manifest.json").read_text()
    for path in (STORED / "starter").glob("*.onnx"):
        model = onnx.load(path)
        origin = hub_file(model)
        (folder / path.name).write_bytes(b"".join(bound(model, origin.tensors() if origin else {})))
        manifest = manifest.replace(sha256(path), sha256(folder / path.name))
    (folder / "manifest.json").write_text(manifest)
    return folder


@pytest.mark.parametrize("boxes", ["given", "detected"])
def test_an_exported_starter_gives_the_same_results(starter, tmp_path, monkeypatch, boxes):
    monkeypatch.chdir(STORED)
    stored, tracks = STORED / f"starter-{boxes}.jsonl", None
    if boxes == "given":
        lines = read_lines(stored)
        for line in lines:
            line["entities"] = [{k: e[k] for k in ("id", "label", "box")} for e in line["entities"]]
        tracks = write_lines(tmp_path / "boxes.jsonl", lines)
    # Another CPU rounds INT8 differently. These limits are how far the FP32 graphs are from it.
    assert_same_lines(results(starter, "drawing.mkv", tracks), stored, within=0.1, pixels=10)
