"""The starter's detector: DETR, calibrated for INT8 and packed without its weights."""

from collections.abc import Iterable
from pathlib import Path

import onnx

from hoiedge.bundles.hub import HubFile
from hoiedge.bundles.manifest import DEVICES, DetectorSpec, Device, Graph, Precision, Resize, Tiling
from hoiedge.bundles.writer import BundleWriter
from hoiedge.detection.detector import prepare
from hoiedge.sources.recorded import read_frames
from hoiedge_export.detectors.detr import split_backbone, with_planar_normalisation
from hoiedge_export.detectors.transformers import TransformersDetector
from hoiedge_export.detectors.wrapped import dimensions
from hoiedge_export.precision import to_dynamic_int8, to_fp16, to_int8
from hoiedge_export.weightless import WeightStripper

DETR = HubFile(
    "facebook/detr-resnet-50",
    "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81",
)
_RESIZE = Resize("fit", (864, 480), enlargement=1.6)
"""On V-COCO's training pictures at 240p, more enlargement finds no more, and less finds fewer."""
_TILING = Tiling(stride=32, margin=1)
_ROLES = "detector_backbone", "detector"
_MAP = {"rows": (1, 15, 27), "columns": (1, 27, 27)}

Form = tuple[onnx.ModelProto, Precision, tuple[Device, ...]]


def pack_detector(writer: BundleWriter, calibration: Path) -> tuple[DetectorSpec, dict[str, Graph]]:
    detector = TransformersDetector(DETR.repository, DETR.revision, attention="eager")
    fp32 = detector.to_onnx()
    samples = [{"image": prepare(frame.image, _RESIZE)[0]} for frame in read_frames(calibration)]
    feed_forward = [n.name for n in fp32.graph.node if n.op_type == "MatMul" and "/mlp/" in n.name]
    strip = WeightStripper(DETR, fp32)
    int8 = to_dynamic_int8(to_int8(fp32, samples), feed_forward)
    forms: list[Form] = [
        (with_planar_normalisation(strip(int8)), "int8", ("cpu",)),
        (strip(to_fp16(fp32)), "fp16", DEVICES),
        (strip(fp32), "fp32", DEVICES),
        (strip(to_int8(fp32, samples, symmetric=True)), "int8", ("tensorrt",)),
    ]
    spec = DetectorSpec(
        "detector", detector.labels, _RESIZE, 0.4, 0.85, backbone=_ROLES[0], tiling=_TILING
    )
    return spec, _write_halves(writer, forms)


def _write_halves(writer: BundleWriter, forms: Iterable[Form]) -> dict[str, Graph]:
    halves = [
        [
            writer.add(role, half, precision, devices)
            for role, half in zip(_ROLES, split_backbone(model), strict=True)
        ]
        for model, precision, devices in forms
    ]
    backbones, heads = zip(*halves, strict=True)
    return {_ROLES[0]: Graph(backbones, dimensions(_RESIZE) | _MAP), _ROLES[1]: Graph(heads, _MAP)}
