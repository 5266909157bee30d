"""How long VidHOI's 23,000 validation keyframes take to score: python -m benchmarks.metrics

The keyframes are those of the parity file, repeated. Times are of one core.
"""

import json
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

from benchmarks.report import Report
from hoiedge.evaluation.evaluate import Evaluation
from hoiedge.formats.datasets.reading import Reader
from tests.evaluation.parity import as_lines, as_pairs, modes, score

KEYFRAMES = 23_000
PER_VIDEO = 28


def from_files(keyframes):
    """With every probability in the file, as `hoiedge run --threshold 0` writes it."""
    with TemporaryDirectory() as folder:
        said, true = Path(folder, "said.jsonl"), Path(folder, "true.jsonl")
        with said.open("w") as predictions, true.open("w") as labels:
            for number, keyframe in enumerate(islice(cycle(keyframes), KEYFRAMES)):
                video, time = divmod(number, PER_VIDEO)
                lines = as_lines(keyframe, f"{video}.mp4", time)
                for file, line in zip((predictions, labels), lines, strict=True):
                    print(json.dumps(line), file=file)
        start = process_time()
        scores = Evaluation(Reader().read([true])).of_file(said, None)[0]
        assert scores.keyframes == KEYFRAMES
        return process_time() - start, said.stat().st_size


def main():
    report = Report()
    for mode, case in modes().items():
        keyframes = list(map(as_pairs, case["keyframes"]))
        start = process_time()
        score(islice(cycle(keyframes), KEYFRAMES))
        report.at_most(f"all measures, {mode}, seconds", process_time() - start, 10)
    seconds, size = from_files(modes()["detection"]["keyframes"])
    report.at_most(f"reading {size / 1e6:.0f} MB of predictions too, seconds", seconds, 30)
    report.finish()


if __name__ == "__main__":
    main()
