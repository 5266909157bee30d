"""Builds every TensorRT engine of some bundles with TensorRT-RTX, which needs no GPU.

python -m benchmarks.engines starter paper-bundle
"""

import sys
from time import process_time

from benchmarks.report import Report
from hoiedge.bundles.starter import open_model
from tests.backends.real_tensorrt import build_bundle


def main():
    report = Report()
    for bundle in map(open_model, sys.argv[1:] or ["starter"]):
        for role in bundle.manifest.graphs:
            start, precisions = process_time(), sorted(build_bundle(bundle, [role]))
            name = f"{bundle.manifest.name}: {role} in {', '.join(precisions)}, CPU seconds"
            report.note(name, process_time() - start)


if __name__ == "__main__":
    main()
