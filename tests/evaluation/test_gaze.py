import json

import numpy as np
import pytest
from scipy.stats import mannwhitneyu

from hoiedge import Entity, Gaze, InputError
from hoiedge.evaluation.gaze import GazeScores, Label, read_labels
from tests.support import data, hoiedge, read_lines, write_lines

LABEL = Label("a.jpg", (0, 0, 40, 40), eye=(0.1, 0.1), gaze=[(0.4, 0.1), (0.6, 0.1)])


def test_scores_of_a_known_answer():
    heatmap = np.random.default_rng(0).integers(0, 9, (64, 64)).astype(float)
    person = Entity(1, "person", LABEL.box, gaze=Gaze((100, 50), heatmap=heatmap, origin=(20, 13)))
    scores = GazeScores.of(LABEL, person, (200, 100))
    marked = [6 * 64 + 25, 6 * 64 + 38]
    wins = mannwhitneyu(heatmap.flat[marked], np.delete(heatmap, marked)).statistic
    assert list(vars(scores).values()) == pytest.approx(
        [0.4, 0.17**0.5, 45, wins / 2 / 4094, 0.03, 1]
    )


def test_no_answer_is_scored_and_counted():
    scores = GazeScores.of(LABEL, LABEL.person(), (200, 100))
    assert (scores.distance, scores.auc, scores.answered) == (pytest.approx(0.4), 0.5, 0)


@pytest.mark.parametrize(
    ("change", "message"),
    [({}, "a.jpg is missing"), ({"gaze": [[320, 240]]}, "gaze"), ({"box": [9, 0, 1, 5]}, "box")],
)
def test_bad_labels_are_named_by_line(tmp_path, change, message):
    line = {"image": "a.jpg", "box": [0, 0, 9, 9], "eye": [0, 0], "gaze": [[0, 0]]}
    write_lines(tmp_path / "labels.jsonl", [line | change])
    with pytest.raises(InputError, match=f"line 1: .*{message}"):
        read_labels(tmp_path)


def test_the_command_beats_the_picture_centre_on_real_people(tmp_path):
    labels = read_lines(data("gaze/labels.jsonl"))[:40]
    write_lines(tmp_path / "labels.jsonl", labels)
    (tmp_path / "images").symlink_to(data("gaze/images").resolve())
    figures = json.loads(hoiedge("eval", "gaze", tmp_path, "--json").stdout)
    centre = np.mean([np.linalg.norm(np.mean(label["gaze"], 0) - 0.5) for label in labels])
    assert figures["people"] == 40 and figures["distance"] < 0.75 * centre and figures["auc"] > 0.8
