"""The user's own words, through the pipeline: python -m benchmarks.phrases --help

Stanford 40's actions are asked by their names, and JHMDB's by the phrases in the export package.
"""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer

from benchmarks.accuracy import cached_pipeline
from benchmarks.report import DATA, Report
from hoiedge.phrases.activities import ActivityModel
from hoiedge.phrases.bank import Bank
from hoiedge_export.starter.activities import ACTIVITIES
from hoiedge_export.starter.scenes import jhmdb, stanford40

OBJECTS = {"guitar": "playing_guitar", "bow": "shooting_an_arrow", "cart": "pushing_a_cart"}
EXAMPLES = 5
NEAR_SYNONYMS = 5
THRESHOLD = 0.5
ALL_SCORES = {"threshold": 0, "predicates": ["hold", "push"], "horizons": [0]}


class BothBanks:
    """Also scores each activity without the bank's phrases that are nearest to it, as `~name`."""

    def __init__(self, pipeline):
        bank = Bank.load(pipeline.bundle.path(pipeline.bundle.manifest.phrases.bank))
        self.models = [pipeline.models.activities]
        for name, rows in pipeline.lexicon.activities.items():
            kept = np.argsort(-bank.activities @ rows[0])[NEAR_SYNONYMS:]
            without = replace(bank, activities=bank.activities[kept])
            self.models.append(ActivityModel(without, {f"~{name}": rows}))
        self.names = [name for model in self.models for name in model.names]

    def scores(self, embeddings):
        return np.hstack([model.scores(embeddings) for model in self.models])


def told(pipeline, scene):
    """Of the scene's person: each activity's mean score, and the labels that they hold."""
    scores, held = defaultdict(float), set()
    results = list(pipeline.run(scene.path))
    for result in results:
        if actor := scene.actor(result.entities):
            for name, score in actor.activities.items():
                scores[name] += score / len(results)
            held |= {
                i.object.label
                for i in result.interactions
                if i.subject == actor and not i.horizon and i.score >= THRESHOLD
            }
    return scores, held


def top1(scores, truth):
    return np.mean((scores * truth).max(1) > (scores * ~truth).max(1))


def mean_f1(scores, truth):
    said = scores >= THRESHOLD
    return np.mean(2 * (said & truth).sum(0) / (said.sum(0) + truth.sum(0)))


def on_photos(report, work):
    """A phrase's score does not depend on the others, so one run gives each as if asked alone."""
    photos = stanford40(DATA, work, "test")
    actions = sorted({photo.action for photo in photos})
    names = [action.replace("_", " ") for action in actions]
    pipeline = cached_pipeline("starter", work, activities=names, objects=OBJECTS, **ALL_SCORES)
    pipeline.models = replace(pipeline.models, activities=BothBanks(pipeline))
    found, held = zip(*(told(pipeline, photo) for photo in photos), strict=True)
    truth = np.array([[photo.action == action for action in actions] for photo in photos])
    scores, novel = (np.array([[f[k + name] for name in names] for f in found]) for k in ("", "~"))
    report.at_least("Stanford 40, each alone: mean F1", mean_f1(scores, truth), 0.75)
    report.note(f"  without its {NEAR_SYNONYMS} nearest phrases in the bank", mean_f1(novel, truth))
    report.at_least("Stanford 40, all together: top-1", top1(scores, truth), 0.85)
    for label, action in OBJECTS.items():
        said, own = np.array([label in labels for labels in held]), truth[:, actions.index(action)]
        report.at_least(f"{label}: held in its action's photos", said[own].mean(), 0.6)
        report.at_most(f"{label}: held in the others", said[~own].mean(), 0.03)


def example_clips(clips):
    """Spread through the action's clips, so that they come from different videos."""
    return [clips[k] for k in np.unique(np.linspace(0, len(clips) - 1, EXAMPLES).astype(int))]


def on_clips(report, work):
    clips, training = jhmdb(DATA, work, "test"), jhmdb(DATA, work, "train")
    phrases = {clip.action: ACTIVITIES[clip.activity].phrase for clip in training}
    truth = np.array([[clip.action == action for action in phrases] for clip in clips])
    with TemporaryDirectory() as folder:
        examples = {phrase: Path(folder, action) for action, phrase in phrases.items()}
        for action, phrase in phrases.items():
            examples[phrase].mkdir()
            for clip in example_clips([clip for clip in training if clip.action == action]):
                (examples[phrase] / clip.path.name).symlink_to(clip.path.resolve())
        for title, asked, target in (("phrases", [*examples], 0.62), ("examples", examples, 0.72)):
            pipeline = cached_pipeline("starter", work, activities=asked, **ALL_SCORES)
            found = [told(pipeline, clip)[0] for clip in clips]
            scores = np.array([[own[phrase] for phrase in examples] for own in found])
            report.at_least(f"JHMDB by {title}: top-1", top1(scores, truth), target)


def main(photos: bool = True, clips: bool = True, work: Path = Path("build/training")):
    report = Report()
    if clips:
        on_clips(report, work)
    if photos:
        on_photos(report, work)
    report.finish()


if __name__ == "__main__":
    typer.run(main)
