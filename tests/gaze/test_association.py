import json

import numpy as np

from hoiedge.gaze.association import associate_heads
from tests.support import ROOT


def test_head_association_parity():
    scenes = json.loads((ROOT / "tests/data/parity/head_association.json").read_text())
    assert scenes
    for scene in scenes:
        found = associate_heads(*(np.array(scene[k]) for k in ("people", "heads", "head_scores")))
        assert found.tolist() == scene["expected"]


def test_no_people_no_heads_and_boxes_without_area():
    none, box, dot = np.zeros((0, 4)), np.array([[0, 0, 10, 30]]), np.array([[5, 5, 5, 5]])
    assert associate_heads(none, box, np.ones(1)).tolist() == []
    assert associate_heads(box, none, np.ones(0)).tolist() == [-1]
    assert associate_heads(dot, dot, np.ones(1)).tolist() == [-1]
