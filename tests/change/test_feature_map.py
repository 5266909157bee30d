"""Against whole passes of a backbone whose cells each see their neighbours."""

import cv2
import numpy as np
import pytest

from hoiedge.bundles.manifest import Tiling
from hoiedge.change.feature_map import REFRESH, FeatureMap
from hoiedge.core.stage import complete
from tests.change.support import scenery, with_person

ROOM = scenery(0, 650, 355)


def features(image):
    padded = np.pad(image, [(0, -side % 16) for side in image.shape[:2]] + [(0, 0)])
    cells = padded.reshape(len(padded) // 16, 16, -1, 16, 3).mean((1, 3), np.float32)
    return cv2.blur(cells, (3, 3), borderType=cv2.BORDER_CONSTANT)


class Backbone:
    inputs, outputs = ("image",), ("feature_map",)

    def __init__(self):
        self._map = FeatureMap(self, Tiling(16, margin=1, reach=1))

    def run(self, offered):
        self.share += offered["image"].size / ROOM.size
        return {"feature_map": features(offered["image"][0])}

    def update(self, image, time, wholes=()):
        self.share = 0
        return complete(self._map.update(image, time, wholes))


def test_parts_give_the_map_of_a_whole_pass_at_a_fraction_of_the_work():
    backbone = Backbone()
    for k in range(16):  # up to the edges, which are no multiple of the stride
        image = with_person(with_person(ROOM, 48 * k - 32, 32, 48, 96), 640 - 16 * k, 256, 32, 112)
        np.testing.assert_allclose(backbone.update(image, k / 2), features(image), atol=1e-3)
        assert backbone.share == 1 if k == 0 else 0 < backbone.share < 0.45


@pytest.mark.parametrize("later", [np.roll(ROOM, 9, 1), ROOM // 2, ROOM[:300]])
def test_all_is_computed_when_the_camera_moves_or_the_light_changes(later):
    backbone = Backbone()
    backbone.update(ROOM, 0)
    assert np.array_equal(backbone.update(later, 0.5), features(later))


def test_flicker_costs_nothing_even_after_a_part_was_computed():
    backbone, image = Backbone(), with_person(ROOM, 96)
    backbone.update(ROOM, 0)
    backbone.update(cv2.convertScaleAbs(image, alpha=0.9), 1)
    backbone.update(image, 2)
    assert backbone.share == 0


def test_a_change_too_faint_to_notice_is_refreshed_in_turn():
    backbone, faint, shares = Backbone(), ROOM + np.uint8(2), []
    backbone.update(ROOM, 0)
    for time in range(1, int(REFRESH) + 4):
        found = backbone.update(with_person(faint, 32 * (time % 2), 0, 16, 16), time)
        shares.append(backbone.share)
    np.testing.assert_allclose(found[4:], features(faint)[4:], atol=1e-3)
    assert max(shares[:9]) < 0.05 and max(shares) < 0.4


def test_a_box_is_computed_as_one_if_any_of_it_changed():
    shares = []
    for box in (100, 50, 400, 300), (450, 50, 600, 300):
        backbone = Backbone()
        backbone.update(ROOM, 0)
        backbone.update(with_person(ROOM, 112, 64, 16, 16), 1, [np.array(box)])
        shares.append(backbone.share)
    assert shares[0] > 300 * 250 / (650 * 355) and shares[1] < 0.05
