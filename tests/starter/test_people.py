"""Real people keep their IDs, and the person network stands in for some detections."""

from itertools import islice

import numpy as np

from hoiedge.core.boxes import boxes_of, iou
from hoiedge.sources.recorded import read_frames
from tests.support import data

TABLE = "clips/people_at_table_one_by_one.mp4"


def people(result):
    return [entity for entity in result.entities if entity.label == "person"]


def images(name, first, last):
    return [frame.image.copy() for frame in islice(read_frames(data(name)), first, last)]


def test_each_jumping_child_has_one_id(pipeline):
    results = list(pipeline.run(data("clips/children_jump_on_bed.mp4")))
    assert len({e.id for result in results for e in people(result)}) == 2
    boy, boy_again = (min(people(results[k]), key=lambda e: e.box) for k in (0, -1))
    assert boy.id == boy_again.id


def test_someone_who_walks_out_and_back_keeps_their_id_and_a_stranger_does_not_get_it(pipeline):
    frames = images(TABLE, 160, 280)
    leaving, stranger, stream = frames[:50], frames[80:], pipeline.stream()
    shown = leaving + leaving[-1:] * 100 + leaving[::-1] + leaving + stranger
    seen = [[e.id for e in people(stream.push(image, k / 10))] for k, image in enumerate(shown)]
    assert not seen[120] and seen[199] == seen[0] and len(seen[0]) == 1
    assert len(seen[-1]) == 1 and seen[-1] != seen[0]


def test_the_person_network_follows_a_walker_in_place_of_detections(pipeline):
    stream, followed = pipeline.stream(), []
    for k, image in enumerate(images(TABLE, 240, 280)):
        stream.stopwatch.laps.clear()
        result = stream.push(image, k / 10)
        if result.keyframe and "detector" not in stream.stopwatch.laps and people(result):
            assert len(stream.stopwatch.laps["person"]) == 1
            detected = pipeline.models.detector(image).people(0.85)
            followed.append(iou(boxes_of(people(result)), detected[0])[0])
    assert len(followed) >= 2 and np.mean(followed) > 0.75
