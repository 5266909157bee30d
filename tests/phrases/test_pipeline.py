"""The user's own words, on real video."""

import csv
import shutil
from itertools import islice
from zipfile import ZipFile

import cv2
import numpy as np
import pytest

from hoiedge import Entity, InputError, Pipeline, UsageError, Zone, draw
from hoiedge.sources.recorded import read_frames
from tests.support import data, hoiedge, read_lines, write_video

PANCAKE, SKATING, LADDER = "flipping a pancake", "ice skating", "climbing a ladder"


def still(clip, frame=0):
    return next(islice(read_frames(data(f"clips/{clip}")), frame, None)).image


def largest(result):
    people = (entity for entity in result.entities if entity.label == "person")
    return max(people, key=lambda e: (e.box[2] - e.box[0]) * (e.box[3] - e.box[1]))


def test_a_pan_is_held_and_a_pancake_flipped(pipeline):
    own = Pipeline(activities=[PANCAKE, LADDER], objects=["Frying Pan"], share=pipeline)
    events, frames = [], islice(read_frames(data("clips/flip_pancake.mkv")), 100)
    with own.stream(on_end=events.append) as stream:
        results = [stream.push(frame.image, frame.time) for frame in frames]
    cook = results[0].entities[0].id
    told = {(e.subject.id, e.predicate, e.object and e.object.label) for e in events}
    assert {(cook, PANCAKE, None), (cook, "hold", "frying_pan")} <= told
    assert [e.predicate for e in events if e.kind == "activity"] == [PANCAKE]
    pans = [[e.id for e in result.entities if e.label == "frying_pan"] for result in results]
    assert pans == [pans[0]] * len(results)


def test_what_is_not_there_is_not_found(pipeline):
    own = Pipeline(activities=PANCAKE, objects=["frying pan", "mug"], share=pipeline)
    for clip in ("football_juggle.mp4", "pour_coffee_hold_cup.mp4"):
        image = still(clip)
        assert own.stream().push(image, 0).entities == pipeline.stream().push(image, 0).entities


def test_a_score_does_not_depend_on_the_other_phrases_and_is_drawn(pipeline):
    image = still("ice_skater.mp4", 60)
    alone, among = (
        Pipeline(activities=asked, threshold=0, predicates="hold", share=pipeline)
        .stream()
        .push(image, 0)
        for asked in ([SKATING], [LADDER, SKATING, PANCAKE])
    )
    scores = largest(among).activities
    assert next(iter(scores)) == SKATING and scores[SKATING] > 0.5 > scores[LADDER]
    assert largest(alone).activities == {SKATING: pytest.approx(scores[SKATING])}
    assert (draw(image, alone) != draw(image, among)).any()


def test_given_people_get_activities_but_only_in_the_zones(pipeline):
    image, own = still("ice_skater.mp4", 60), Pipeline(activities=[SKATING], share=pipeline)
    given = [Entity(7, "person", largest(own.stream().push(image, 0)).box)]
    assert SKATING in own.stream().push(image, 0, given).entities[0].activities
    corner = Zone("corner", [(0, 0), (9, 0), (9, 9)])
    stream = Pipeline(activities=[SKATING], zones_only=True, share=pipeline).stream(zones=[corner])
    assert not stream.push(image, 0, given).entities[0].activities


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    cv2.imwrite(str(folder / "A.JPG"), still("football_juggle.mp4"))
    frames = islice(read_frames(data("clips/football_juggle.mp4")), 20, 50, 10)
    write_video(folder / "b.mp4", [frame.image for frame in frames])
    (folder / "Thumbs.db").write_bytes(b"\0")
    return folder


def test_examples_teach_a_name_that_says_nothing(pipeline, examples):
    taught = Pipeline(activities={"step 3": examples}, share=pipeline)
    named = Pipeline(activities={"step 3": None}, share=pipeline)
    later, other = still("football_juggle.mp4", 150), still("flip_pancake.mkv", 60)
    assert "step 3" in largest(taught.stream().push(later, 0)).activities
    assert not largest(taught.stream().push(other, 0)).activities
    assert not largest(named.stream().push(later, 0)).activities


