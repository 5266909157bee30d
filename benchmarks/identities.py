"""How well people keep their IDs: python -m benchmarks.identities --help

Needs `pip install --no-deps trackeval trackers pydeprecate`; their own OpenCV would replace ours.
"""

from dataclasses import replace
from itertools import product
from typing import Annotated
from unittest.mock import patch

import numpy as np
import supervision
import typer
from trackeval.metrics import HOTA, Identity

from benchmarks.assembled import track
from benchmarks.clips import clip, ids
from benchmarks.report import DATA, Report
from hoiedge import Pipeline
from hoiedge.core.boxes import boxes_of, iou, sizes
from hoiedge.kernels import match_boxes
from hoiedge.sources.recorded import read_frames
from hoiedge.tracking import people
from hoiedge.tracking.tracker import Tracker

SEQUENCES = sorted((DATA / "mot15").glob("*.mp4"))


def labels(path):
    """Per frame: the boxes and IDs in a file of MOT's ten columns."""
    rows = np.loadtxt(path, delimiter=",")
    rows = rows[rows[:, 6] != 0]
    rows[:, 4:6] += rows[:, 2:4]
    frames = (rows[rows[:, 0] == frame + 1] for frame in range(int(rows[:, 0].max())))
    return [(frame[:, 2:6], frame[:, 1].astype(int)) for frame in frames]


def scores(truth, found):
    """HOTA and IDF1. Small people have no labels, so small boxes that match none are left out."""
    least = 0.8 * np.percentile(np.concatenate([sizes(boxes)[:, 1] for boxes, _ in truth]), 5)
    kept = []
    for (labelled, _), (boxes, numbers) in zip(truth, found, strict=True):
        counted = sizes(boxes)[:, 1] >= least
        counted[match_boxes(labelled, boxes, 0.5)[1]] = True
        kept.append((boxes[counted], numbers[counted]))
    overlaps = [iou(a[:, None], b) for (a, _), (b, _) in zip(truth, kept, strict=True)]
    data = {"similarity_scores": overlaps}
    for name, frames in (("gt", truth), ("tracker", kept)):
        every = np.concatenate([numbers for _, numbers in frames])
        known = np.unique(every)
        data[f"{name}_ids"] = [np.searchsorted(known, numbers) for _, numbers in frames]
        data[f"num_{name}_ids"], data[f"num_{name}_dets"] = len(known), len(every)
    identity = Identity({"PRINT_CONFIG": False}).eval_sequence(data)
    return HOTA().eval_sequence(data)["HOTA"].mean(), identity["IDF1"]


def people_of(entities):
    found = [entity for entity in entities if entity.label == "person"]
    return boxes_of(found), np.array([entity.id for entity in found], int)


def ours(pipeline, path):
    return (people_of(result.entities) for _, result in pipeline.frames(path))


def bytetrack(pipeline, path):
    """With our detector on every frame, and its thresholds, which suit it better than its own."""
    detector = pipeline.models.detector

    def detect(image):
        found = detector(image)
        rows = np.array([label == "person" for label in found.labels], bool)
        return supervision.Detections(found.boxes[rows], confidence=found.scores[rows])

    high = dict.fromkeys(
        ["track_activation_threshold", "high_conf_det_threshold"], detector.spec.high
    )
    return ((found.xyxy, found.tracker_id) for _, found in track(path, detect, **high))


def scored(tracker, pipeline):
    """[sequences, 2]"""
    return np.array(
        [scores(labels(p.with_suffix(".txt")), tracker(pipeline, p)) for p in SEQUENCES]
    )


def corrections(pipeline, path):
    """What the tracker is given, by frame."""
    given = {}
    with patch.object(Tracker, "correct", autospec=True, side_effect=Tracker.correct) as correct:
        for _, result in pipeline.frames(path):
            if correct.called:
                given[result.frame] = correct.call_args.args[1:]
                correct.reset_mock()
    return given


def fit(report):
    """The IDF1 of each pair of weights, and the scores where each sequence had no say in them."""
    pipeline = Pipeline(device="cpu", incremental=False)
    pipeline.models, spec = replace(pipeline.models, appearance=None), pipeline.models.detector.spec
    recorded = {path: corrections(pipeline, path) for path in SEQUENCES}

    def replayed(_, path):
        tracker = Tracker(spec.low, spec.high)
        for index, frame in enumerate(read_frames(path)):
            tracker.advance(frame.image, frame.time, exact=index in recorded[path])
            if index in recorded[path]:
                tracker.correct(*recorded[path][index])
            yield people_of(tracker.entities())

    results = []
    for weight, newcomer in product((12.0, 15.0, 18.0), (5.0, 5.5, 6.0)):
        with patch.multiple(people, LIKENESS_WEIGHT=weight, NEWCOMER=newcomer):
            results.append(scored(replayed, pipeline))
        report.note(f"IDF1 with the weights {weight} and {newcomer}", results[-1][:, 1].mean())
    idf1 = np.array(results)[..., 1]
    chosen = (idf1.sum(1, keepdims=True) - idf1).argmax(0)
    held_out = np.mean([results[row][sequence] for sequence, row in enumerate(chosen)], 0)
    report.at_least("leaving one sequence out: HOTA", held_out[0], 0.52)
    report.at_least("leaving one sequence out: IDF1", held_out[1], 0.72)


def main(
    peer: Annotated[bool, typer.Option(help="Compare with ByteTrack; takes minutes.")] = True,
    weights: Annotated[bool, typer.Option("--fit", help="Try other weights instead.")] = False,
):
    report = Report()
    if weights:
        fit(report)
        report.finish()
    pipeline = Pipeline(device="cpu")
    own = scored(ours, pipeline)
    for path, (hota, idf1) in zip(SEQUENCES, own, strict=True):
        report.note(f"{path.stem}: HOTA", hota)
        report.note(f"{path.stem}: IDF1", idf1)
    report.at_least("mean HOTA", own[:, 0].mean(), 0.52)
    report.at_least("mean IDF1", own[:, 1].mean(), 0.72)
    for name, count in (("children_jump_on_bed", 2), ("people_at_table_one_by_one", 6)):
        found = ids(pipeline.run(clip(name)), "person")
        report.at_most(f"{name}: IDs more or fewer than its {count} people", abs(found - count), 0)
    if peer:
        theirs = scored(bytetrack, pipeline).mean(0)
        for name, value, limit in zip(("HOTA", "IDF1"), theirs, own.mean(0), strict=True):
            report.at_most(f"ByteTrack with a detection on every frame: {name}", value, limit)
    report.finish()


if __name__ == "__main__":
    typer.run(main)
