"""VidHOI, VidOR and Action Genome."""

import json
import os
import pickle

import cv2
import numpy as np
import pytest

from hoiedge.errors import InputError
from hoiedge.evaluation.footage import frames_of, with_footage
from hoiedge.formats.datasets.faults import Faults
from hoiedge.formats.datasets.pickles import read_pickle
from hoiedge.formats.datasets.reading import Reader
from tests.datasets.samples import corners, genome_object, write_genome
from tests.support import data


def _entry(frame, **changes):
    video = {"video_folder": "0085", "video_id": "70", "frame_id": f"{frame:06}"}
    boxes = {"person_box": corners(1, 2, 20, 30), "object_box": corners(22, 4, 30, 12)}
    return (
        video
        | boxes
        | {"person_id": 2, "object_id": 0, "object_class": 1, "action_class": 0}
        | changes
    )


@pytest.fixture
def vidhoi(tmp_path):
    (tmp_path / "obj_categories.json").write_text('["person", "ball/sports_ball"]')
    (tmp_path / "pred_categories.json").write_text('["watch", "play(instrument)"]')

    def write(*entries):
        (tmp_path / "val_frame_annots.json").write_text(json.dumps(entries))
        return [tmp_path / "val_frame_annots.json"]

    return write


@pytest.mark.parametrize("extra", [{}, {"video_fps": 29.97}])
def test_vidhoi(vidhoi, tmp_path, extra):
    entries = _entry(105), _entry(15), _entry(45), _entry(15, action_class=1)
    dataset = Reader(tmp_path / "images").read(vidhoi(*(entry | extra for entry in entries)))
    first, *_ = moments = dataset.moments
    assert [moment.time for moment in moments] == [0.5, 1.5, 3.5]
    assert [(str(e), e.box) for e in first.entities] == [
        ("person#2", (1, 2, 20, 30)),
        ("ball/sports_ball#0", (22, 4, 30, 12)),
    ]
    assert first.triplets == {(2, "watch", 0), (2, "play(instrument)", 0)}

    (folder := tmp_path / "images" / "0085" / "70").mkdir(parents=True)
    for frame in (15, 45):
        cv2.imwrite(str(folder / f"70_{frame:06}.jpg"), np.full((32, 32, 3), frame, np.uint8))
    with pytest.raises(InputError, match=r"entry 1: .*70_000105\.jpg is missing"):
        with_footage(dataset, Faults())
    (clip,) = with_footage(dataset, Faults(skip=True)).clips
    greys = [frame.image.mean() for frame, _ in frames_of(clip, clip.moments, Faults())]
    assert greys == pytest.approx([15, 45], abs=2)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"object_class": 2}, "unknown object_class 2"),
        ({"action_class": -1}, "unknown action_class -1"),
        ({"object_id": 5, "object_box": corners(30, 4, 22, 12)}, "expected left, top"),
        ({"person_box": corners(5, 2, 20, 30)}, "gives the ID 2 another box"),
        ({"frame_id": "x"}, "frame_id"),
    ],
)
def test_bad_vidhoi_entries(vidhoi, changes, message):
    with pytest.raises(InputError, match=rf"val_frame_annots\.json, entry 2: .*{message}"):
        Reader().read(vidhoi(_entry(15), _entry(15) | changes))


def test_the_real_vidor_files():
    dataset = Reader().read([data("vidor")])
    assert dataset.classes() == ("person", "dog", "stingray", "toy")
    clip = next(clip for clip in dataset.clips if clip.name == "0001/3598080384.mp4")
    assert [moment.frame for moment in clip.moments] == list(range(0, 368, 25))
    assert clip.moments[0].entities[0].box == (0, 150, 165, 379)
    # The file has frames 0 to 90 and 150 to 205, and relations whose subject is the stingray.
    assert {m.time: m.triplets for m in clip.moments if m.triplets} == dict.fromkeys(
        (0, 1, 2, 3, 6, 7, 8), frozenset({(0, "next_to", 1)})
    )


