"""An INT8 detector goes into a bundle only if it behaves as the FP32 graph does."""

import numpy as np
import pytest

from hoiedge.bundles.manifest import Resize
from hoiedge.bundles.writer import BundleWriter
from hoiedge_export.detectors import pack
from hoiedge_export.detectors.wrapped import WrappedDetector
from tests.backends.graphs import parse

_GRAPH = """g (uint8[1, 32, 32, 3] image)
    => (float[20, 4] boxes, float[20] scores, int64[20] classes) {
    boxes = Identity(b)
    scores = Identity(s)
    classes = Identity(c)
}"""
BOXES = np.array([[k / 20, 0.1, (k + 1) / 20, 0.9] for k in range(20)])


def graph(confident=0.95, weak=0.05, boxes=BOXES, label=0):
    """Ten detections of each score."""
    scores = np.r_[np.broadcast_to(confident, 10), np.broadcast_to(weak, 10)]
    return parse(_GRAPH, b=np.float32(boxes), s=np.float32(scores), c=np.full(20, label))


@pytest.mark.parametrize(
    ("exact", "quantised", "high", "kept"),
    [
        pytest.param({}, {"confident": 0.9, "boxes": BOXES + 0.004}, 0.85, True, id="close"),
        pytest.param(
            {"confident": [0.86, 0.84] * 5},
            {"confident": [0.84, 0.86] * 5},
            0.85,
            True,
            id="as many cross the threshold each way",
        ),
        pytest.param({}, {"confident": 0.41}, 0.85, False, id="starts no track"),
        pytest.param({}, {"confident": 0.41}, 0.4, False, id="far less sure"),
        pytest.param({}, {"confident": [0.95, 0.84] * 5}, 0.85, False, id="starts half the tracks"),
        pytest.param({}, {"weak": 0.95}, 0.85, False, id="false positives"),
        pytest.param({}, {"label": 1}, 0.85, False, id="another class"),
        pytest.param({}, {"boxes": BOXES * [1, 1, 1, 0.4]}, 0.85, False, id="other boxes"),
        pytest.param({"confident": 0.1}, {"confident": 0.1}, 0.85, False, id="nothing to compare"),
    ],
)
def test_int8_is_kept_or_left_out(tmp_path, monkeypatch, exact, quantised, high, kept):
    monkeypatch.setattr(pack, "to_int8", lambda *_, **__: graph(**quantised))
    labels, resize = ("person", "cup"), Resize("stretch", (32, 32))
    candidate = WrappedDetector(graph(**exact), labels, resize, 0.4, high, 0.7)
    frames = [np.zeros((200, 200, 3), np.uint8)]
    _, written = pack.write_detector(candidate, BundleWriter(tmp_path), calibration=frames)
    assert sum(variant.precision == "int8" for variant in written.variants) == 2 * kept
