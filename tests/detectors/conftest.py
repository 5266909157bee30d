import pytest

from tests.detectors.support import SIZE, import_ultralytics, seeded_yolo


@pytest.fixture(scope="session")
def ultralytics(tmp_path_factory):
    return import_ultralytics(tmp_path_factory.mktemp("settings"))


@pytest.fixture(scope="session")
def small_yolo(ultralytics, tmp_path_factory):
    """A very small detector as ONNX, with its checkpoint beside it."""
    checkpoint = seeded_yolo(tmp_path_factory.mktemp("yolo") / "small.pt")
    ultralytics.YOLO(checkpoint).export(format="onnx", imgsz=SIZE[::-1], simplify=False, opset=17)
    return checkpoint.with_suffix(".onnx")
