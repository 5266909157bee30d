"""What the starter says of real clips, with default settings: python -m benchmarks.clips [RATE]

With a detector's rate, no detection is left out in calm scenes.
"""

import sys
from collections import Counter

from benchmarks.report import DATA, Report
from hoiedge import Pipeline
from hoiedge.results import SPATIAL_PREDICATES

NO_CONTACT = {*SPATIAL_PREDICATES, "watch"}


def clip(name):
    return next((DATA / "clips").glob(f"{name}.*"))


def present(result):
    return [i for i in result.interactions if not i.horizon]


def share(results, predicates, label):
    """Of the keyframes, those on which somebody does one of these to such an object."""
    hits = (
        any(i.predicate in predicates.split() and i.object.label == label for i in present(result))
        for result in results
    )
    return sum(hits) / len(results)


def ids(results, label):
    return len({e.id for result in results for e in result.entities if e.label == label})


def contacts(results):
    """Pairs said to be in contact, per keyframe."""
    pairs = Counter(
        (result.frame, i.subject.id, i.object.id)
        for result in results
        for i in present(result)
        if i.predicate not in NO_CONTACT
    )
    return len(pairs) / len(results)


def main(rate=None):
    pipeline, report = Pipeline(device="cpu", detector_rate=rate), Report()

    def run(name):
        return list(pipeline.run(clip(name)))

    coffee, football = run("pour_coffee_hold_cup"), run("football_juggle")
    report.at_least("coffee: hold cup", share(coffee, "hold", "cup"), 0.7)
    report.at_most("coffee: IDs of the cup", ids(coffee, "cup"), 1)
    blind = [e.gaze is None for r in coffee for e in r.entities if e.label == "person"]
    report.at_least("coffee: no gaze, the head being out of frame", sum(blind) / len(blind), 0.8)
    report.at_least("football: kick or hold ball", share(football, "kick hold", "sports_ball"), 0.5)
    with_ball = [result for result in football if ids([result], "sports_ball")]
    report.at_least("football: watch ball", share(with_ball, "watch", "sports_ball"), 0.5)
    report.at_most("football: IDs of the person", ids(football, "person"), 1)
    report.note("football: IDs of the ball", ids(football, "sports_ball"))
    hikers, classroom = run("hikers_backpacks"), run("classroom_sitting")
    report.at_least("hikers: with a backpack", share(hikers, "carry wear hold", "backpack"), 0.3)
    report.at_least("classroom: sit_on chair", share(classroom, "sit_on", "chair"), 0.5)
    report.at_most("cars: interactions", sum(len(r.interactions) for r in run("no_people_cars")), 0)
    report.at_most("coffee: drink_with cup", share(coffee, "drink_with", "cup"), 0)
    report.note("football: hold ball (mostly false)", share(football, "hold", "sports_ball"))
    party = run("party_bottle_phones")
    report.note("party: hold bottle (may be a misnamed glass)", share(party, "hold", "bottle"))
    for name in ("store_aisle_shoppers", "crowd_marathon"):
        report.at_most(f"{name}: contacts a keyframe", contacts(run(name)), 2)
    report.finish()


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
