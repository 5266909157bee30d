"""The starter's detector in INT8 against FP32, by COCO AP: python -m benchmarks.detector"""

from msgspec.structs import replace

from benchmarks.coco import box_ap
from benchmarks.report import DATA, Report
from hoiedge import Pipeline
from hoiedge.detection.detector import Detector


def main():
    report, scores = Report(), {}
    for precision in ("fp32", "int8"):
        pipeline = Pipeline(device="cpu", precision=precision)
        unfiltered = replace(pipeline.bundle.manifest.detector, low=0, overlap=1)
        scores[precision] = box_ap(Detector.load(pipeline.engines, unfiltered), DATA / "coco")
        report.note(f"{precision}: AP", scores[precision])
    report.at_most("AP lost to INT8", scores["fp32"] - scores["int8"], 1)
    report.finish()


if __name__ == "__main__":
    main()