def test_vidor_spans_and_faults(tmp_path):
    seen = [{"tid": tid, "bbox": corners(0, 0, 5, 5)} for tid in (0, 1)]
    hold = {"subject_tid": 0, "object_tid": 1, "predicate": "hold", "begin_fid": 2, "end_fid": 4}
    video = {
        **{"video_path": "0001/1.mp4", "fps": 2, "width": 8, "height": 8},
        "subject/objects": [{"tid": 0, "category": "baby"}, {"tid": 1, "category": "toy"}],
        "trajectories": [seen] * 6 + [[{"tid": 1, "bbox": corners(5, 0, 0, 5)}]],
        "relation_instances": [
            hold,
            hold | {"object_tid": 4},
            hold | {"begin_fid": 8, "end_fid": 9},
        ],
    }
    (path := tmp_path / "1.json").write_text(json.dumps(video))
    faults = (
        "relation 2: unknown ID 4.*relation 3: the video has no frames.*frame 6: toy#1 has the box"
    )
    with pytest.raises(InputError, match=f"(?s){faults}"):
        Reader().read([path])
    moments = Reader(skip_bad=True).read([path]).moments
    assert [moment.triplets for moment in moments] == [set(), {(0, "hold", 1)}, set()]


def test_action_genome(tmp_path):
    cup = genome_object("cup/glass/bottle", "looking_at")
    hidden = {**genome_object("bed", "unsure"), "visible": False, "bbox": None}
    frames = {
        "A.mp4/000090.png": [genome_object("bed", "unsure"), cup],
        "A.mp4/000010.png": [cup, hidden],
        "A.mp4/000050.png": [hidden],
        "A.mp4/000070.png": [genome_object("bed", "not_looking_at")],
        "B.mp4/000001.png": [genome_object("bed", "unsure", "test")],
    }
    write_genome(tmp_path, frames)
    dataset = Reader().read([tmp_path], "train")
    first, _, last = dataset.moments
    assert [(str(e), e.box) for e in first.entities] == [
        ("person#0", (2, 4, 20, 30)),
        ("cup/glass/bottle#1", (24, 8, 34, 20)),
    ]
    assert first.triplets == {(0, "looking_at", 1), (0, "in_front_of", 1), (0, "holding", 1)}
    assert str(last.entities[2]) == "cup/glass/bottle#1"
    assert last.picture == tmp_path / "frames" / "A.mp4" / "000090.png"
    assert (dataset.exclusive, dataset.timed) == (("looking_at", "not_looking_at", "unsure"), False)
    assert [clip.name for clip in Reader().read([tmp_path / "annotations"]).clips] == ["B.mp4"]

    write_genome(tmp_path, {"A.mp4/000010.png": [cup]})
    with pytest.raises(InputError, match=r"\(the test split\) has no labelled frame"):
        Reader().read([tmp_path])
    write_genome(tmp_path, {"A.mp4/000010.png": [cup | {"bbox": (9, 9, -4, 4)}]})
    with pytest.raises(InputError, match=r"pkl, frame A\.mp4/000010\.png: .*expected left"):
        Reader().read([tmp_path], "train")


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_pickled_arrays_come_back_as_lists(tmp_path, protocol):
    grid = np.arange(6).reshape(2, 3)
    values = [grid.astype("f4"), grid.T, grid.astype(">i2"), np.zeros((0, 4)), np.float32(1.5)]
    (path := tmp_path / "a.pkl").write_bytes(pickle.dumps(values, protocol))
    assert read_pickle(path) == [value.tolist() for value in values]


def test_a_pickle_that_is_more_than_data_is_refused(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    whole = pickle.dumps(list(range(99)))
    for content in pickle.dumps(MakesAFolder()), pickle.dumps(np.array([None])), whole[:50], b"":
        (tmp_path / "a.pkl").write_bytes(content)
        with pytest.raises(InputError, match="damaged or more than plain data"):
            read_pickle(tmp_path / "a.pkl")
    assert not (tmp_path / "made").exists()
