"""The default pipeline on real video."""

import subprocess
import sys
from itertools import islice

import cv2
import numpy as np
import pytest

from benchmarks.clips import contacts, ids, share
from hoiedge import Entity
from hoiedge.sources.recorded import first_frame, read_frames
from tests.support import ROOT, data


def run(pipeline, name, keyframes=8):
    return list(islice(pipeline.run(data(f"clips/{name}")), keyframes))


def test_a_cup_is_held_by_someone_whose_head_is_out_of_frame(pipeline):
    results = run(pipeline, "pour_coffee_hold_cup.mp4")
    assert share(results, "hold", "cup") >= 0.7 and ids(results, "cup") == 1
    assert share(results, "pour", "cup") > 0.5
    assert share(results, "watch drink_with", "cup") == 0
    assert not any(entity.gaze or entity.head for r in results for entity in r.entities)


@pytest.mark.parametrize(
    ("name", "untrue"),
    [("children_jump_on_bed.mp4", "sit_on lie_on"), ("ice_skater.mp4", "ride stand_on jump")],
)
def test_pixels_overrule_what_the_boxes_suggest(pipeline, name, untrue):
    said = {i.predicate for result in run(pipeline, name, 14) for i in result.interactions}
    assert said.isdisjoint(untrue.split())


def test_a_standing_cook_does_not_sit_but_the_person_behind_does(pipeline):
    results = run(pipeline, "flip_pancake.mkv", 20)
    sitters = {i.subject.id for r in results for i in r.interactions if i.predicate == "sit_on"}
    assert sitters and results[0].entities[0].id not in sitters


def test_two_hands_above_a_bench_are_one_person(pipeline):
    assert ids(run(pipeline, "hands_move_blocks.mp4", 20), "person") == 1


def test_a_juggled_ball_is_kicked(pipeline):
    results = run(pipeline, "football_juggle.mp4", 21)
    assert share(results, "kick", "sports_ball") > 0
    assert ids(results, "person") == ids(results, "sports_ball") == 1


def test_shoppers_do_not_hold_the_shelves(pipeline):
    results = run(pipeline, "store_aisle_shoppers.mp4")
    assert len(results[0].entities) > 8 and contacts(results) < 1


def test_pushing_frames_gives_what_running_the_file_gives(pipeline):
    path = data("clips/classroom_sitting.mp4")
    stream, other = pipeline.stream(str(path)), pipeline.stream()
    other.push(first_frame(data("clips/football_juggle.mp4")).image, 0)
    pushed = [stream.push(frame.image, frame.time) for frame in islice(read_frames(path), 16)]
    assert [result for result in pushed if result.keyframe] == run(pipeline, path.name, 3)
    assert share(pushed, "sit_at", "dining_table") > 0.5


def test_a_mirrored_person_gives_a_mirrored_head_hands_and_gaze(pipeline):
    image = first_frame(data("clips/football_juggle.mp4")).image
    box, width = pipeline.stream().push(image, 0).entities[0].box, image.shape[1]
    mirrored = width - box[2], box[1], width - box[0], box[3]
    one, other = (
        pipeline.stream().push(picture, 0, [Entity(1, "person", place)]).entities[0]
        for picture, place in ((image, box), (cv2.flip(image, 1), mirrored))
    )
    head = one.head[3] - one.head[1]
    assert 0.08 < head / (box[3] - box[1]) < 0.2
    for a, b in ((one.gaze.origin, other.gaze.origin), (one.hands[0], other.hands[1])):
        assert a == pytest.approx((width - b[0], b[1]), abs=0.5 * head)
    assert np.dot(one.gaze.direction, np.multiply(other.gaze.direction, (-1, 1, 1))) > 0.9
    assert one.gaze.heatmap.shape == (64, 64) and one.skeleton.shape == (9, 4)


def test_the_example_prints_events():
    command = [
        sys.executable,
        ROOT / "examples/who_holds_what.py",
        data("clips/pour_coffee_hold_cup.mp4"),
    ]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    kinds = [line.split()[0] for line in lines]
    assert kinds.count("start") == kinds.count("end") > 0


def test_the_storyboard_example_holds_no_footage(tmp_path):
    video, picture = data("clips/party_bottle_phones.mp4"), tmp_path / "story.png"
    subprocess.run([sys.executable, ROOT / "examples/storyboard.py", video, picture], check=True)
    moments = cv2.imread(str(picture))[:300]
    assert 0.5 < (moments == 32).all(2).mean() < 0.99
