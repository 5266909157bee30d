"""The starter's detector: DETR, calibrated for INT8 and packed without its weights."""

from pathlib import Path

from hoiedge.bundles.hub import HubFile
from hoiedge.bundles.manifest import DetectorSpec, Graph, Resize
from hoiedge.bundles.writer import BundleWriter
from hoiedge.detection.detector import prepare
from hoiedge.sources.recorded import read_frames
from hoiedge_export.detectors.transformers import TransformersDetector
from hoiedge_export.detectors.wrapped import dimensions
from hoiedge_export.precision import to_dynamic_int8, to_fp16, to_int8
from hoiedge_export.weightless import WeightStripper

DETR = HubFile(
    "facebook/detr-resnet-50",
    "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81",
)
_RESIZE = Resize("fit", (864, 480))


def pack_detector(writer: BundleWriter, calibration: Path) -> tuple[DetectorSpec, Graph]:
    detector = TransformersDetector(DETR.repository, DETR.revision, attention="eager")
    fp32 = detector.to_onnx()
    samples = [{"image": prepare(frame.image, _RESIZE)[0]} for frame in read_frames(calibration)]
    feed_forward = [n.name for n in fp32.graph.node if n.op_type == "MatMul" and "/mlp/" in n.name]
    strip = WeightStripper(DETR, fp32)
    int8 = to_dynamic_int8(to_int8(fp32, samples), feed_forward)
    variants = (
        writer.add("detector", strip(int8), "int8", ("cpu",)),
        writer.add("detector", strip(to_fp16(fp32)), "fp16"),
        writer.add("detector", strip(fp32)),
        writer.add(
            "detector", strip(to_int8(fp32, samples, symmetric=True)), "int8", ("tensorrt",)
        ),
    )
    spec = DetectorSpec("detector", detector.labels, _RESIZE, low=0.4, high=0.85)
    return spec, Graph(variants, dimensions(_RESIZE))
