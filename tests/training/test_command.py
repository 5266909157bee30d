from dataclasses import replace
from itertools import islice

import numpy as np
import onnx
import pytest
import torch

from hoiedge import Pipeline
from hoiedge.bundles.bundle import Bundle
from hoiedge.errors import HoiEdgeError, InputError, UsageError
from hoiedge.evaluation.footage import frames_of
from hoiedge.formats.datasets.faults import Faults
from hoiedge.sources.recorded import read_frames
from hoiedge_export.paper.config import VIDHOI
from hoiedge_export.tracing import trace
from hoiedge_export.training.recipe import SIZES
from hoiedge_export.training.runs import Run
from hoiedge_export.training.start import new_model
from hoiedge_export.training.windows import examples_of, run_windows
from tests.datasets.samples import genome_object, write_genome
from tests.support import data, read_lines, texture, write_lines, write_video
from tests.training.scenes import write_base
from tests.training.tools import cached, tiny, train


@pytest.fixture
def without_export(monkeypatch):
    monkeypatch.setattr("hoiedge_export.training.job.export_paper", lambda *_, **__: None)


def _crowd(folder):
    """People and things that come and go, a keyframe with nobody, and a pause that resets."""
    rng, lines = np.random.default_rng(0), []
    write_video(folder / "crowd.mkv", [texture(rng, 64, 96) for _ in range(18)], 1)
    names = {5: "person", 2: "person", 9: "crate", 4: "valve", 7: "person"}
    for time in (*range(9), *range(14, 18)):
        entities = []
        for id in rng.permutation(list(names)).tolist():
            x, y = rng.uniform(0, 40, 2).tolist()
            if time != 4 and rng.random() < 0.75:
                head = [x, y, x + 9, y + 9] if id in (5, 2) else None
                entities.append(
                    {"id": id, "label": names[id], "box": [x, y, x + 30, y + 20], "head": head}
                )
        people = [e["id"] for e in entities if e["label"] == "person"]
        interactions = [
            {"subject": person, "predicate": str(rng.choice(["lift", "turn"])), "object": e["id"]}
            for person in people
            for e in entities
            if e["id"] != person
        ]
        lines.append(
            {
                "source": "crowd.mkv",
                "time": time,
                "entities": entities,
                "interactions": interactions,
            }
        )
    return write_lines(folder / "crowd.jsonl", lines)


def test_training_sees_what_the_bundle_sees(scenes, tmp_path):
    labels, bundle = _crowd(tmp_path), tmp_path / "model"
    yolo = torch.nn.Sequential(torch.nn.Conv2d(3, 4 + 3, 16, 16), torch.nn.Flatten(2))
    graph = trace(yolo, {"images": (torch.zeros(1, 3, 64, 64), [])}, {"output0": []})
    onnx.save(graph, tmp_path / "yolo.onnx")
    options = "--horizons", "0,2", "--epochs", 2, "--detector", tmp_path / "yolo.onnx"
    options += "--detector-classes", "Person, crate,valve"
    train(labels, "--output", bundle, *tiny(scenes), *options, "--precision", "fp32")
    pipeline = Pipeline(bundle, "cpu", threshold=0, predicates=["lift", "turn"])
    assert pipeline.models.detector.spec.labels == ("person", "crate", "valve")
    (clip,), stream, served = cached(scenes, labels), pipeline.stream(), {}
    for frame, moment in frames_of(clip.clip, clip.clip.moments, Faults()):
        for i in (
            stream.push(frame.image, frame.time, moment.entities).interactions if moment else ()
        ):
            served[frame.time, i.horizon, (i.subject.id, i.object.id), i.predicate] = i.score

    for horizon in (0, 2):
        model, examples = Run.beside(bundle).model(horizon), examples_of(clip, 3, horizon)
        assert all(example.later.time == example.now.time + horizon for example in examples)
        with torch.no_grad():
            logits, keys = run_windows(model, examples)
        expected = [
            [served[example.now.time, horizon, pair, name] for name in ("lift", "turn")]
            for example, pairs in zip(examples, keys, strict=True)
            for pair in pairs
        ]
        assert np.std(expected) > 0.01
        np.testing.assert_allclose(model.probabilities(logits), expected, atol=5e-4)


