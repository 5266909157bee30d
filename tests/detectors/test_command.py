"""`hoiedge export` with the user's detectors and gaze models, through to results."""

import shutil

import numpy as np
import pytest

from hoiedge import Entity, Pipeline
from hoiedge_export.paper.config import VIDHOI
from tests.detectors.support import PICTURES, legacy_yolo, small_gazelle
from tests.paper.support import small, small_checkpoints
from tests.support import hoiedge

PERSON = Entity(1, "person", (20, 10, 120, 130), head=(50, 10, 90, 50))


def export(kind, folder, *options):
    done = hoiedge("export", kind, "--output", folder, *options)
    assert done.returncode == 0, done.stderr
    return Pipeline(folder, "cpu", threshold=0), done.stderr


def test_the_starter_takes_a_yolo_and_gazelle(small_yolo, tmp_path):
    gaze = small_gazelle(tmp_path / "gazelle.onnx")
    pipeline, log = export("starter", tmp_path / "b", "--detector", small_yolo, "--gaze", gaze)
    assert "spatial predicates only: fork_lift" in log
    assert str(tmp_path) not in (tmp_path / "b" / "manifest.json").read_text()
    labels = {e.label for e in pipeline.stream().push(PICTURES[0], 0).entities}
    assert labels and labels <= {"person", "mug", "fork_lift"}

    given = [
        PERSON,
        Entity(2, "mug", (100, 60, 120, 80)),
        Entity(3, "fork_lift", (110, 10, 230, 130)),
    ]
    result = pipeline.stream().push(PICTURES[0], 0, given)
    assert result.entities[0].gaze.heatmap.shape == (64, 64)
    said = [{i.predicate for i in result.interactions if i.object.id == k} for k in (2, 3)]
    assert {"hold", "watch"} <= said[0] and "hold" in said[1] and "drink_with" not in said[1]


def test_without_gaze_the_starter_still_finds_interactions(tmp_path):
    pipeline, _ = export("starter", tmp_path / "b", "--gaze", "None")
    result = pipeline.stream().push(PICTURES[0], 0, [PERSON, Entity(2, "cup", (100, 60, 120, 80))])
    assert result.entities[0].gaze is None
    assert "hold" in {i.predicate for i in result.interactions}


def test_the_paper_takes_its_authors_detectors(ultralytics, tmp_path):
    weights = small_checkpoints(tmp_path / "weights", small())
    (weights / "yolov5").mkdir()
    legacy_yolo(weights / "yolov5" / "vidor_yolov5l.onnx", VIDHOI.classes)
    legacy_yolo(weights / "yolov5" / "crowdhuman_yolov5m.onnx", ("person", "head"))
    options = "--weights", weights, "--horizons", 0, "--device", "cpu"
    gaze = small_gazelle(tmp_path / "gazelle.onnx")
    pipeline, log = export("paper", tmp_path / "b", *options, "--gaze", gaze)
    assert "out of the detector's reach" not in log
    manifest = pipeline.bundle.manifest
    assert (len(manifest.detector.labels), manifest.detector.high) == (78, 0.4)
    assert "person" not in manifest.graphs

    found = pipeline.models.gaze.head_detector(PICTURES[0])
    heads = found.boxes[np.array(found.labels) == "head"]
    left, top, right, bottom = heads[0].tolist()
    person = Entity(1, "person", (left - 5, top - 1, right + 5, bottom + 100))
    result = pipeline.stream().push(PICTURES[0], 0, [person, Entity(2, "guitar", (0, 0, 50, 50))])
    assert list(result.entities[0].head) in heads.tolist() and result.entities[0].gaze
    assert len(result.interactions) == len(VIDHOI.predicates)

    shutil.move(weights / "yolov5" / "vidor_yolov5l.onnx", tmp_path)
    pipeline, log = export("paper", tmp_path / "c", *options, "--gaze", "starter")
    assert "vidor_yolov5l.pt is passed over" in log and "guitar" in log
    assert pipeline.stream().push(PICTURES[0], 0, [person]).entities[0].skeleton is not None


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (("--gaze", "YOLO"), 1, "a Gaze-LLE file takes image_bgr"),
        (("--gaze", "absent.onnx"), 1, "no gaze model"),
        (("--gaze", "chong"), 2, "--gaze takes"),
        (("--head-detector", "YOLO"), 1, "no class `head`"),
        (("--detector", "YOLO", "--detector-classes", "a, b, c"), 1, "no class for people"),
        (("--detector", "YOLO", "--detector-size", "big"), 2, "640x384"),
        (("--detector-size", "640x384"), 2, "--detector"),
    ],
)
def test_a_wrong_choice_leaves_no_bundle(small_yolo, tmp_path, options, status, message):
    options = (small_yolo if word == "YOLO" else word for word in options)
    done = hoiedge("export", "starter", "--output", tmp_path / "b", *options)
    assert done.returncode == status and message in done.stderr
    assert not list(tmp_path.iterdir())
