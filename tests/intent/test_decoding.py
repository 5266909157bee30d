import gc
import math
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from hoiedge.errors import InputError
from hoiedge.intent.decoding import Decoder, Recogniser
from hoiedge.intent.frames import Frame
from tests.intent.tools import colours

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def recogniser(model):
    return Recogniser(model, colours)


def always(recogniser, frames, lag=math.inf):
    """Decisions that are never null for being unlike the training."""
    decoder = Decoder(recogniser, lag, closed_set=True)
    return [decision for frame in frames for decision in decoder.push(frame)] + decoder.finish()


def in_a_row(frames):
    return [replace(frame, time=number / 10) for number, frame in enumerate(frames)]


def test_a_frame_is_decided_after_the_lag_from_what_came_before(recogniser, scenes):
    frames, decoder = scenes[12].frames[:30], Decoder(recogniser, lag=0.55)
    for number, frame in enumerate(frames):
        decided = decoder.push(frame)
        assert [time for time, _ in decided] == [f.time for f in frames[: number + 1][-7:-6]]
    hindsight = list(recogniser.run(frames))
    for (time, ours), (when, theirs) in zip(
        decided + decoder.finish(), hindsight[-7:], strict=True
    ):
        assert (time, ours.intention, ours.point) == (when, theirs.intention, theirs.point)


@pytest.mark.parametrize(
    ("lack", "left_out"),
    [
        ({}, set()),
        ({"color": None}, {"patch"}),
        ({"objects": ()}, set()),
        ({"objects": None}, {"objects", "relation"}),
        ({"depth": None}, {"patch", "relation"}),
        ({"depth": lambda: np.full((9, 12), np.nan)}, {"patch", "relation"}),
        (
            {"skeleton": None, "head": (100, 40, 120, 60)},
            {"pose", "patch", "direction", "relation", "dynamics"},
        ),
    ],
)
def test_the_output_names_the_terms_that_lack_inputs(recogniser, scenes, lack, left_out):
    *_, (_, intent) = always(
        recogniser, (replace(frame, **lack) for frame in scenes[12].frames[:8])
    )
    assert set(intent.left_out) == left_out
    assert (intent.direction is None) == ("direction" in left_out)
    if "depth" in lack:
        assert (intent.point, intent.pixel) == (None, None)


def test_any_joints_may_be_missing(recogniser, scenes):
    random = np.random.default_rng(0)
    for share in (0.3, 0.9):
        frames = [
            replace(f, skeleton=np.where(random.random((16, 1)) < share, np.nan, f.skeleton))
            for f in scenes[13].frames
        ]
        decisions = recogniser.run(frames) if share < 0.5 else always(recogniser, frames)
        for frame, (_, intent) in zip(frames, decisions, strict=True):
            assert (intent is not None) == frame.occupied
            assert intent is None or 0 < intent.confidence <= 1


@pytest.mark.parametrize("lag", [0, 1, math.inf])
def test_a_person_who_leaves_has_no_intent_until_they_return(recogniser, scenes, lag):
    frames = scenes[12].frames
    away = in_a_row([Frame(0), *frames[:30], *[Frame(0)] * 40, *frames[30:], Frame(0)])
    decisions = list(recogniser.run(away, lag))
    assert [time for time, _ in decisions] == [frame.time for frame in away]
    assert [intent is not None for _, intent in decisions] == [f.occupied for f in away]
    assert decisions[-2][1].task == frames[0].task


def test_a_stream_notices_a_new_task_however_long_the_old_one_ran(model, scenes):
    tea, sugar = scenes[1].frames, scenes[3].frames
    recogniser = Recogniser(replace(model, history=None), colours)
    intents = [intent for _, intent in always(recogniser, in_a_row(tea * 12 + sugar * 3), 0)]
    assert intents[len(tea) * 12 - 1].task == "make_tea"
    assert intents[-1].task == "add_sugar"


def test_memory_is_bounded_though_objects_keep_changing_ids(recogniser, scenes):
    decoder, frames, used = Decoder(recogniser, lag=3), scenes[12].frames, []
    tracemalloc.start()
    for number in range(250):
        frame = frames[number % 50]
        objects = tuple(replace(thing, id=4 * number + thing.id) for thing in frame.objects)
        decoder.push(replace(frame, time=number, objects=objects))
        if number in (79, 249):
            gc.collect()
            used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert used[1] - used[0] < 30_000


def test_time_must_advance(recogniser, scenes):
    with pytest.raises(InputError, match="follows one at"):
        list(recogniser.run(scenes[0].frames[:1] * 2))
