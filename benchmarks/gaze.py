"""The starter's gaze on GazeFollow, by ten-fold cross-validation: python -m benchmarks.gaze"""

import numpy as np

from benchmarks.report import DATA, Report
from hoiedge_export.starter import weights
from hoiedge_export.starter.__main__ import gaze_sightings
from hoiedge_export.starter.train_gaze import cross_validate


def main():
    sightings, report = gaze_sightings(DATA), Report()
    centre = [np.linalg.norm(np.mean(s.label.gaze, 0) - 0.5) for s in sightings]
    report.note("the picture's centre: distance", np.mean(centre))
    for mode, scores in cross_validate(sightings, weights.actions()).items():
        report.at_most(f"{mode}: distance", scores.distance, 0.19)
        report.note(f"{mode}: angle in degrees", scores.angle)
        report.note(f"{mode}: AUC", scores.auc)
    report.at_most("eye position", scores.eye_distance, 0.03)
    report.note("share of people with a gaze", scores.answered)
    report.finish()


if __name__ == "__main__":
    main()
