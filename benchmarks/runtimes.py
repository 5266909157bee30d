"""OpenVINO against ONNX Runtime on the heaviest graphs: python -m benchmarks.runtimes

Needs `pip install --no-deps openvino`, which leaves out its telemetry.
"""

import openvino

from benchmarks.clips import clip
from benchmarks.report import Report
from benchmarks.speed import COFFEE, best
from hoiedge.backends.onnx_runtime import CpuEngine, usable_cores
from hoiedge.bench.seeded import seeded_paper
from hoiedge.bundles.bundle import Bundle
from hoiedge.bundles.starter import starter_bundle
from hoiedge.detection.detector import prepare
from hoiedge.sources.recorded import first_frame


def compare(report, bundle, role, precision, image):
    path = bundle.path(bundle.variant(role, "cpu", precision))
    ours, core = CpuEngine(path), openvino.Core()
    model = core.read_model(path)
    model.reshape(list(image.shape))  # it is quickest at a fixed size
    theirs = core.compile_model(model, "CPU", {"INFERENCE_NUM_THREADS": usable_cores()})
    offered = dict.fromkeys(ours.inputs, image)
    report.note(f"{role}, {precision}: ONNX Runtime, ms", 1e3 * best(lambda: ours.run(offered), 5))
    report.note(f"{role}, {precision}: OpenVINO, ms", 1e3 * best(lambda: theirs(image), 5))


if __name__ == "__main__":
    frame, starter = first_frame(clip(COFFEE)).image, starter_bundle()
    paper = Bundle.open(seeded_paper("cpu"))
    small, large = (
        prepare(frame, spec.resize)[0]
        for spec in (starter.manifest.detector, paper.manifest.relations)
    )
    for precision in ("int8", "fp32"):
        compare(Report(), starter, "detector_backbone", precision, small)
        compare(Report(), paper, "backbone", precision, large if precision == "int8" else frame)
