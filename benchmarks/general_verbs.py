"""Verbs for classes that the model lacks: python -m benchmarks.general_verbs --help

First from boxes alone, on the HICO-DET classes that the general network never saw. Then through
the pipeline, on V-COCO's test pictures, with true boxes under their own and under unknown labels.
"""

from pathlib import Path

import numpy as np
import torch
import typer

from benchmarks.accuracy import cached_pipeline
from benchmarks.report import DATA, Report
from hoiedge import Entity
from hoiedge.evaluation.precision import eleven_point_ap
from hoiedge.relations.pairs import pair_rows
from hoiedge.results import PERSON
from hoiedge_export.starter import weights
from hoiedge_export.starter.photos import read_lines
from hoiedge_export.starter.scenes import vcoco
from hoiedge_export.starter.train_general import LEFT_OUT, meanings
from hoiedge_export.starter.verb_network import GENERAL_VERBS

FURNITURE = {"bed", "bench", "couch", "dining_table", "oven", "refrigerator", "sink", "tv"}


@torch.no_grad()
def left_out_pairs(model, verbs):
    """Per pair: its class, its true general verbs, and their scores with and without the class."""
    left_out, means = np.arange(len(verbs.classes))[LEFT_OUT], meanings(verbs).numpy()
    columns, parts = [model.predicates.index(name) for name in GENERAL_VERBS], []
    for photo in verbs.photos(read_lines(DATA, "hico_det", "test"), 0):
        if not np.isin(photo.classes, left_out).any():
            continue
        pairs = pair_rows(photo.boxes, photo.classes == 0, 512)[0]
        truth = np.zeros((len(photo.boxes), len(photo.boxes), len(columns)))
        for person, verb, thing in photo.relations:
            truth[person, thing] += means[verb]
        hidden = np.where(np.isin(photo.classes, left_out), len(verbs.classes), photo.classes)
        scores = [
            model(*map(torch.from_numpy, (photo.boxes, classes, pairs)))[:, columns].numpy()
            for classes in (photo.classes, hidden)
        ]
        kinds = photo.classes[pairs[:, 1]]
        rows = kinds, truth[tuple(pairs.T)] > 0, *scores
        parts.append([part[np.isin(kinds, left_out)] for part in rows])
    return [np.concatenate(part) for part in zip(*parts, strict=True)]


def score_boxes(report):
    kinds, truth, aware, general = left_out_pairs(weights.box_verbs(), weights.verbs()[1])
    for column, verb in enumerate(GENERAL_VERBS):
        # HICO labels a verb with only some classes.
        groups = [rows for k in set(kinds) if truth[rows := kinds == k, column].sum() >= 10]
        for name, scores in (("with", aware), ("without", general)):
            found = [(scores[rows, column], truth[rows, column]) for rows in groups]
            mean = np.mean([eleven_point_ap(s, t, int(t.sum())) for s, t in found])
            report.note(f"{verb}: mAP over {len(groups)} classes, {name} the class", 100 * mean)
        chance = np.mean([truth[rows, column].mean() for rows in groups])
        report.note(f"{verb}: by chance", 100 * chance)


def held(pipeline, scene, image, known):
    """The pairs of a person and an object that get `hold`, as rows of the scene's boxes."""
    line = scene.given
    labels = [name if known or name == PERSON else "thing" for name in line.labels]
    entities = [Entity(k, *item) for k, item in enumerate(zip(labels, line.boxes, strict=True))]
    return {
        (i.subject.id, i.object.id)
        for i in pipeline.stream().push(image, 0, entities).interactions
        if (i.predicate, i.horizon) == ("hold", 0) and i.object.label != PERSON
    }


def score_pictures(report, pipeline, scenes):
    true, large, said = set(), set(), {True: set(), False: set()}
    for k, scene in enumerate(scenes):
        image, labels = next(scene.frames()).image, scene.given.labels
        for a, verb, b in scene.given.relations:
            if verb == "hold_obj" and labels[b] != PERSON:
                true.add((k, a, b))
            elif labels[b] in FURNITURE:
                large.add((k, a, b))
        for known, found in said.items():
            found |= {(k, *pair) for pair in held(pipeline, scene, image, known)}
    for known, found in said.items():
        name = f"hold, {len(scenes)} pictures, {'true' if known else 'unknown'} labels"
        report.note(f"{name}: precision", len(found & true) / len(found))
        report.note(f"{name}: recall", len(found & true) / len(true))
    large -= true
    title = f"hold, of {len(large)} pieces of furniture in use, unknown labels"
    report.at_most(title, len(said[False] & large) / len(large), 0.05)


def main(split: str = "test", work: Path = Path("build/training")):
    torch.set_num_threads(1)  # a photo's few pairs are too little work to share
    report = Report()
    score_boxes(report)
    score_pictures(report, cached_pipeline("starter", work), vcoco(DATA, work, split))
    report.finish()


if __name__ == "__main__":
    typer.run(main)
