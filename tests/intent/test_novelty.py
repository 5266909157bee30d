"""The intent is null for what is unlike the training recordings."""

import math
from dataclasses import replace

import numpy as np
import pytest

from hoiedge.intent.decoding import Recogniser
from hoiedge.intent.fitting.episodes import episodes_of
from hoiedge.intent.fitting.fit import fit
from hoiedge.intent.fitting.scoring import WHOLE, IntentScores
from hoiedge.intent.frames import Frame, Recording
from hoiedge.results import Entity

pytestmark = pytest.mark.filterwarnings("error")


def performance(task, seed, seconds=12, start=0, objects=True):
    """A person before a cup and a box, who lifts one of them again and again, or waves."""
    random, frames = np.random.default_rng(seed), []
    pace, reach = random.uniform(1.5, 2.5), random.uniform(0.8, 1.2)
    for time in np.arange(0, seconds, 0.25):
        lift = reach * (1 - math.cos(pace * time)) / 2
        places = {"cup": np.array([260.0, 300]), "box": np.array([420.0, 300])}
        hand = np.array([150 + 130 * math.sin(3 * pace * time), 20])
        if task != "wave":
            label, path = {"drink": ("cup", (40, -170)), "pack": ("box", (90, -20))}[task]
            places[label] += lift * np.array(path)
            hand = places[label]
        things = tuple(
            Entity(number, label, (*(place - 20), *(place + 20)))
            for number, (label, place) in enumerate(places.items())
        )
        frames.append(
            Frame(
                start + time,
                head=(290, 70, 350, 130),
                hands=(tuple(hand + random.normal(0, 3, 2)), (330, 380)),
                objects=things if objects else None,
                intention="raise" if math.sin(pace * time) > 0 else "lower",
                task=task,
            )
        )
    return Recording(task, tuple(frames), f"person{seed}")


def fitted(*tasks, people=4, **options):
    return fit(episodes_of(performance(t, k, **options) for t in tasks for k in range(people)))


def nulls(model, frames, lag=math.inf):
    return np.array([intent is None for _, intent in Recogniser(model).run(frames, lag)])


@pytest.mark.parametrize("lag", [0, math.inf])
@pytest.mark.parametrize(
    ("known", "people", "unknown"),
    [(["drink"], 4, "pack"), (["drink"], 1, "pack"), (["drink", "pack"], 4, "wave")],
)
def test_a_new_person_has_an_intent_only_in_a_known_task(known, people, unknown, lag):
    model = fitted(*known, people=people)
    for task in known:
        assert nulls(model, performance(task, 10).frames, lag).mean() < 0.1
    assert nulls(model, performance(unknown, 10).frames, lag)[8:].all()


def test_without_a_detector_the_body_tells():
    model = fitted("drink", objects=False)
    assert not nulls(model, performance("drink", 10, objects=False).frames).any()
    assert nulls(model, performance("wave", 10, objects=False).frames).all()


@pytest.mark.parametrize("early", [False, True])
@pytest.mark.parametrize("others", [(), (Entity(9, "sofa", (0, 0, 99, 99)),)])
def test_a_room_without_the_tasks_objects_gives_null_at_once(early, others):
    model = replace(fitted("drink"), novelty=None) if early else fitted("drink")
    frames = performance("drink", 10).frames
    assert nulls(model, [replace(frame, objects=others) for frame in frames], 0).all()
    assert not nulls(model, frames).any()
    # Objects that nobody looked for, or that have no head for a scale, are not absent.
    for lack in ({"objects": None}, {"head": None}):
        assert not nulls(model, [replace(frame, **lack) for frame in frames]).any()


@pytest.mark.parametrize("lag", [0, math.inf])
def test_only_the_unknown_part_of_a_long_recording_is_null(lag):
    parts = ("drink", 0), ("pack", 100), ("drink", 200)
    frames = [f for task, start in parts for f in performance(task, 10, 100, start).frames]
    drinking, packing, again = nulls(fitted("drink"), frames, lag).reshape(3, -1)
    assert not drinking[:320].any() and packing[80:].all() and not again[120:].any()


def test_a_null_intent_counts_as_wrong():
    scores = IntentScores(ablate=False)
    frames = tuple(replace(frame, objects=()) for frame in performance("drink", 10).frames)
    episodes = episodes_of([Recording("", frames), performance("drink", 10)])
    scores.add(Recogniser(fitted("drink", "pack")), episodes)
    row = scores.table()[WHOLE]
    assert (row["null"], row["task"]) == (0.5, 0.5) and 0.4 < row["intention"] <= 0.5
