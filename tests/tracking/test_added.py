"""The caller's tracks beside the detector's."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from hoiedge import Entity, Pipeline, UsageError
from hoiedge.core.stage import Observation
from hoiedge.sources.recorded import read_frames
from hoiedge.tracking.added import AddedTracks
from tests.support import data, hoiedge, read_lines, write_lines, write_video

BLACK = np.zeros((120, 160, 3), np.uint8)
PAN = Entity(1, "frying_pan", (0, 0, 100, 100))


@pytest.fixture(scope="module")
def adding(pipeline):
    return Pipeline(share=pipeline, add_tracks=True)


def box(id, label, left=0):
    return Entity(id, label, (left, 0, left + 100, 100))


def joined(stage, given, found, candidates=()):
    seen = stage.join(Observation(BLACK, 0, entities=found, candidates=candidates), given)
    return [entity.id for entity in (*seen.entities, *seen.candidates)]


def test_a_detection_of_the_same_thing_gives_way_whatever_its_class_but_a_person_does_not():
    found = box(11, "bowl", 10), box(12, "person"), box(13, "cup", 60)
    weak = box(-1, "spoon", 5), box(-2, "spoon", 80)
    assert joined(AddedTracks(), [PAN], found, weak) == [1, 12, 13, -2]


def test_a_given_person_hides_only_one_of_two_who_overlap():
    found = box(11, "person", 20), box(12, "person", 5)
    assert joined(AddedTracks(), [box(1, "person")], found) == [1, 11]


def test_a_detection_that_lags_stays_hidden_until_it_parts_from_the_given_box():
    stage = AddedTracks()
    shown = [11 in joined(stage, [PAN], (box(11, "bowl", left),)) for left in (50, 10, 50, 90, 50)]
    assert shown == [True, False, False, True, True]


def test_a_detected_person_holds_a_given_box_which_keeps_its_id_label_and_score(pipeline):
    frames = list(islice(read_frames(data("clips/pour_coffee_hold_cup.mp4")), 2))
    plain = pipeline.stream().push(frames[0].image, 0)
    cup = next(i.object for i in plain.interactions if i.predicate == "hold")
    adding = Pipeline(share=pipeline, add_tracks=True, threshold=0.3)
    # A detection of this cup as a bowl would be put right.
    for label in ("beaker", "bowl"):
        own, stream = Entity(1, label, cup.box, 0.3), adding.stream()
        result = stream.push(frames[0].image, 0, [own])
        assert result.entities[0] == own and len(result.entities) == len(plain.entities)
        assert all(entity.id > 1_000_000 for entity in result.entities[1:])
        assert any((i.predicate, i.object) == ("hold", own) for i in result.interactions)
    after = stream.push(frames[1].image, frames[1].time, [])
    assert sorted(e.label for e in after.entities) == sorted(e.label for e in plain.entities)


def test_in_an_idle_scene_given_boxes_come_and_go_on_their_frame(adding):
    stream = adding.stream()
    for k in range(30):
        given = (PAN,) if 10 <= k % 15 < 14 or k < 8 else ()
        assert stream.push(BLACK, k / 60, given).entities == given


@pytest.mark.parametrize("id", [-1, 1_000_000])
def test_ids_that_the_tracker_could_use_are_refused_before_any_work(adding, id, tmp_path):
    with pytest.raises(UsageError, match="0 to 999999"):
        adding.stream().push(BLACK, 0, [replace(PAN, id=id)])
    line = {"time": 9, "entities": [{"id": id, "label": "pan", "box": PAN.box}]}
    with pytest.raises(UsageError, match="0 to 999999"):
        adding.turns("a.mp4", write_lines(tmp_path / "t.jsonl", [line]))


def test_pushed_tracks_without_a_person_get_one_warning(pipeline, adding, caplog):
    for stream in (pipeline.stream("bench"), adding.stream("added")):
        for k in range(2):
            stream.push(BLACK, k / 30, [PAN])
    (message,) = caplog.messages
    assert "bench has no person, only frying_pan" in message and "add_tracks" in message


def test_the_command_names_the_option_and_takes_it(tmp_path):
    video, output = write_video(tmp_path / "a.mp4", [BLACK] * 2), tmp_path / "out.jsonl"
    line = {"time": 0, "entities": [{"id": 1, "label": PAN.label, "box": PAN.box}]}
    options = "--tracks", write_lines(tmp_path / "t.jsonl", [line]), "--classes", "frying pan"
    assert hoiedge("run", video, *options).stderr.count("--add-tracks") == 1
    done = hoiedge("run", video, *options, "--add-tracks", "--output", output)
    assert done.returncode == 0 and "no person" not in done.stderr
    assert [entity["id"] for entity in read_lines(output)[0]["entities"]] == [1]
    assert "needs --tracks" in hoiedge("run", video, "--add-tracks").stderr
