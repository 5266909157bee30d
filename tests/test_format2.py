"""What users stored in format 2 still works. See tests/data/format2/README.md."""

import json
import os
import shutil
from pathlib import Path

import pytest

from hoiedge.errors import UsageError
from hoiedge.formats.datasets.reading import Reader
from hoiedge.formats.event_rows import read_event_rows
from hoiedge.intent.model import IntentModel
from hoiedge.outputs.messages.mqtt import Mqtt
from hoiedge.outputs.messages.webhook import Webhook
from hoiedge_export.training.runs import Run
from tests.outputs.rig import NOON, Rig, table
from tests.sources.servers import until
from tests.stored import (
    FORMAT1,
    assert_kept,
    assert_same_intents,
    assert_same_outputs,
    assert_same_starter,
    exported_starter,
    unpack,
)
from tests.stored import FORMAT2 as STORED
from tests.support import hoiedge, read_lines
from tests.training.tools import tiny, train

FILES = {
    "events": Path("events.csv"),
    "output": Path("lines.jsonl"),
    "video": Path("video.mp4"),
    "snapshots": Path("snapshots"),
    "clips": Path("clips"),
}


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    unpack(FORMAT1 / "trained.tar.xz", folder)
    shutil.rmtree(folder / "cell")
    unpack(STORED / "trained.tar.xz", folder)
    os.utime(shutil.copy(FORMAT1 / "drawing.mkv", folder), (1e9, 1e9))
    return folder


