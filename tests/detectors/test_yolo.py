"""Our decoding of each YOLO layout against Ultralytics' own `predict`."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch

from hoiedge.errors import InputError, UsageError
from hoiedge_export.detectors.pack import load_detector
from hoiedge_export.precision import to_fp16
from tests.detectors import support
from tests.detectors.support import LABELS, NAMES, PICTURES, SIZE, seeded_yolo

pytestmark = [pytest.mark.xdist_group("detectors"), pytest.mark.filterwarnings("ignore")]
LOW = 0.25


def assert_predicts_alike(ultralytics, checkpoint, candidate, labels=LABELS, **options):
    model, detector = ultralytics.YOLO(checkpoint), support.detector_of(candidate, LOW)
    for image in PICTURES:
        (theirs,) = model.predict(
            image, imgsz=SIZE[::-1], rect=False, conf=LOW, device="cpu", verbose=False, **options
        )
        found, boxes = detector(image), theirs.boxes
        names = [labels[int(k)] for k in boxes.cls]
        rows, inside = support.assert_same(found, boxes.xyxy, boxes.conf, names)
        if theirs.keypoints is None:
            assert found.heads is None and found.hands is None
            continue
        wrists = theirs.keypoints.data.numpy()[inside, 9:11]
        seen = wrists[..., 2] >= 0.5
        assert seen.any() and not seen.all()
        assert np.isnan(found.hands[rows][~seen]).all() and np.isfinite(found.heads).any()
        ours = found.hands[rows][seen].clip(0, image.shape[1::-1])
        np.testing.assert_allclose(ours, wrists[seen][:, :2], atol=0.05)
    support.assert_fit_for_gpus(candidate)


@pytest.mark.builder
def test_a_checkpoint(ultralytics, tmp_path):
    checkpoint = seeded_yolo(tmp_path / "Best Model.PT", "yolo11n.yaml")
    neighbour = checkpoint.with_suffix(".onnx")
    neighbour.write_text("the user's own")
    candidate = load_detector(checkpoint, SIZE)
    assert neighbour.read_text() == "the user's own"
    assert_predicts_alike(ultralytics, checkpoint.rename(tmp_path / "best.pt"), candidate)


@pytest.mark.builder
@pytest.mark.parametrize(
    ("architecture", "pose", "options"),
    [
        pytest.param(None, False, {"dynamic": True, "opset": 12}, id="raw, any size"),
        pytest.param(None, False, {"nms": True, "iou": 0.5}, id="with suppression"),
        pytest.param(None, True, {"opset": 19}, id="pose"),
        pytest.param(None, True, {"nms": True, "conf": LOW}, id="pose with suppression"),
        pytest.param("yolo26n.yaml", False, {"nms": False}, id="end to end"),
        pytest.param("yolo26n-pose.yaml", True, {"nms": False}, id="pose end to end"),
    ],
)
def test_each_onnx_layout(ultralytics, tmp_path, architecture, pose, options):
    checkpoint = seeded_yolo(tmp_path / "model.pt", architecture, pose)
    path = ultralytics.YOLO(checkpoint).export(
        format="onnx", imgsz=SIZE[::-1], simplify=False, **{"opset": 17, **options}
    )
    settings = {"nms": False} if architecture else {"iou": options.get("iou", 0.7)}
    assert_predicts_alike(ultralytics, checkpoint, load_detector(path), **settings)


@pytest.mark.builder
@pytest.mark.parametrize("count", [3, 1], ids=["three classes", "one class, so six columns"])
def test_legacy_yolov5(ultralytics, tmp_path, count):
    path = tmp_path / "legacy.onnx"
    checkpoint = support.legacy_yolo(path, NAMES[:count])
    with pytest.raises(UsageError, match="--detector-classes"):
        load_detector(path)
    with pytest.raises(InputError, match="no YOLO layout for 5 classes"):
        load_detector(path, labels=list("abcde"))
    model = onnx.load(path)
    onnx.helper.set_model_props(model, {"stride": "32", "names": str(list(NAMES[:count]))})
    onnx.save(model, path)
    assert_predicts_alike(ultralytics, checkpoint, load_detector(path), iou=0.45)


def test_onnx_is_wrapped_without_pytorch_or_ultralytics(small_yolo, tmp_path):
    script = """
import sys, pathlib
sys.modules.update(torch=None, ultralytics=None)
from hoiedge.bundles.writer import BundleWriter
from hoiedge_export.detectors.pack import load_detector, write_detector
print(write_detector(load_detector(sys.argv[1]), BundleWriter(pathlib.Path(sys.argv[2])))[0].labels)
"""
    command = [sys.executable, "-c", script, small_yolo, tmp_path]
    assert subprocess.check_output(command, text=True).strip() == str(LABELS)


def test_a_checkpoint_cannot_run_code(ultralytics, tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    torch.save({"model": Touch()}, tmp_path / "odd.pt")
    with pytest.raises(InputError, match=r"cannot export .*odd\.pt"):
        load_detector(tmp_path / "odd.pt")
    assert not (tmp_path / "touched").exists()


def test_the_switches_are_the_ones_that_ultralytics_reads(ultralytics):
    utils = ultralytics.utils
    assert utils.SAFE_LOAD and not utils.AUTOINSTALL and not utils.ONLINE


def test_a_half_precision_export_is_refused_by_that_name(ultralytics, tmp_path):
    path = ultralytics.YOLO(seeded_yolo(tmp_path / "model.pt")).export(
        format="onnx", imgsz=SIZE[::-1], simplify=False, opset=17, half=True
    )
    with pytest.raises(InputError, match="not in FP32; export it again without half=True"):
        load_detector(path)


def test_files_that_are_no_detector_are_refused(small_yolo, tmp_path):
    def changed(edit):
        model = onnx.load(small_yolo)
        onnx.save(edit(model) or model, tmp_path / "changed.onnx")
        return tmp_path / "changed.onnx"

    def segmenting(model):
        next(note for note in model.metadata_props if note.key == "task").value = "segment"

    def batched(model):
        model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 8

    for edit, message in (segmenting, "detect or pose"), (batched, "batch of 1"), (to_fp16, "FP32"):
        with pytest.raises(InputError, match=message):
            load_detector(changed(edit))
    for name, message in ("text.onnx", "as ONNX"), ("a.engine", "neither .pt nor .onnx"):
        (tmp_path / name).write_text("not a model")
        with pytest.raises(InputError, match=message):
            load_detector(tmp_path / name)
    with pytest.raises(InputError, match="no detector file"):
        load_detector("yolo11n.pt")
    with pytest.raises(UsageError, match="takes only 160x128"):
        load_detector(small_yolo, (640, 640))
    with pytest.raises(UsageError, match="multiples of 32"):
        load_detector(small_yolo.with_suffix(".pt"), (100, 100))
