from xml.etree import ElementTree

import cv2
import numpy as np
import pytest

from hoiedge.outputs.charts import Bar, write_plot, write_timeline

NAMES = "<b>&", "</text>", r"$\broken$ 5", "чайник"


def test_names_stay_text(tmp_path):
    write_plot(tmp_path / "plot.svg", {NAMES[0]: {name: [(0, 1)] for name in NAMES[1:]}}, "x")
    write_timeline(tmp_path / "lanes.svg", [Bar(name, 0, 1, 1) for name in NAMES], 0, 1)
    for path in tmp_path.iterdir():
        assert set(NAMES) < set(ElementTree.parse(path).getroot().itertext())


def test_bars_have_their_place_length_and_height(tmp_path):
    bars = [Bar("a", 10, 12, 1), Bar("b", 12, 16, 0.5), Bar("a", 18, 20, 1)]
    write_timeline(tmp_path / "lanes.png", bars, 10, 20)
    colours = cv2.cvtColor(cv2.imread(str(tmp_path / "lanes.png")), cv2.COLOR_BGR2HSV)
    _, _, found, _ = cv2.connectedComponentsWithStats(np.uint8(colours[..., 1] > 100))
    left, top, width, height = np.array(sorted(found[1:, :4].tolist())).T
    second = width[0] / 2
    assert (left - left[0]) / second == pytest.approx([0, 2, 8], abs=0.1)
    assert width / second == pytest.approx([2, 4, 2], abs=0.1)
    assert height / height[0] == pytest.approx([1, 0.5, 1], abs=0.1) and top[0] == top[2] < top[1]
