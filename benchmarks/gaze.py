"""The starter's gaze on GazeFollow, by ten-fold cross-validation: python -m benchmarks.gaze"""

import numpy as np

from benchmarks.report import DATA, run_parts
from hoiedge.evaluation.gaze import GazeScores
from hoiedge_export.starter import weights
from hoiedge_export.starter.__main__ import gaze_examples, unshifted_person
from hoiedge_export.starter.scenes import vcoco
from hoiedge_export.starter.train_gaze import cross_predict, onlookers, predict, scores, sight


def from_centre(sightings):
    return np.mean([np.linalg.norm(np.mean(s.label.gaze, 0) - 0.5) for s in sightings])


def gazefollow(report, folder):
    examples = gaze_examples(DATA, folder, unshifted_person())
    report.note("the picture's centre: distance", from_centre(examples.marked))
    found = cross_predict(examples, weights.actions())
    for mode, people in zip(("alone", "with detections"), found, strict=True):
        mean = GazeScores.mean(scores(examples.marked, people))
        report.at_most(f"{mode}: distance", mean.distance, 0.185)
        report.note(f"{mode}: angle in degrees", mean.angle)
        report.note(f"{mode}: AUC", mean.auc)
    report.at_most("eye position", mean.eye_distance, 0.03)
    report.note("share of people with a gaze", mean.answered)


def unseen(report, folder):
    """The shipped weights on V-COCO's test split, against the middle of what is looked at."""
    sightings = sight(onlookers(vcoco(DATA, folder, "test")), unshifted_person(), weights.actions())
    found = scores(sightings, predict(weights.gaze(), sightings, alone=True))
    report.note(f"V-COCO, {len(found)} people: the picture's centre", from_centre(sightings))
    report.note("V-COCO: distance", GazeScores.mean(found).distance)


if __name__ == "__main__":
    run_parts(gazefollow, unseen)
