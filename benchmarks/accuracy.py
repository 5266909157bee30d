"""The default model from pixels to what a user is told: python -m benchmarks.accuracy --help

The frozen networks' answers are kept under --work, so that only a first run takes minutes.
"""

import json
from collections import defaultdict
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import typer

from benchmarks.report import DATA, Report
from hoiedge import Pipeline
from hoiedge.backends.select import open_backend
from hoiedge.results import SPATIAL_PREDICATES
from hoiedge_export.starter.engine_cache import CachingBackend
from hoiedge_export.starter.photos import PREDICATE_OF
from hoiedge_export.starter.scenes import jhmdb, stanford40, vcoco
from hoiedge_export.starter.weights import box_verbs


def cached_pipeline(model, work, **settings):
    def caching(*arguments):
        return CachingBackend(open_backend(*arguments), work)

    with patch("hoiedge.pipeline.open_backend", caching):
        return Pipeline(model, "cpu", **settings)


def done_by_actor(pipeline, scene):
    """The predicates and classes that any keyframe reports of the scene's person, at present."""
    return {
        (i.predicate, i.object.label)
        for result in pipeline.run(scene.path)
        for actor in [scene.actor(result.entities)]
        for i in result.interactions
        if i.subject == actor and not i.horizon and i.predicate not in SPATIAL_PREDICATES
    }


def rules(name):
    return json.loads((DATA / name / "interactions.json").read_text())


def photo_scores(scenes, told):
    """Per action: whether each of its photos is named, and whether each naming is right."""
    named, right = defaultdict(list), defaultdict(list)
    for action, rule in rules("stanford40").items():
        for scene, done in zip(scenes, told, strict=True):
            said = any(
                predicate in rule["predicates"] and label in (rule["objects"] or [label])
                for predicate, label in done
            )
            if scene.action == action:
                named[action].append(said)
            if said and scene.action not in rule["also_true_of"]:
                right[action].append(scene.action == action)
    return named, right


def clip_scores(scenes, told):
    """Per action: whether each of its clips is named, or has something impossible."""
    rule, named, impossible = rules("jhmdb"), defaultdict(list), defaultdict(list)
    for scene, done in zip(scenes, told, strict=True):
        predicates, labels = {p for p, _ in done}, {label for _, label in done}
        if scene.action in rule["named"]:
            named[scene.action].append(not predicates.isdisjoint(rule["named"][scene.action]))
        if scene.action in rule["upright"]:
            wrong = predicates & {*rule["false_predicates"]} or labels & {*rule["false_objects"]}
            impossible[scene.action].append(bool(wrong))
    return named, impossible


def everyday_scores(pipeline, scenes):
    """Per verb: whether each of V-COCO's labels is told, and whether each telling is right."""
    found, right, vocabulary = defaultdict(list), defaultdict(list), box_verbs().in_vcoco
    for scene in scenes:
        told = set()
        for i in pipeline.stream().push(next(scene.frames()).image, 0).interactions:
            rows = scene.row_of(i.subject), scene.row_of(i.object)
            if (
                rows[0] is not None
                and not i.horizon
                and (i.predicate, i.object.label) in vocabulary
            ):
                told.add((rows[0], i.predicate, rows[1]))
                if (done := scene.verbs_between(i.subject, i.object)) is not None:
                    right[i.predicate].append(i.predicate in done)
        for a, verb, b in {(a, PREDICATE_OF[verb], b) for a, verb, b in scene.given.relations}:
            found[verb].append((a, verb, b) in told)
    return found, right


def share(by_action):
    return np.mean([hit for hits in by_action.values() for hit in hits])


def main(
    split: str = "test",
    model: str = "starter",
    work: Path = Path("build/training"),
    per_action: bool = False,
    incremental: bool = True,
):
    pipeline = cached_pipeline(model, work, incremental=incremental)
    report, tell = Report(), partial(done_by_actor, pipeline)
    clips, photos = jhmdb(DATA, work, split), stanford40(DATA, work, split)
    scored = {*rules("jhmdb")["named"], *rules("jhmdb")["upright"]}
    clips = [clip for clip in clips if clip.action in scored]
    named, impossible = clip_scores(clips, list(map(tell, clips)))
    recall, precision = photo_scores(photos, list(map(tell, photos)))
    everyday = everyday_scores(pipeline, vcoco(DATA, work, split))
    for title, found, judge, *target in (
        ("photos: recall", recall, report.at_least, 0.78),
        ("photos: precision", precision, report.at_least, 0.9),
        ("video: the action is named", named, report.at_least, 0.55),
        ("video: something impossible", impossible, report.at_most, 0.05),
        ("everyday verbs: recall", everyday[0], report.note),
        ("everyday verbs: precision", everyday[1], report.note),
    ):
        judge(f"{title}, of {sum(map(len, found.values()))}", share(found), *target)
        for action, hits in found.items() if per_action else ():
            report.note(f"  {action}, of {len(hits)}", np.mean(hits))
    report.finish()


if __name__ == "__main__":
    typer.run(main)