def test_an_exported_bundle_needs_neither_tower_nor_examples(examples, tmp_path, monkeypatch):
    name, copy = "@step <b>3</b>", shutil.copytree(examples, tmp_path / "copy")
    words = "--activity", f"{name}={copy}", "--object", "frying pan"
    done = hoiedge("export", "starter", "--output", tmp_path / "model", *words)
    assert done.returncode == 0, done.stderr
    shutil.rmtree(copy)
    monkeypatch.setenv("HOIEDGE_CACHE", str(tmp_path / "empty"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    cv2.imwrite(str(tmp_path / "a.png"), still("football_juggle.mp4", 150))
    cv2.imwrite(str(tmp_path / "b.png"), still("flip_pancake.mkv"))
    outputs = "--events", tmp_path / "events.csv", "--output", tmp_path / "lines.jsonl"
    done = hoiedge("run", *sorted(tmp_path.glob("*.png")), "--model", tmp_path / "model", *outputs)
    shutil.rmtree(tmp_path / "model")
    assert done.returncode == 0 and name in done.stdout, done.stderr
    with (tmp_path / "events.csv").open() as file:
        rows = {(row["predicate"], row["object_label"]) for row in csv.DictReader(file)}
    assert {(f"'{name}", ""), ("hold", "frying_pan")} <= rows
    lines = read_lines(tmp_path / "lines.jsonl")
    assert {a for line in lines for e in line["entities"] for a in e.get("activities", ())} == {
        name
    }


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"activities": [" "]}, "no words"),
        ({"objects": [""]}, "no words"),
        ({"activities": [3]}, "is text"),
        ({"activities": ["step 3=examples"]}, "seems to name examples"),
        ({"activities": {"waving": ["a.jpg"]}}, "one file or folder"),
        ({"activities": {"waving": "a", "waving ": "b"}}, "twice"),
        ({"activities": ["waving\x1b[2J"]}, "cannot be printed"),
        ({"activities": ["very " * 70]}, "too long"),
        ({"activities": ["爬梯子"]}, "in English"),
        ({"activities": map(str, range(1001))}, "at most 1000"),
    ],
)
def test_bad_phrases_are_refused(pipeline, settings, cause):
    with pytest.raises(UsageError, match=cause):
        Pipeline(share=pipeline, **settings)


def test_bad_examples_are_refused(pipeline, tmp_path):
    for path, cause in ((tmp_path / "gone", "do not exist"), (tmp_path, "no pictures")):
        with pytest.raises(InputError, match=cause):
            Pipeline(activities={LADDER: path}, share=pipeline)
    cv2.imwrite(str(tmp_path / "wall.png"), np.full((120, 160, 3), 128, np.uint8))
    with pytest.raises(InputError, match=r"no person.*wall\.png"):
        Pipeline(activities={LADDER: tmp_path}, share=pipeline)


def test_a_config_has_phrases_for_each_source_and_examples_beside_it(examples, tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), still("football_juggle.mp4", 150))
    shutil.copytree(examples, tmp_path / "shots")
    (tmp_path / "site.toml").write_text(
        'output = "lines.jsonl"\n[[source]]\naddress = "a.png"\nname = "a"\n'
        'activity = ["step 3 = shots"]\n[[source]]\naddress = "a.png"\nname = "b"\n'
    )
    done = hoiedge("run", "--config", tmp_path / "site.toml")
    assert done.returncode == 0, done.stderr
    lines = read_lines(tmp_path / "lines.jsonl")
    assert {one["source"] for one in lines for e in one["entities"] if "activities" in e} == {"a"}


def test_objects_by_name_are_refused_where_tracks_replace_the_detector(pipeline):
    stream = Pipeline(objects="frying pan", share=pipeline).stream()
    with pytest.raises(UsageError, match="add_tracks"):
        stream.push(np.zeros((64, 64, 3), np.uint8), 0, [Entity(1, "person", (0, 0, 9, 9))])


def test_objects_are_read_as_people_type_them(pipeline):
    own = Pipeline(objects=["A frying-pan, broom", "phones", "the cup"], share=pipeline)
    assert [*own.lexicon.objects] == ["frying_pan", "broom"]


def test_a_weak_detection_that_two_stages_want_is_adopted_once(pipeline):
    with ZipFile(data("stanford40/images.zip")) as photos:
        image = cv2.imdecode(np.frombuffer(photos.read("drinking_017.webp"), np.uint8), 1)
    entities = Pipeline(objects="drink", share=pipeline).stream().push(image, 0).entities
    assert "drink" in {entity.label for entity in entities}
    assert len({entity.box for entity in entities}) == len(entities)


def test_an_example_is_never_written_to(examples):
    clip, before = examples / "b.mp4", (examples / "b.mp4").read_bytes()
    words = "--activity", f"step 3={examples}", "--video", clip, "--overwrite"
    done = hoiedge("run", data("clips/ice_skater.mp4"), *words)
    assert done.returncode and "b.mp4" in done.stderr and clip.read_bytes() == before
