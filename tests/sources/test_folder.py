"""Folders of photos, and folders of a video's frames."""

from itertools import islice
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image

from hoiedge import Entity, InputError, Source
from hoiedge.sources.recorded import first_frame, read_frames
from tests.support import data, texture


def write(folder, images):
    for number, image in enumerate(images):
        cv2.imwrite(str(folder / f"IMG_{number:04}.jpg"), image)
    return folder


def photos(count):
    """Of one size and numbered in order, as from one camera."""
    paths = sorted(data("coco").rglob("*.jpg"))[:count]
    return [cv2.resize(cv2.imread(str(path)), (160, 120)) for path in paths]


def standalone(folder):
    return {frame.standalone for frame in read_frames(folder)}


def test_every_kind_of_picture_is_read_and_the_rest_is_named(tmp_path, caplog):
    kinds = {"1.jfif": "JPEG", "2.JPE": "JPEG", "3.gif": "GIF", "4.pgm": "PPM", "5.TIF": "TIFF"}
    for shade, (name, kind) in enumerate(kinds.items()):
        Image.new("L", (16, 16), 40 * shade).save(tmp_path / name, kind)
    (tmp_path / "clip.mov").write_text("")
    (tmp_path / "more.jpg").mkdir()
    (tmp_path / ".DS_Store").write_text("")
    first_frame(tmp_path)
    assert [frame.image.mean() for frame in read_frames(tmp_path)] == [0, 40, 80, 120, 160]
    assert caplog.messages == [f"{tmp_path}: skipping what is not a picture: clip.mov, more.jpg"]


@pytest.mark.parametrize("count", [2, 3, 12])
def test_unrelated_photos_stand_alone(tmp_path, count):
    assert standalone(write(tmp_path, photos(count))) == {True}


def test_a_burst_does_not_make_photos_a_video(tmp_path):
    first, *rest = photos(9)
    assert standalone(write(tmp_path, [first] * 3 + rest)) == {True}


@pytest.mark.parametrize("stride", [1, 25])
def test_a_moving_cameras_frames_are_a_video_despite_a_cut(tmp_path, stride):
    frames = islice(read_frames(data("clips/hikers_backpacks.mp4"), 1), 0, 4 * stride, stride)
    images = [cv2.resize(frame.image, (160, 120)) for frame in frames]
    assert standalone(write(tmp_path, photos(1) + images)) == {False}


def test_a_broken_picture_is_reported_in_its_turn(tmp_path):
    write(tmp_path, [np.zeros((16, 16, 3), np.uint8)] * 3)
    (tmp_path / "IMG_0002.jpg").write_text("not a picture")
    frames = []
    with pytest.raises(InputError, match="IMG_0002"):
        frames.extend(read_frames(tmp_path))
    assert len(frames) == 2


def test_each_photo_has_a_keyframe_and_events_of_its_own(tmp_path, pipeline):
    rng = np.random.default_rng(0)
    write(tmp_path, [texture(rng, 96, 128) // (k + 1) for k in range(3)])
    pair = Entity(1, "person", (10, 10, 50, 90)), Entity(2, "lathe", (45, 40, 80, 80))
    source, events = (
        Source(tmp_path, tracks=SimpleNamespace(at=lambda _: pair, check_end=lambda _: None)),
        [],
    )
    results = list(pipeline.run(source, on_end=events.append))
    assert [result.frame for result in results] == [0, 1, 2]
    beside = [(e.start, e.end) for e in events if e.predicate == "next_to"]
    assert beside == [(result.time, result.time) for result in results]