@pytest.fixture
def trained(unpacked, tmp_path, monkeypatch):
    shutil.copytree(unpacked, tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr("hoiedge_export.training.features.cache_folder", lambda: tmp_path)
    monkeypatch.setattr("hoiedge_export.training.job.export_paper", lambda *_, **__: None)
    monkeypatch.chdir(tmp_path)


def resume(name, *options):
    train("--output", name, *tiny(Path()), "--epochs", 2, *options)
    return Run.beside(Path(name)).settings()


@pytest.mark.usefixtures("trained")
def test_a_bundle_writes_the_same_lines_and_events_with_zones():
    assert_same_outputs(STORED, "--zones", "zones.json", "--zone-events")


@pytest.mark.parametrize("name", ["events.csv", "events.jsonl"])
def test_events_are_read_whole(name):
    stored = read_lines(STORED / "events.jsonl")
    for event, row in zip(read_event_rows(STORED / name), stored, strict=True):
        for field in ("start", "end", "predicate", "object", "score", "kind", "id"):
            assert getattr(event, field) == row[field]
        assert [*event.zones, *event.object_zones] == row["zones"] + row["object_zones"]


@pytest.mark.usefixtures("trained")
def test_lines_and_events_serve_as_labels():
    (clip,) = Reader().read([STORED / "lines.jsonl", STORED / "events.csv"]).clips
    labelled = {(m.time, *triplet) for m in clip.moments for triplet in m.triplets}
    assert labelled == {
        (time, row["subject"], row["predicate"], row["object"])
        for row in read_lines(STORED / "events.jsonl")
        for time in range(int(row["start"]), int(row["end"]) + 1)
        if row["kind"] == "interaction"
    }


@pytest.mark.usefixtures("trained")
@pytest.mark.parametrize(("name", "options"), [("own", ()), ("none", ("--no-gaze",))])
def test_a_run_without_the_starter_resumes_on_its_cached_features(name, options, caplog):
    caplog.set_level("INFO", "hoiedge.train")
    resume(name, "short.jsonl", *options)
    assert "resuming after epoch 1" in caplog.text
    assert "caching" not in caplog.text and "today's" not in caplog.text


@pytest.mark.usefixtures("trained")
def test_a_run_without_gaze_refuses_other_footage():
    os.utime("labels0.mkv")
    with pytest.raises(UsageError, match="differs in: footage"):
        resume("none", "short.jsonl", "--no-gaze")


@pytest.mark.usefixtures("trained")
@pytest.mark.parametrize(
    ("name", "labels", "gaze"),
    [("starter", "drawing.jsonl", True), ("unseen", "short.jsonl", False)],
)
def test_a_run_with_gaze_outlives_the_starter_that_it_began_with(name, labels, gaze, caplog):
    caplog.set_level("INFO", "hoiedge.train")
    settings = resume(name, labels, "--base", "starter")
    assert (settings.starter, settings.recipe.gaze) == (True, gaze)
    # The bundle gets today's gaze model, so the old one's heatmaps must not be trained on.
    for words in ("caching the features", "today's gaze", "resuming after epoch 1"):
        assert words in caplog.text


def test_an_intent_model_opens_whole_and_reads_a_recording_as_before(tmp_path):
    assert_same_intents(STORED, tmp_path)
    IntentModel.load(tmp_path / "table.json").save(tmp_path / "again.json")
    stored, again = (json.loads((tmp_path / f"{n}.json").read_text()) for n in ("table", "again"))
    assert_kept(again["model"]["novelty"], stored["model"]["novelty"], 1e-6)


@pytest.fixture(scope="module")
def starter(tmp_path_factory):
    return exported_starter(STORED, tmp_path_factory.mktemp("starter"))


@pytest.mark.parametrize("boxes", ["given", "detected"])
def test_an_exported_starter_gives_the_same_results(starter, tmp_path, monkeypatch, boxes):
    assert [*starter.lexicon.objects] == ["broom"]
    assert_same_starter(starter, STORED, boxes, monkeypatch, tmp_path)


@pytest.fixture
def killed(tmp_path, monkeypatch):
    """The folder of a service that was killed after a `ride`, and during a `push`."""
    unpack(STORED / "service.tar.xz", tmp_path)
    for path in tmp_path.rglob("*"):
        os.utime(path, (NOON, NOON))
    monkeypatch.setenv("HOIEDGE_CACHE", str(tmp_path))
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("killed")
@pytest.mark.parametrize(("name", "files"), [("door", FILES), ("till", {})])
def test_the_next_run_sends_what_waited_and_ends_what_was_open(name, files, monkeypatch):
    """The addresses name the journal's tables, so they are as recorded, and nothing connects."""
    sent = {Mqtt: [], Webhook: []}
    for channel in sent:
        monkeypatch.setattr(channel, "keep_alive", lambda _: None)
        monkeypatch.setattr(
            channel, "send", lambda self, _, body: sent[type(self)].append(json.loads(body))
        )
    journal = Path(".events.csv.journal") if files else next(Path("journals").iterdir())
    changes = [change for line in read_lines(journal) for change in line]
    waiting = [row for where, _, row in changes if where.startswith("mqtt")]
    rows, lines = table("events.csv"), read_lines(Path("lines.jsonl"))

    receivers = {"mqtt": "mqtt://127.0.0.1/shop", "webhook": ["http://127.0.0.1/hook"]}
    with Rig(name=name, start=NOON + 60, **files, **receivers) as rig:
        rig.show()
        until(lambda: all(len(messages) == 4 for messages in sent.values()))

    ended = waiting[-1] | {"moment": "end", "end": 4.0, "cut_off": True}
    for messages in sent.values():
        assert_kept(messages, [*waiting, ended], 0)
    assert not journal.exists()
    if files:
        *old, new = table("events.csv")
        assert_kept(old, rows, 0)
        assert (new["id"], new["predicate"], new["cut_off"]) == (ended["id"], "push", "True")
        assert read_lines(Path("lines.jsonl"))[:-1] == lines


@pytest.mark.usefixtures("killed")
def test_a_services_files_still_count_as_its_own():
    done = hoiedge("report", "events.csv", "--output", "report.html")
    assert done.returncode == 0, done.stderr
    assert "data:image/jpeg" in Path("report.html").read_text()

    old = [*Path().glob("*/2020-03-01/*"), Path("video.mp4")]
    with Rig(start=NOON + 10 * 86400, keep_days=1, **FILES) as rig:
        rig.show()
        rig.recorder.run.retention.sweep()
    assert len(old) == 4 and not any(path.exists() for path in old)
    assert not [*Path().glob("*-2020-03-01.*")]
    assert [row["predicate"] for row in table("events.csv")] == ["push"]
