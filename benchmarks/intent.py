"""The intent model on real and simulated data: python -m benchmarks.intent [PART...]

The parts are cad120, unknown, utkinect and simulated.
"""

import sys

import numpy as np

from benchmarks.intent_data import cad120, utkinect
from benchmarks.intent_scenes import simulate
from benchmarks.intent_unknown import measure
from benchmarks.report import DATA, Report
from hoiedge.backends.select import open_backend
from hoiedge.intent.decoding import Recogniser
from hoiedge.intent.fitting.episodes import episodes_of
from hoiedge.intent.fitting.fit import fit
from hoiedge.intent.fitting.scoring import (
    FRAME_BY_FRAME,
    REGRESSOR,
    WHOLE,
    IntentScores,
    as_text,
    leave_subjects_out,
)
from hoiedge.intent.patches import Patches

UNTOUCHED = "Subject5"
"""The subject of CAD-120 that had no part in choosing features and settings."""


def leave_out(report, name, recordings):
    scores = IntentScores()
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
    alone = IntentScores(ablate=False)
    model = fit([episode for episode in episodes if episode.subject != UNTOUCHED])
    alone.add(Recogniser(model), [episode for episode in episodes if episode.subject == UNTOUCHED])
    print(f"{UNTOUCHED} alone:\n{as_text(alone.table())}")


def on_unknown(report):
    """At five frames a second, since it fits over a hundred models."""
    cases = measure(episodes_of(cad120(DATA / "cad120", stride=6)))
    print(f"| share of null intents | at the end | no lag | {UNTOUCHED}: at the end | no lag |")
    means = {}
    for case, by_subject in cases.items():
        means[case] = np.concatenate(list(by_subject.values())).mean(0)
        shares = *means[case], *np.mean(by_subject[UNTOUCHED], 0)
        print(f"| {case} | {' | '.join(f'{share:.3f}' for share in shares)} |")
    report.at_most("CAD-120: null on a known task", means["a known task"].max(), 0.03)
    report.at_least("CAD-120: null on a task left out", means["a task left out"][0], 0.4)


def on_utkinect(report):
    leave_out(report, "UTKinect", utkinect(DATA / "utkinect"))


def on_simulated(report):
    describe = Patches(open_backend("cpu", threads=1))
    model = fit(episodes_of(simulate(subjects=10, seed=10)), describe)
    scores = IntentScores()
    scores.add(Recogniser(model, describe), episodes_of(simulate(subjects=5, seed=11)))
    table = scores.table()
    print(as_text(table))
    for name in ("point", "direction", "pixel"):
        share = table[WHOLE][name] / table[REGRESSOR][name]
        report.at_most(f"simulated: {name} error as a share of the regressor's", share, 1)


if __name__ == "__main__":
    parts = {
        "cad120": on_cad120,
        "unknown": on_unknown,
        "utkinect": on_utkinect,
        "simulated": on_simulated,
    }
    report = Report()
    for part in sys.argv[1:] or parts:
        parts[part](report)
    report.finish()
