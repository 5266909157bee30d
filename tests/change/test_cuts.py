"""Generated shots, and the same through a stream."""

import cv2
import numpy as np
import pytest

from hoiedge.change.cuts import Cuts
from tests.change.support import scenery, stream_of, with_person

ROOM, STREET = scenery(0, 2400), scenery(1)


def cuts(frames, rate=30):
    detector = Cuts()
    return [k for k, frame in enumerate(frames) if detector.is_cut(frame, k / rate)]


def view(left=0):
    return ROOM[:, left : left + 640]


def test_each_cut_is_found_on_its_first_frame():
    frames = [view()] * 5 + [STREET] * 2 + [view(900) // 4] * 3 + [STREET]
    assert cuts(frames) == [5, 7, 10]


@pytest.mark.parametrize("gain, lift", [(1, 90), (2.5, 0), (4, 120), (1, 255), (0.2, 0), (0, 0)])
@pytest.mark.parametrize("length", [1, 6, 40])
def test_a_flash_or_a_change_of_light_is_no_cut(gain, lift, length):
    lit = cv2.convertScaleAbs(view(), alpha=gain, beta=lift)
    assert cuts([view()] * 3 + [lit] * length + [view()] * 3) == []


def test_a_cut_through_black_is_a_cut():
    assert cuts([view()] * 3 + [view() * 0] * 4 + [STREET] * 2) == [7]


@pytest.mark.parametrize("step", [30, 120, 240])
def test_a_fast_pan_is_no_cut(step):
    blurred = cv2.blur(ROOM, (step // 4, 1))
    pan = [blurred[:, k * step : k * step + 640] for k in range(1, 7)]
    assert cuts([view()] * 3 + pan + [view(7 * step)] * 2) == []


def test_something_large_that_passes_close_by_is_no_cut():
    frames = [np.hstack([STREET[:, 640 - k :], view()[:, k:]]) for k in range(0, 641, 80)]
    assert cuts(frames) == []


def test_a_slow_source_is_cut_only_where_its_camera_stood_still():
    assert cuts([view(0), view(600), view(1200)], rate=1) == []
    assert cuts([view(), view(), STREET], rate=1) == [2]


def test_a_cut_restarts_the_stream_on_that_very_frame(pipeline):
    stream, _ = stream_of(pipeline)
    shots = [with_person(view(), 100)] * 7 + [with_person(STREET, 100)] * 3
    results = [stream.push(frame, k / 30) for k, frame in enumerate(shots)]
    assert [result.frame for result in results if result.restarted] == [7]
    assert [[e.id for e in result.entities] for result in results] == [[1]] * 7 + [[2]] * 3
    assert results[7].keyframe
