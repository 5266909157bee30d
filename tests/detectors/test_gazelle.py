"""A small graph of Gaze-LLE's signature, wrapped, against the same graph run directly."""

import cv2
import numpy as np
import onnx
import pytest

from hoiedge import Entity
from hoiedge.backends.onnx_runtime import CpuEngine
from hoiedge.backends.verify import picture
from hoiedge.bundles.writer import BundleWriter
from hoiedge.core.stage import complete
from hoiedge.errors import InputError
from hoiedge.gaze.follower import Follower
from hoiedge_export.gazelle import load_gazelle, write_gazelle
from tests.backends.real_tensorrt import build_file
from tests.detectors.support import small_gazelle


@pytest.mark.builder
@pytest.mark.parametrize("inout", [True, False])
def test_heatmaps_equal_the_files_own(tmp_path, inout):
    path = small_gazelle(tmp_path / "gazelle.onnx", inout)
    wrapped = load_gazelle(path)
    graph = write_gazelle(wrapped, BundleWriter(tmp_path), "gaze")
    assert all(build_file(tmp_path / variant.file, graph) for variant in graph.variants)
    image = picture(180, 320)
    heads = np.array([[20, 10, 60, 50], [200, 90, 230, 130], [300, -10, 340, 30]], np.float32)
    people = [Entity(k, "person", (0, 0, 320, 180), head=tuple(h)) for k, h in enumerate(heads)]
    followed = complete(Follower(CpuEngine(wrapped.SerializeToString())).step(image, people, {}))

    planes = cv2.resize(image.astype(np.float32), (96, 64)).transpose(2, 0, 1)[None]
    fractions = (heads / np.float32([320, 180, 320, 180])).clip(0, 1)[None]
    direct = CpuEngine(path).run({"image_bgr": planes, "bboxes_x1y1x2y2": fractions})
    for k, person in enumerate(followed):
        expected = cv2.resize(direct["heatmap"][k], (64, 64))
        np.testing.assert_allclose(person.gaze.heatmap, expected, atol=1e-4)
        assert person.gaze.in_frame == (pytest.approx(direct["inout"][k], 1e-4) if inout else None)
    assert len({person.gaze.point for person in followed}) > 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("image_bgr", "images", r"takes images \[1, 3, 64, 96\]"),
        ("[1, heads, 4]", "[1, 1, 4]", r"bboxes_x1y1x2y2 \[1, 1, 4\]"),
        ("heatmap", "logits", r"returns logits \[2, 32, 48\]"),
    ],
)
def test_another_signature_is_refused_naming_ours(tmp_path, old, new, message):
    text = onnx.printer.to_text(onnx.load(small_gazelle(tmp_path / "gazelle.onnx")))
    changed = text.replace(old.replace(" ", ""), new)
    onnx.save(onnx.parser.parse_model(changed), tmp_path / "other.onnx")
    with pytest.raises(InputError, match=rf"{message}.*a Gaze-LLE file takes image_bgr"):
        load_gazelle(tmp_path / "other.onnx")
