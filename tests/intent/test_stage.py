"""Plain video: simulated scenes as the pipeline would report them, with no depth."""

from dataclasses import replace

import numpy as np
import pytest

from hoiedge.core.clocks import Stopwatch
from hoiedge.core.stage import Observation, complete
from hoiedge.intent.decoding import Recogniser
from hoiedge.intent.fitting.episodes import episodes_of
from hoiedge.intent.fitting.fit import fit
from hoiedge.intent.frames import Recording
from hoiedge.intent.stage import IntentStage, frame_of
from hoiedge.results import Entity, Gaze, Result
from tests.intent.tools import colours


class Driver(IntentStage):
    def __init__(self, recogniser):
        super().__init__(recogniser, Stopwatch())

    def update(self, result, image=None):
        image = np.zeros((*result.size[::-1], 3), np.uint8) if image is None else image
        seen = Observation(image, result.time, result.keyframe, result.entities)
        return replace(result, entities=complete(self.step(seen)).entities)


def as_results(recording, id=7):
    for number, frame in enumerate(recording.frames[::2]):
        joints = np.nan_to_num(frame.skeleton[:9], nan=2)
        sure = np.isfinite(frame.skeleton[:9, :1])
        head, *hands = (
            tuple(p) if sure[k] else None
            for k in (0, 5, 6)
            for p in [frame.camera.project(joints[k])]
        )
        person = Entity(
            id,
            "person",
            (60, 40, 180, 140),
            head=head and (head[0] - 10, head[1] - 10, head[0] + 10, head[1] + 10),
            gaze=Gaze(tuple(frame.camera.project(np.array(frame.attention))), (0, 0.6, -0.8)),
            hands=tuple(hands),
            skeleton=np.hstack([joints - (0, 0.4, 2.45), sure]),
        )
        yield frame, Result("video", number, frame.time, frame.size, (person, *frame.objects))


@pytest.fixture(scope="module")
def recogniser(scenes):
    def seen(frame, result):
        plain = frame_of(result.entities[0], result, frame.color())
        return replace(plain, intention=frame.intention, task=frame.task)

    videos = [Recording("", tuple(seen(*pair) for pair in as_results(r))) for r in scenes[:12]]
    return Recogniser(fit(episodes_of(videos), colours), colours)


def follow(recogniser, recording):
    tracker = Driver(recogniser)
    return [(f, tracker.update(r, f.color()).entities[0].intent) for f, r in as_results(recording)]


def test_a_new_person_is_followed_from_gaze_and_objects(recogniser, scenes):
    runs = [follow(recogniser, recording) for recording in scenes[12:]]
    assert np.mean([f.intention == i.intention for run in runs for f, i in run]) > 0.6
    assert [run[-1][1].task for run in runs] == [run[-1][0].task for run in runs]
    frame, intent = runs[0][-1]
    assert (intent.left_out, intent.point, intent.direction) == (
        ("direction",),
        None,
        (0, 0.6, -0.8),
    )
    assert intent.pixel == pytest.approx(frame.camera.project(np.array(frame.attention)))


def test_a_model_from_depth_recordings_runs_on_plain_video(model, scenes):
    pairs = [pair for r in scenes[12:] for pair in follow(Recogniser(model, colours), r)]
    assert np.mean([frame.intention == intent.intention for frame, intent in pairs]) > 0.4


def test_people_do_not_affect_each_other(recogniser, scenes):
    alone, together = Driver(recogniser), Driver(recogniser)
    for (_, ours), (_, theirs) in zip(
        as_results(scenes[12]), as_results(scenes[13], 8), strict=False
    ):
        both = together.update(replace(ours, entities=(theirs.entities[0], *ours.entities)))
        assert both.entities[1:] == alone.update(ours).entities
        assert [e.intent is not None for e in both.entities] == [
            e.label == "person" for e in both.entities
        ]


def test_intents_last_between_keyframes_and_go_with_the_track(recogniser, scenes):
    tracker = Driver(recogniser)
    _, result = next(as_results(scenes[12]))
    intent = tracker.update(result).entities[0].intent
    between = tracker.update(replace(result, time=0.1, keyframe=False))
    assert between.entities[0].intent is intent is not None
    assert between.to_dict()["entities"][0]["intent"] == intent.to_dict()
    bare = Entity(99, "person", (0, 0, 9, 9))
    assert tracker.update(replace(result, time=11, entities=(bare,))).entities == (bare,)
    assert list(tracker._people) == [99]


def test_a_gaze_that_leaves_the_picture_gives_no_point(recogniser, scenes):
    _, result = next(as_results(scenes[12]))
    person = replace(result.entities[0], gaze=Gaze((5, 5), (1, 0, 0), in_frame=0.1))
    result = replace(result, entities=(person, *result.entities[1:]))
    seen = Driver(recogniser).update(result).entities[0]
    assert (seen.intent.pixel, seen.intent.direction) == (None, (1, 0, 0))