def test_the_defaults_give_a_working_bundle_from_the_starters_output(tmp_path, pipeline):
    frames = islice(read_frames(data("clips/classroom_sitting.mp4")), 3)
    clip = write_video(tmp_path / "clip.mp4", [frame.image for frame in frames], 4)
    lines = [result.to_dict() for result in pipeline.run(clip)]
    for line in lines:
        line["entities"] = [
            next(e for e in line["entities"] if e["label"] == name) for name in ("person", "chair")
        ]
        person, chair = (entity["id"] for entity in line["entities"])
        line["interactions"] = [{"subject": person, "predicate": "inspect", "object": chair}]
    train(
        write_lines(tmp_path / "labels.jsonl", lines), "--output", tmp_path / "own", "--epochs", 5
    )
    assert Bundle.open(tmp_path / "own").manifest.keyframe_rate == 2
    result = next(Pipeline(tmp_path / "own", "cpu", predicates=["inspect"]).run(clip))
    assert (person, chair) in {(i.subject.id, i.object.id) for i in result.interactions}
    assert any(entity.gaze for entity in result.entities)


def test_int8_is_calibrated_on_keyframes_from_all_through_the_clips(scenes, tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr("hoiedge_export.training.job.export_paper", lambda *a, **_: calls.append(a))
    options = "--output", tmp_path / "a", *tiny(scenes), "--epochs", 1, "--precision", "int8"
    train(scenes / "test.jsonl", *options)
    ((*_, frames, _),) = calls
    clips = [[*read_frames(scenes / f"test{k}.mkv")] for k in range(6)]
    thirds = [clip[first : first + 8] for clip in clips for first in (0, 8, 16)]
    for image, third in zip(frames, thirds, strict=True):
        assert any(np.array_equal(image, frame.image) for frame in third)


def _one_clip(scenes, path, rename=lambda name: name):
    lines = read_lines(scenes / "train.jsonl")[:12]
    for interaction in (i for line in lines for i in line["interactions"]):
        interaction["predicate"] = rename(interaction["predicate"])
    return write_lines(path, [line | {"source": str(scenes / line["source"])} for line in lines])


@pytest.mark.usefixtures("without_export")
def test_fine_tuning_keeps_what_has_the_same_name(scenes, tmp_path):
    labels = _one_clip(scenes, tmp_path / "labels.jsonl")
    published = new_model(replace(SIZES["edge"], width=64, window=3).shape(512), 7)
    torch.save(published.state_dict(), tmp_path / "f0_final.pt")
    gently = "--epochs", 1, "--learning-rate", 1e-8
    train(
        labels,
        "--output",
        tmp_path / "a",
        "--from",
        tmp_path / "f0_final.pt",
        *tiny(scenes),
        *gently,
    )
    renamed = _one_clip(scenes, tmp_path / "b.jsonl", lambda name: name.replace("approach", "yank"))
    options = "--from", tmp_path / "a", "--base", scenes / "base", "--horizons", 1
    train(renamed, "--output", tmp_path / "b", *options, *gently)

    tuned = Run.beside(tmp_path / "b").model(1)
    assert tuned.config.predicates == ("watch", "yank")
    watch = VIDHOI.classifiers[1].predicates.index("watch")
    torch.testing.assert_close(tuned.action_head.weight[0], published.action_head.weight[watch])
    torch.testing.assert_close(tuned.obj_embed.weight[0], published.obj_embed.weight[0])
    torch.testing.assert_close(tuned.subj_fc.weight, published.subj_fc.weight)
    with pytest.raises(UsageError, match="keeps --width 64 --window 3"):
        train(labels, "--output", tmp_path / "c", *options, "--width", 128)


@pytest.mark.usefixtures("without_export")
def test_a_run_is_not_resumed_with_other_labels_or_settings(scenes, tmp_path):
    labels = _one_clip(scenes, tmp_path / "labels.jsonl")
    arguments = labels, "--output", tmp_path / "a", *tiny(scenes), "--epochs", 1
    train(*arguments)
    _one_clip(scenes, labels, lambda name: name.replace("watch", "left_of"))
    with pytest.raises(UsageError, match="differs in: seed, flip, labels,"):
        train(*arguments, "--seed", 1)


@pytest.mark.usefixtures("without_export")
def test_only_the_starters_gaze_may_change_during_a_run(scenes, tmp_path, monkeypatch, caplog):
    labels = _one_clip(scenes, tmp_path / "labels.jsonl")
    first, second = scenes / "base", write_base(tmp_path / "base", sharpness=2)

    def go(output, base, starter):
        monkeypatch.setattr("hoiedge_export.training.job.starter_folder", lambda: starter)
        train(labels, "--output", tmp_path / output, *tiny(scenes), "--epochs", 1, "--base", base)

    go("own", first, starter=second)
    with pytest.raises(UsageError, match="differs in: gaze model;"):
        go("own", second, starter=second)
    go("default", first, starter=first)
    with pytest.raises(UsageError, match="differs in: gaze model;"):
        go("default", second, starter=first)
    go("default", second, starter=second)
    assert "begun with an earlier starter" in caplog.text

    lines = read_lines(labels)
    lines[0]["entities"][1]["box"][0] -= 1
    write_lines(labels, lines)
    with pytest.raises(UsageError, match="differs in: footage or boxes, gaze model;"):
        go("default", first, starter=first)


@pytest.mark.usefixtures("without_export")
def test_action_genome_has_exclusive_attention_and_no_horizon(scenes, tmp_path, caplog):
    kinds = enumerate(("looking_at", "not_looking_at", "unsure"))
    root = write_genome(
        tmp_path, {f"A.mp4/{k}.png": [genome_object("bed", name)] for k, name in kinds}
    )
    arguments = root, "--output", tmp_path / "a", *tiny(scenes), "--epochs", 1
    train(*arguments)
    attention, _ = Run.beside(tmp_path / "a").settings().config.classifiers
    assert (attention.exclusive, len(attention.predicates)) == (True, 3)
    assert "no gaze was found" in caplog.text
    with pytest.raises(UsageError, match="only the horizon 0"):
        train(*arguments, "--horizons", 1)


def test_a_missing_frame_stops_the_run_before_it_trains(scenes, tmp_path):
    lines = read_lines(_one_clip(scenes, tmp_path / "labels.jsonl"))
    labels = write_lines(tmp_path / "labels.jsonl", [*lines[:2], lines[2] | {"time": 40}])
    with pytest.raises(InputError, match="line 3: there is no frame at 40 s"):
        train(labels, "--output", tmp_path / "a", *tiny(scenes), "--keyframe-rate", 1)
    assert not Run.beside(tmp_path / "a").folder.exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--horizons", "0,60"], "labelled again 60 s later"),
        (["--width", 100], "multiple of 8"),
        (["--epochs", 0], "--epochs must be from 1"),
        (["--keyframe-rate", 5], "only 1 frames a second"),
        (["--size", "huge"], "edge or paper"),
        (["--backbone", "weights/none.pth"], "neither a file nor a name"),
        (["--from", "nowhere"], "cannot be fine-tuned"),
        (["--output", "."], "already exists"),
    ],
)
def test_wrong_calls(scenes, tmp_path, options, message):
    labels = _one_clip(scenes, tmp_path / "labels.jsonl")
    with pytest.raises(HoiEdgeError, match=message):
        train(labels, "--output", tmp_path / "a", *tiny(scenes), *options)
