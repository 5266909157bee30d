"""The C kernel against NumPy and SciPy: python -m benchmarks.kernels"""

import timeit

import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks.report import Report
from hoiedge.kernels import assign, match_boxes

MIN_IOU = 0.2


def numpy_and_scipy(a, b):
    width = np.minimum(a[:, None, 2], b[:, 2]) - np.maximum(a[:, None, 0], b[:, 0])
    height = np.minimum(a[:, None, 3], b[:, 3]) - np.maximum(a[:, None, 1], b[:, 1])
    shared = np.maximum(width, 0) * np.maximum(height, 0)
    area_a, area_b = ((x[:, 2] - x[:, 0]) * (x[:, 3] - x[:, 1]) for x in (a, b))
    iou = shared / (area_a[:, None] + area_b - shared)
    iou[iou < MIN_IOU] = 0
    rows, columns = linear_sum_assignment(iou, maximize=True)
    kept = iou[rows, columns] > 0
    return rows[kept], columns[kept]


def scene(rng, count):
    """Upright boxes in a 1080p frame, and the same a moment later."""
    corner, width = rng.uniform(0, (1920, 1080), (count, 2)), rng.uniform(20, 80, (count, 1))
    a = np.hstack([corner, corner + width * (1, 2.5)])
    b = rng.permutation(a + rng.normal(0, 0.1, a.shape) * width)
    return a.astype(np.float32), b.astype(np.float32)


def speedup(ours, theirs, problems):
    def seconds(solve):
        def run():
            for problem in problems:
                solve(*problem)

        number = max(1, int(0.01 / timeit.timeit(run, number=1)))
        return min(timeit.repeat(run, number=number, repeat=5)) / number

    return seconds(theirs) / seconds(ours)


def main():
    rng, report = np.random.default_rng(0), Report()
    for count in (5, 20, 100, 500):
        scenes = [scene(rng, count) for _ in range(8)]
        ratio = speedup(lambda a, b: match_boxes(a, b, MIN_IOU), numpy_and_scipy, scenes)
        report.at_least(f"{count} boxes, times NumPy + SciPy", ratio, 5)
    for shape in ((5, 5), (20, 20), (100, 100), (500, 500), (100, 500), (500, 100)):
        ratio = speedup(assign, linear_sum_assignment, [(rng.random(shape),) for _ in range(8)])
        report.at_least(f"{shape[0]} x {shape[1]} assignment, times SciPy", ratio, 1)
    report.finish()


if __name__ == "__main__":
    main()
