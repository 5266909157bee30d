import numpy as np

from hoiedge import Entity
from hoiedge.core.stage import Observation, Traits, complete
from hoiedge.gaze.arms import ArmJoining

IMAGE = np.zeros((400, 600, 3), np.uint8)


def arm(id, x, **fields):
    return Entity(id, "person", (x, 0, x + 100, 200), hands=(None, (x + 50, 150)), **fields)


def join(stage, time, *people, legs=0, adopt=id):
    joints = np.zeros((13, 3), np.float32)
    joints[9:, 2] = legs
    traits = {person.id: Traits(joints=joints) for person in people}
    seen = Observation(IMAGE, time, entities=people, traits=traits, adopt=adopt)
    return complete(stage.step(seen)).entities


def test_two_arms_are_one_person_who_keeps_their_id():
    stage = ArmJoining()
    (person,) = join(stage, 0, arm(1, 100), arm(2, 400))
    assert (person.id, person.box) == (1, (100, 0, 500, 200))
    assert person.hands == ((450, 150), (150, 150))
    assert [e.id for e in join(stage, 1, arm(7, 300))] == [1]
    assert [e.id for e in join(stage, 9, arm(8, 300))] == [8]


def test_people_with_heads_or_legs_several_arms_and_given_tracks_stay_apart():
    two = arm(1, 100), arm(2, 400)
    assert len(join(ArmJoining(), 0, two[0], arm(2, 400, head=(420, 0, 460, 40)))) == 2
    assert join(ArmJoining(), 0, *two, legs=1) == join(ArmJoining(), 0, *two, adopt=None) == two
    assert len(join(ArmJoining(), 0, *two, arm(3, 250))) == 3


def test_somebody_who_steps_into_view_is_soon_a_person_of_their_own():
    stage, visitor = ArmJoining(), arm(2, 400, head=(420, 0, 460, 40))
    join(stage, 0, arm(1, 100))
    assert [len(join(stage, time, arm(1, 100), visitor)) for time in (0.5, 1, 1.5)] == [1, 2, 2]
