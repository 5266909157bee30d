import numpy as np
import pytest

from hoiedge.evaluation.metrics import Scorer
from hoiedge.evaluation.pairs import UNSAID, Pairs
from tests.evaluation.parity import as_pairs, modes, score

MEASURES = "recall", "precision", "accuracy", "f1"


@pytest.mark.parametrize("mode", ["oracle", "detection", "anticipation"])
def test_parity_with_the_published_metrics(mode):
    scores = score(map(as_pairs, modes()[mode]["keyframes"]))
    expected = modes()[mode]["expected"]
    found = {
        name: getattr(scores.person if name in MEASURES else scores, name) for name in expected
    }
    assert found == pytest.approx(expected, abs=1e-6)


def test_the_curve_has_the_scores_of_each_threshold():
    keyframes = list(map(as_pairs, modes()["detection"]["keyframes"]))
    curve = {point.threshold: point for point in score(keyframes).curve}
    for threshold in (0.1, 0.6):
        assert curve[threshold] == score(keyframes, threshold=threshold).person
    assert curve[0.1].recall > curve[0.6].recall


def test_recall_at_k_against_brute_force():
    keyframes = list(map(as_pairs, modes()["oracle"]["keyframes"]))
    for k, found in score(keyframes).recall_at.items():
        recalls = []
        for said, true in keyframes:
            ranked = sorted(zip(said.values.flat, true.values.flat, strict=True), reverse=True)
            if true.values.any():
                recalls.append(sum(hit for p, hit in ranked[:k] if p >= 0.3) / true.values.sum())
        assert found == pytest.approx(np.mean(recalls))


def _pairs(lefts, values):
    """A person at 0, and a cup at each of `lefts`."""
    boxes = np.array([[left, 0, left + 10, 10] for left in (0, *lefts)], float)
    rows = np.array([[0, k] for k in range(1, len(boxes))], int).reshape(-1, 2)
    classes = np.arange(len(boxes)).clip(0, 1)
    return Pairs(boxes, classes, np.ones(len(boxes)), rows, np.reshape(values, (-1, 1)))


def _score(*keyframes):
    scorer = Scorer(["person", "cup"], ["hold"])
    for keyframe in keyframes:
        scorer.add(*keyframe)
    return scorer.scores()


def test_a_second_detection_of_a_triplet_is_false():
    scores = _score((_pairs([20, 21, 50], [0.9, 0.8, 0.7]), _pairs([20, 50], [True, True])))
    assert scores.map_full == pytest.approx((6 + 5 * 2 / 3) / 11)
    assert (scores.person.recall, scores.person.precision) == (1, pytest.approx(2 / 3))


def test_what_was_not_reported_is_not_found():
    truth = _pairs([20], [True])
    assert _score((_pairs([20], [0.0]), truth)).map_full == 1
    scores = _score((_pairs([20], [UNSAID]), truth))
    assert (scores.map_full, scores.person.recall, scores.recall_at[10]) == (0, 0, 0)


def test_measures_without_cases_are_absent():
    for scores in _score(), _score((_pairs([], []), _pairs([], []))):
        assert scores.map_full is scores.person.f1 is scores.recall_at[10] is None
    assert _score((_pairs([], []), _pairs([20], [True]))).person.f1 == 0
