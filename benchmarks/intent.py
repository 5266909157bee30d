"""The intent model on real and simulated data: python -m benchmarks.intent [PART...]

The parts are cad120, utkinect and simulated.
"""

import sys

from benchmarks.intent_data import cad120, utkinect
from benchmarks.intent_scenes import simulate
from benchmarks.report import DATA, Report
from hoiedge.backends.select import open_backend
from hoiedge.intent.decoding import Recogniser
from hoiedge.intent.fitting.episodes import episodes_of
from hoiedge.intent.fitting.fit import fit
from hoiedge.intent.fitting.scoring import (
    FRAME_BY_FRAME,
    REGRESSOR,
    WHOLE,
    Scores,
    as_text,
    leave_subjects_out,
)
from hoiedge.intent.patches import Patches

UNTOUCHED = "Subject5"
"""The subject of CAD-120 that had no part in choosing features and settings."""


def leave_out(report, name, recordings):
    scores = Scores()
    episodes = episodes_of(recordings)
    leave_subjects_out(episodes, lambda rest: Recogniser(fit(rest)), scores)
    table = scores.table()
    print(as_text(table))
    gain = table[WHOLE]["intention"] - table[FRAME_BY_FRAME]["intention"]
    report.at_least(f"{name}: intention accuracy over pose frame by frame", gain, 0.1)
    return episodes, table


def on_cad120(report):
    episodes, table = leave_out(report, "CAD-120", cad120(DATA / "cad120"))
    report.at_least("CAD-120: task accuracy", table[WHOLE]["task"], 0.9)
    alone = Scores(ablate=False)
    model = fit([episode for episode in episodes if episode.subject != UNTOUCHED])
    alone.add(Recogniser(model), [episode for episode in episodes if episode.subject == UNTOUCHED])
    print(f"{UNTOUCHED} alone:\n{as_text(alone.table())}")


def on_utkinect(report):
    leave_out(report, "UTKinect", utkinect(DATA / "utkinect"))


def on_simulated(report):
    describe = Patches(open_backend("cpu", threads=1))
    model = fit(episodes_of(simulate(subjects=10, seed=10)), describe)
    scores = Scores()
    scores.add(Recogniser(model, describe), episodes_of(simulate(subjects=5, seed=11)))
    table = scores.table()
    print(as_text(table))
    for measure in ("point", "direction", "pixel"):
        share = table[WHOLE][measure] / table[REGRESSOR][measure]
        report.at_most(f"simulated: {measure} error as a share of the regressor's", share, 1)


if __name__ == "__main__":
    parts = {"cad120": on_cad120, "utkinect": on_utkinect, "simulated": on_simulated}
    report = Report()
    for part in sys.argv[1:] or parts:
        parts[part](report)
    report.finish()
