"""hoiedge beside the pipeline of benchmarks/assembled.py: python -m benchmarks.peer [speed|ids]

Needs `pip install --no-deps trackers pydeprecate`; its own OpenCV would replace ours. The peer only
detects and tracks; hoiedge's times include gaze, interactions and anticipation.
"""

import sys
from itertools import takewhile

import numpy as np
import supervision

from benchmarks.assembled import Assembled, track
from benchmarks.clips import clip
from benchmarks.report import Report
from benchmarks.speed import COFFEE, best, peak_megabytes, run_seconds, seconds_of
from hoiedge import Pipeline
from hoiedge.core.boxes import boxes_of
from hoiedge.kernels import match_boxes

SECONDS = 8


def speed(pipeline, report):
    path = clip(COFFEE)
    usual, ours = (
        run_seconds(one, path) / seconds_of(path)
        for one in (pipeline, Pipeline(device="cpu", detector_rate=2))
    )
    report.note("hoiedge as it comes: times real time", 1 / usual)
    report.note("hoiedge at two detections a second: times real time", 1 / ours)
    default, same_size = Assembled(), Assembled(pipeline.bundle.manifest.detector.resize.size)

    def cost(peer, rate, seconds):
        return best(lambda: list(track(path, peer.detect, rate, seconds)), 1) / seconds

    report.note("times the peer, each as it comes", cost(default, None, 0.1) / usual)
    report.at_least("times the peer at the same rate (800 px)", cost(default, 2, 2) / ours, 4)
    report.note("times the peer at the same rate and size (480 px)", cost(same_size, 2, 2) / ours)
    small = peak_megabytes(sys.executable, "-m", "hoiedge", "run", path)
    large = peak_megabytes(sys.executable, "-m", "benchmarks.assembled", path)
    report.note("peak memory of the peer, MB", large)
    report.at_most("hoiedge's, as a share of that", small / large, 0.5)


def compare(reference, found):
    """How often a reference track's ID changes in `found`, and how many of its boxes are there."""
    latest, switches, matched = {}, 0, 0
    for index, (boxes, ids) in found.items():
        rows, columns = match_boxes(reference[index].xyxy, boxes, 0.5)
        for truth, ours in zip(reference[index].tracker_id[rows], ids[columns], strict=True):
            switches += latest.setdefault(truth, ours) != ours
            latest[truth] = ours
        matched += len(rows)
    return np.array([switches, matched])


def own_tracks(pipeline, path, frames):
    tracks = {}
    for _, result in takewhile(lambda pair: pair[1].time < SECONDS, pipeline.frames(path)):
        if result.frame in frames:
            found = [entity for entity in result.entities if entity.label == "person"]
            tracks[result.frame] = boxes_of(found), np.array([e.id for e in found], int)
    return tracks


def ids(pipeline, report):
    """People only. All use our detector's boxes, so that only the tracking differs."""
    totals = {"hoiedge": 0, "hoiedge, no detection left out": 0, "the peer at the same rate": 0}
    steady = Pipeline(device="cpu", detector_rate=2)

    def people(image):
        found = pipeline.models.detector(image)
        rows = np.array([label == "person" for label in found.labels], bool)
        return supervision.Detections(found.boxes[rows], confidence=found.scores[rows])

    for name in (
        "hikers_backpacks",
        "crowd_marathon",
        "store_aisle_shoppers",
        "portrait_cat_passersby",
        "classroom_sitting",
    ):
        reference = dict(track(clip(name), people, seconds=SECONDS))
        theirs = {k: (t.xyxy, t.tracker_id) for k, t in track(clip(name), people, 2, SECONDS)}
        ours = (own_tracks(one, clip(name), theirs) for one in (pipeline, steady))
        for key, tracks in zip(totals, (*ours, theirs), strict=True):
            totals[key] += compare(reference, tracks)
    for key, (switches, matched) in totals.items():
        report.note(f"{key}: ID switches", switches)
        report.note(f"{key}: reference boxes matched", matched)
    skipping, every = list(totals.values())[:2]
    report.at_most("ID switches added by leaving detections out", skipping[0] - every[0], 0)


def main():
    pipeline, report = Pipeline(device="cpu"), Report()
    for part in (speed, ids):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part(pipeline, report)
    report.finish()


if __name__ == "__main__":
    main()
