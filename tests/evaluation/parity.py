"""The keyframes of the metrics' parity file, as the product's types."""

import gzip
import json
from functools import cache

import numpy as np

from hoiedge.evaluation.metrics import Scorer
from hoiedge.evaluation.pairs import Pairs
from tests.support import ROOT

CLASSES = ["person", *(f"class_{k}" for k in range(1, 78))]
PREDICATES = [f"predicate_{k:02}" for k in range(50)]


@cache
def modes():
    with gzip.open(ROOT / "tests" / "data" / "parity" / "metrics.json.gz") as file:
        return json.load(file)


def _pairs(boxes, classes, scores, rows, values, gone=None):
    return Pairs(
        np.array(boxes, float).reshape(-1, 4),
        np.array(classes, int),
        np.array(scores, float),
        np.array(rows, int).reshape(-1, 2),
        np.array(values, float).reshape(-1, len(PREDICATES)),
        gone,
    )


def as_pairs(k):
    """The prediction and the truth."""
    said = k["bboxes"], k["pred_labels"], k["confidences"], k["pair_idxes"]
    true = k["bboxes_gt"], k["labels_gt"], [1] * len(k["labels_gt"]), k["pair_idxes_gt"]
    gone = ~np.array(k["exist_mask"], bool) if "exist_mask" in k else None
    return _pairs(*said, k["interaction_distribution"]), _pairs(*true, k["interactions_gt"], gone)


def score(keyframes, **settings):
    scorer = Scorer(CLASSES, PREDICATES, **settings)
    for predicted, truth in keyframes:
        scorer.add(predicted, truth)
    return scorer.scores()


def _entities(boxes, classes, scores):
    rows = enumerate(zip(boxes, classes, scores, strict=True))
    return [{"id": k, "box": b, "label": CLASSES[c], "score": s} for k, (b, c, s) in rows]


def _interactions(rows, values, horizon, least):
    return [
        {"subject": a, "predicate": name, "object": b, "score": value, "horizon": horizon}
        for (a, b), row in zip(rows, values, strict=True)
        for name, value in zip(PREDICATES, row, strict=True)
        if value >= least
    ]


def as_lines(k, source, time=0, horizon=0):
    """A line of predictions, and one of labels."""
    said = {
        "entities": _entities(k["bboxes"], k["pred_labels"], k["confidences"]),
        "interactions": _interactions(k["pair_idxes"], k["interaction_distribution"], horizon, 0),
    }
    true = {
        "entities": _entities(k["bboxes_gt"], k["labels_gt"], [1] * len(k["labels_gt"])),
        "interactions": _interactions(k["pair_idxes_gt"], k["interactions_gt"], 0, 1),
    }
    return ({"source": source, "time": time, **line} for line in (said, true))
