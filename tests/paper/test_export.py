"""Export as users call it, on narrow checkpoints."""

import json
import os
import shutil

import numpy as np
import pytest
import torch

from hoiedge import Entity, Gaze, Pipeline
from hoiedge.bench.agreement import agreement
from hoiedge.bench.measure import measure
from hoiedge.bench.scene import GeneratedScene
from hoiedge.bench.workloads import generated
from hoiedge.core.clocks import Stopwatch
from hoiedge.core.stage import complete
from hoiedge.errors import InputError
from hoiedge.sources.recorded import read_frames
from hoiedge_export.calibration import sample_frames
from hoiedge_export.paper import samples
from hoiedge_export.paper.config import ACTION_GENOME, VIDHOI
from hoiedge_export.paper.export import export_paper
from hoiedge_export.paper.reference import Reference
from hoiedge_export.paper.weights import checkpoints, load_transformer
from tests.paper.support import GivenFeatures, keyframe_of, small, small_checkpoints
from tests.support import hoiedge, read_lines, write_lines, write_video

pytestmark = pytest.mark.xdist_group("paper")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Checkpoints for two horizons, and a clip with its tracks."""
    folder = tmp_path_factory.mktemp("small")
    small_checkpoints(folder / "weights", small(window=4, temporal_layers=3), (0, 3))
    scene = GeneratedScene(1, 2, VIDHOI.classes)
    write_video(folder / "clip.mp4", [scene.frame(t)[::4, 280::4].copy() for t in range(3)], 1)
    entities = [entity.to_dict() for entity in scene.entities(0, (250, 180), gaze=False)]
    write_lines(folder / "tracks.jsonl", [{"time": t, "entities": entities} for t in range(3)])
    return folder


@pytest.fixture(scope="module")
def exported(folder):
    done = hoiedge(
        *("export", "paper", "--weights", folder / "weights", "--output", folder / "bundle"),
        *("--horizons", "3, 0", "--gaze", "none", "--calibration", folder / "clip.mp4"),
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def test_export_reports_every_graph_and_the_classes_out_of_reach(exported):
    rows = {tuple(line.split()[:2]) for line in exported.stdout.splitlines()}
    roles = "backbone", "regions", "spatial_0", "temporal_0", "spatial_3", "temporal_3"
    assert {(role, p) for role in roles for p in ("fp32", "fp16", "int8")} <= rows
    assert "guitar" in exported.stderr and "bicycle" not in exported.stderr


def test_each_device_has_its_default_precision(exported, folder):
    bundle = Pipeline(folder / "bundle", "cpu").bundle
    for role in "backbone", "temporal_3":
        defaults = [
            bundle.variant(role, device).precision for device in ("cpu", "cuda", "tensorrt")
        ]
        assert defaults == ["int8", "fp16", "fp16"]


def test_a_wider_class_keeps_the_detectors_kinds_of_it(exported, folder):
    kept = Pipeline(folder / "bundle", "cpu", classes="fruits,cellphone").settings.classes
    assert {"apple", "banana", "cell_phone"} <= kept and "carrot" not in kept


def test_run_gives_all_horizons_or_those_chosen(exported, folder):
    def scores(*options):
        output = folder / "out.jsonl"
        done = hoiedge(
            *("run", folder / "clip.mp4", "--model", folder / "bundle", "--output", output),
            *("--tracks", folder / "tracks.jsonl", "--predicates", "above", "--threshold", 0),
            *options,
        )
        assert done.returncode == 0, done.stderr
        return {
            (i["horizon"], i["object"]): i["score"] for i in read_lines(output)[-1]["interactions"]
        }

    both = scores()
    assert both[3, 2] > both[0, 2]  # by the bias that tells the two checkpoints apart
    assert scores("--horizons", 3) == {key: both[key] for key in ((3, 2), (3, 3))}


def test_bench_compares_a_bundle_with_its_checkpoints(exported, folder):
    command = "bench", "--model", folder / "bundle", "--against", "torch", "--seconds", 1
    assert "--weights" in hoiedge(*command).stderr
    options = "--weights", folder / "weights", "--precision", "fp32", "--min-speedup", 1e6, "--json"
    done = hoiedge(*command, *options)
    assert done.returncode == 1 and "below --min-speedup" in done.stderr
    report = json.loads(done.stdout)
    reference = report["reference"]
    assert 0 < reference["agreement"]["largest_difference"] < 1e-4
    calls = [r["timing"]["stages"]["backbone"]["calls"] for r in (report, reference)]
    assert calls == [1, 4]


def test_before_a_fixed_camera_int8_works_on_parts_and_fp32_stays_whole(exported, folder):
    scene = GeneratedScene(1, 2, VIDHOI.classes, fixed=True)

    def run(precision, incremental):
        pipeline = Pipeline(
            folder / "bundle", "cpu", precision=precision, incremental=incremental, threshold=0
        )
        return measure(pipeline.models, pipeline.settings, generated(scene, 2, 1, 1, False, True))

    (parts, found), (whole, expected) = run("int8", True), run("int8", False)
    assert parts.recomputed < 0.6 and whole.recomputed == 1
    assert agreement(found, expected, 0).largest_difference < 0.02
    assert run("fp32", True)[1] == run("fp32", False)[1]


def random_keyframes(rng, count):
    labels = ["person"] * 3 + ["cup", "dog"]
    presence = rng.uniform(0.3, 0.9)
    for _ in range(count):
        entities = []
        for id in rng.permutation(len(labels)).tolist():
            corner = rng.uniform(-10, 80, 2)
            gaze = Gaze((0, 0), heatmap=rng.random((64, 64))) if rng.random() < 0.7 else None
            box = (*corner, *(corner + rng.uniform(11, 50, 2)))
            if rng.random() < presence:
                entities.append(Entity(id, labels[id], box, gaze=gaze))
        yield keyframe_of(np.zeros((9, 9, 3), np.uint8), entities if rng.random() < 0.85 else [])


def test_cached_equals_uncached_as_tracks_come_and_go(exported, folder):
    model = GivenFeatures(Pipeline(folder / "bundle", "cpu", precision="fp32").models.relations)
    sources = checkpoints(folder / "weights", [0, 3], gaze=False).transformers
    transformers = [load() for load in sources.values()]
    for seed in range(12):
        rng = np.random.default_rng(seed)
        cache, uncached = model.new_cache(), Reference(None, transformers)
        for keyframe in random_keyframes(rng, 14):
            rows = len(keyframe.entities) + len(keyframe.pair_keys)
            model.visual = rng.random((rows, 512), np.float32)
            found = complete(model.step(keyframe, cache, Stopwatch()))
            np.testing.assert_allclose(found, uncached.step(keyframe, model.visual), atol=2e-5)
        assert len(cache.window) == 4


def test_action_genome_exports_with_one_attention_predicate_a_pair(tmp_path):
    weights = checkpoints(small_checkpoints(tmp_path / "w", small(ACTION_GENOME)), [0], gaze=False)
    export_paper(weights, tmp_path / "bundle", None)
    entities = [Entity(1, "person", (0, 0, 30, 60)), Entity(2, "cup", (20, 20, 40, 40))]
    stream = Pipeline(tmp_path / "bundle", "cpu", threshold=0).stream()
    result = stream.push(np.zeros((64, 64, 3), np.uint8), 0, entities)
    scores = {i.predicate: i.score for i in result.interactions}
    assert scores.keys() >= set(ACTION_GENOME.predicates)
    assert scores["looking_at"] + scores["not_looking_at"] + scores["unsure"] == pytest.approx(1)


def test_missing_files_are_all_named_with_their_source(folder):
    with pytest.raises(InputError, match=r"f1_final.*f7_final.*model_videoatttarget.*github\.com"):
        checkpoints(folder / "weights")


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_bad_checkpoints_are_refused(folder, tmp_path):
    good, path = folder / "weights" / "sttrangaze" / "f0_final.pt", tmp_path / "f0_final.pt"
    state = torch.load(good)
    for content, message in (
        ({"weight": Payload(tmp_path / "ran")}, "unsafe"),
        ([1, 2], "no state dict"),
        ({"weight": torch.zeros(1)}, "not a gaze transformer"),
        (state | {"subj_fc.weight": torch.zeros(3)}, "not a gaze transformer"),
        (state | {"extra": torch.zeros(1)}, "extra"),
        ({k: v for k, v in state.items() if k != "obj_fc.bias"}, "obj_fc.bias"),
        (state | {"obj_fc.bias": state["obj_fc.bias"] * np.nan}, "not finite"),
    ):
        torch.save(content, path)
        with pytest.raises(InputError, match=message):
            load_transformer(path)
    assert not (tmp_path / "ran").exists()
    os.truncate(shutil.copy(good, path), 1000)
    with pytest.raises(InputError, match="damaged"):
        load_transformer(path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "--weights"),
        (("--weights", ".", "--precision", "INT8"), "--calibration"),
        (("--seeded", "--horizons", "soon"), "--horizons"),
        (("--seeded", "--device", "tpu"), "--device"),
    ],
)
def test_a_wrong_call_is_refused(tmp_path, options, message):
    done = hoiedge("export", "paper", "--output", tmp_path / "bundle", *options)
    assert done.returncode == 2 and message in done.stderr


def test_calibration_frames_span_the_video_and_differ_from_those_checked(tmp_path):
    clip = write_video(tmp_path / "c.mp4", [np.full((32, 48, 3), v, np.uint8) for v in range(250)])
    calibration, checked = samples.split_frames(sample_frames([read_frames(clip)]))
    levels = [{int(frame.mean()) for frame in frames} for frames in (calibration, checked)]
    assert [len(found) for found in levels] == [16, 2] and not levels[0] & levels[1]
    assert min(levels[0]) < 10 and max(levels[0]) > 235


def test_export_starter_writes_a_bundle_that_loads(tmp_path):
    assert hoiedge("export", "starter", "--output", tmp_path / "starter").returncode == 0
    assert Pipeline(tmp_path / "starter", "cpu").bundle.manifest.name == "starter"
