"""The starter's detector in each GPU precision, on the CPU: python -m benchmarks.detector_fp16

Every FP16 tensor is really rounded, as on a GPU.
"""

import onnx
from msgspec.structs import replace

from benchmarks.coco import box_ap
from benchmarks.report import DATA, Report
from hoiedge.backends.onnx_runtime import CpuEngine
from hoiedge.bundles.starter import starter_bundle
from hoiedge.detection.detector import Detector
from hoiedge_export.precision import with_fp16_rounding


def main():
    bundle, report, scores = starter_bundle(), Report(), {}
    spec = replace(bundle.manifest.detector, low=0.0, overlap=1.0)
    for precision in "fp32", "fp16", "int8":
        paths = (bundle.path(bundle.variant(role, "tensorrt", precision)) for role in spec.roles)
        backbone, rest = (
            CpuEngine(with_fp16_rounding(onnx.load(path)).SerializeToString()) for path in paths
        )
        detector = Detector(rest, spec, backbone)
        scores[precision] = box_ap(detector, DATA / "coco")
        report.note(f"AP of {precision}", scores[precision])
    report.at_most("FP16's distance from FP32, in AP", abs(scores["fp32"] - scores["fp16"]), 0.5)
    report.finish()


if __name__ == "__main__":
    main()
