"""When the image encoder is asked and what becomes of weak detections, with stand-in networks."""

from collections import Counter
from dataclasses import replace

import numpy as np

from hoiedge import Entity
from hoiedge.core.clocks import Stopwatch
from hoiedge.core.stage import Observation, Traits, complete
from hoiedge.detection.detector import Detections
from hoiedge.relations.encoder import region
from hoiedge.relations.objects import ObjectCheck
from hoiedge.relations.people import PeopleEncoding
from hoiedge.tracking.tracker import Tracker
from tests.support import texture

IMAGE = texture(np.random.default_rng(0), 360, 640)
PERSON, CUP = Entity(1, "person", (200, 40, 320, 340)), Entity(2, "cup", (300, 150, 330, 190))


class Encoder:
    def __init__(self):
        self.asked = []

    def embed(self, image, entity):
        yield from ()
        self.asked.append(entity.id)
        return np.full(768, 768**-0.5, np.float32)


def encode(stage, time, entities, hand=0):
    joints = np.ones((13, 3), np.float32)
    joints[5, 0] = hand
    traits = {e.id: Traits(joints=joints, head_size=40) for e in entities}
    seen = complete(stage.step(Observation(IMAGE, time, entities=entities, traits=traits)))
    return {id for id, known in seen.traits.items() if known.embedding is not None}


def test_a_verdict_is_kept_until_the_pose_changes():
    encoder = Encoder()
    stage = PeopleEncoding(encoder, 2, Stopwatch())
    assert all(encode(stage, k / 2, (PERSON, CUP), hand=k) == {1} for k in range(6))
    assert encoder.asked == [1]
    encode(stage, 3, (PERSON, CUP), hand=60)
    assert encoder.asked == [1, 1]


def test_somebody_with_nothing_near_is_not_looked_at():
    assert not encode(PeopleEncoding(Encoder(), 2, Stopwatch()), 0, (PERSON,))


def test_a_crowd_takes_turns_at_a_bounded_cost_and_old_verdicts_lapse():
    encoder = Encoder()
    stage = PeopleEncoding(encoder, 2, Stopwatch())
    crowd = tuple(Entity(k, "person", (30 * k, 0, 30 * k + 40, 200)) for k in range(1, 16))
    checked = [encode(stage, k / 2, crowd, hand=50 * k) for k in range(41)]
    assert len(encoder.asked) <= 5 + 1.2 * 20 and len(Counter(encoder.asked)) == len(crowd)
    assert max(map(len, checked[10:])) <= 3


def test_a_region_is_never_empty():
    rng = np.random.default_rng(0)
    for label in ("person", "cup") * 50:
        corner = rng.uniform(-900, 900, 2)
        entity = Entity(
            1, label, (*corner, *corner + rng.uniform(0, 500, 2) * (rng.random() < 0.8))
        )
        assert region(IMAGE, entity, 32).shape == (32, 32, 3)


class Identifier:
    """Takes every object for a cup, as surely as it is told to."""

    def __init__(self, cup):
        self.cup, self.sure = cup, 0.9

    def run(self, offered):
        probabilities = np.zeros((len(offered["pairs"]), 80), np.float32)
        probabilities[:, self.cup] = self.sure
        return {"class_probabilities": probabilities, "contacts": np.ones(len(probabilities))}


def follow(pipeline, steps):
    """The objects reported, given for each keyframe the detector's verdict and the identifier's."""
    models = pipeline.models.appearance
    identifier, encoder = Identifier(models.vocabulary.find("cup")), Encoder()
    check = ObjectCheck(replace(models, identifier=identifier, encoder=encoder), 2, Stopwatch())
    tracker, reported = Tracker(0.4, 0.85), []
    for k, (label, score, identifier.sure) in enumerate(steps):
        tracker.advance(IMAGE, k / 2, exact=True)
        boxes = np.array([PERSON.box, CUP.box], np.float32)
        tracker.correct(Detections(boxes, np.array([0.99, score]), ("person", label)), True)
        found = {"entities": tracker.entities(), "candidates": tracker.candidates()}
        seen = complete(check.step(Observation(IMAGE, k / 2, adopt=tracker.adopt, **found)))
        reported.append([str(entity) for entity in seen.entities[1:]])
    return reported, encoder.asked


def test_a_weak_misnamed_object_is_kept_under_its_right_class_and_one_id(pipeline):
    steps = [("remote", 0.1, 0.9)] * 5 + [("cup", 0.99, 0.9)] * 2 + [("remote", 0.1, 0.9)] * 4
    reported, asked = follow(pipeline, steps)
    assert reported == [["cup#2"]] * len(steps) and len(asked) == 1


def test_a_weak_detection_that_pixels_do_not_bear_out_is_not_reported(pipeline):
    assert follow(pipeline, [("cup", 0.3, 0.2)] * 4)[0] == [[]] * 4
    reported, _ = follow(pipeline, [("cup", 0.3, 0.9)] + [("cup", 0.3, 0.1)] * 4)
    assert reported[0] == ["cup#2"] and reported[-1] == []
