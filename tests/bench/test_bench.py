import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from hoiedge import Entity, Interaction, Result
from hoiedge.bench.agreement import Agreement, agreement
from hoiedge.bench.scene import GeneratedScene
from hoiedge.bundles.starter import starter_bundle
from hoiedge.cli.main import app
from hoiedge.core.boxes import boxes_of
from tests.support import hoiedge, write_video


def test_a_generated_scene_gives_every_figure():
    done = hoiedge(
        "bench", "--people", 3, "--objects", 1, "--seconds", 1, "--json", "--min-fps", 0.01
    )
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    timing, scene = report["timing"], report["scene"]
    assert (scene["people"], scene["objects"], timing["frames"]) == (3, 1, 30)
    assert timing["fps"] == pytest.approx(30 / timing["seconds"])
    assert timing["stages"]["tracker"]["rate"] == pytest.approx(30)
    assert timing["stages"]["temporal"]["calls"] == timing["keyframes"]
    assert 0 < timing["stages"]["detector"]["seconds"] < timing["seconds"]
    assert timing["latency_ms"]["p50"] < timing["latency_ms"]["p99"]
    assert 50 < report["peak_memory_mb"] < 2000 and report["startup_seconds"] > 0
    assert report["hardware"]["cpu"] and report["versions"]["numpy"] == np.__version__


def timed(*options):
    done = CliRunner().invoke(app, ["bench", "--seconds", "0.5", "--json", *map(str, options)])
    assert done.exit_code == 0, done.exception
    return json.loads(done.stdout)


def test_optical_flow_follows_the_generated_boxes(monkeypatch):
    flow, moves = cv2.calcOpticalFlowPyrLK, []

    def watched(before, after, start, *rest, **options):
        end, found, error = flow(before, after, start, *rest, **options)
        moves.append((start, (end.reshape(-1, 2) - start), found.ravel() > 0))
        return end, found, error

    monkeypatch.setattr(cv2, "calcOpticalFlowPyrLK", watched)
    timed("--people", 1, "--objects", 0, "--threads", 1)
    manifest = starter_bundle().manifest
    start = manifest.relations.window / manifest.keyframe_rate
    first, last = (
        boxes_of(GeneratedScene(1, 0, ["cup"]).entities(t))[0] for t in (start, start + 0.5)
    )
    for points, shifts, found in moves[-3:]:
        # The flow works at half the picture's size.
        inside = ((2 * points > last[:2] + 20) & (2 * points < last[2:] - 20)).all(1)
        assert (inside & found).sum() >= 7
        assert np.median(shifts[inside & found], 0) @ (last - first)[:2] > 0
    assert len(moves) >= 3


def test_a_bundle_is_timed_by_what_it_holds_and_not_by_its_name(tmp_path):
    folder = starter_bundle().folder
    for path in folder.glob("*.onnx"):
        (tmp_path / path.name).symlink_to(path)
    manifest = json.loads((folder / "manifest.json").read_text())
    (tmp_path / "manifest.json").write_text(json.dumps(manifest | {"name": "paper"}))
    timing = timed("--model", tmp_path, "--threads", 1)["timing"]
    assert timing["frames"] == 15 and {"detector", "tracker"} < timing["stages"].keys()


def test_a_video_against_torch_prints_a_table_and_fails_a_missed_target(tmp_path):
    clip = write_video(tmp_path / "[red].mp4", [np.zeros((48, 48, 3), np.uint8)] * 9)
    done = hoiedge("bench", clip, "--seconds", 0.3, "--against", "torch", "--min-fps", 1e9)
    assert done.returncode == 1 and "below --min-fps" in done.stderr
    for text in "48x48", "3 frames", "speed-up", "detector", "p99", "end to end":
        assert text in done.stdout
    assert "[red].mp4" in "".join(done.stdout.split())


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (("--against", "jax"), 2, "--against takes"),
        (("--min-speedup", 2), 2, "--against torch"),
        (("--min-fps", "nan"), 2, "--min-fps"),
        (("--seconds", 0), 2, "--seconds"),
        (("clip.mp4", "--people", 2), 2, "generated scene"),
        (("absent.mp4", "--model", "paper"), 1, "absent.mp4"),
        (("--model", "paper", "--precision", "int4"), 2, "--precision"),
    ],
)
def test_a_wrong_call_is_refused_before_any_work(options, status, message):
    done = hoiedge("bench", *options)
    assert done.returncode == status and message in done.stderr and not done.stdout


def test_agreement_matches_entities_by_place_and_counts_what_one_side_lacks():
    person, cup = Entity(1, "person", (0, 0, 50, 90)), Entity(2, "cup", (40, 40, 60, 60))
    twin, other_cup = replace(person, id=2, box=(1, 0, 50, 90)), replace(cup, id=9)
    extra = Entity(3, "dog", cup.box)
    held, watched = Interaction(person, "hold", cup, 0.9), Interaction(person, "watch", cup, 0.8)
    ours = Result("", 0, 0, (99, 99), (person, cup), (held, watched))
    interactions = Interaction(twin, "hold", other_cup, 0.8), Interaction(twin, "pet", extra, 1)
    theirs = replace(ours, entities=(extra, other_cup, twin), interactions=interactions)
    approx = pytest.approx
    assert agreement([ours], [theirs], 0.5) == Agreement(approx(0.3), approx(0.2), 0.8)
    empty = replace(ours, entities=(), interactions=())
    assert agreement([empty], [theirs], 0.5) == Agreement(None, None, 0)


def test_the_scene_repeats_and_stays_in_the_picture():
    first, second = (GeneratedScene(8, 20, ["person", "cup"]) for _ in range(2))
    assert first.entities(3) == second.entities(3) != first.entities(4)
    boxes = np.array([e.box for time in range(40) for e in first.entities(time)])
    assert boxes.min() >= 0 and (boxes[:, 2:] <= (1280, 720)).all()
    assert sum(entity.gaze is not None for entity in first.entities(0)) == 8
