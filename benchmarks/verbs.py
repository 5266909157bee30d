"""The starter's verbs on HICO-DET's test split, with true boxes: python -m benchmarks.verbs"""

from benchmarks.report import DATA, Report
from hoiedge_export.starter import weights
from hoiedge_export.starter.photos import read_lines
from hoiedge_export.starter.train_verbs import batches_of, mean_ap


def main():
    network, verbs = weights.verbs()
    photos = verbs.photos(read_lines(DATA, "hico_det", "test"), 0)
    report = Report()
    score = mean_ap(network, verbs, list(batches_of(photos, limit=10**6)))
    report.at_least("11-point mAP over HICO's verbs and classes, all pairs", 100 * score, 42)
    report.finish()


if __name__ == "__main__":
    main()
