import json

import numpy as np
import pytest

from hoiedge.core.clocks import Cadence
from hoiedge.errors import InputError, UsageError
from hoiedge.evaluation.footage import frames_of
from hoiedge.evaluation.splits import read_splits
from hoiedge.formats.datasets.faults import Faults
from hoiedge.formats.datasets.labelled import usual_rate
from hoiedge.formats.datasets.reading import Reader
from tests.support import hoiedge, write_lines, write_video

PERSON = {"id": 1, "label": "person", "box": [0, 0, 20, 30]}
CRATE = {"id": 2, "label": "crate", "box": [30, 10, 40, 20]}
LIFT = {"subject": 1, "predicate": "lift", "object": 2}


def line(time, **changes):
    fields = {"source": "a.mkv", "time": time, "entities": [PERSON, CRATE], "interactions": [LIFT]}
    return fields | changes


@pytest.fixture
def labels(tmp_path):
    """Beside two seconds of video, in which frame k has the grey level 10 k."""
    write_video(tmp_path / "a.mkv", [np.full((32, 48, 3), 10 * k, np.uint8) for k in range(20)])
    return lambda *lines: write_lines(tmp_path / "labels.jsonl", lines)


def _contents(path):
    return [(m.time, m.entities, m.triplets) for m in Reader().read([path]).moments]


def test_a_file_as_people_type_it_reads_like_a_clean_one(labels):
    clean = _contents(labels(line(0), line(1)))
    typed = line(
        "0",
        entities=[
            PERSON | {"label": "Adult", "score": 0.4},
            CRATE | {"label": " CRATE", "id": "2"},
        ],
        interactions=[LIFT | {"predicate": "Lift "}, LIFT | {"predicate": "drop", "horizon": 3}],
    )
    path = labels()
    path.write_bytes(f"\ufeff{json.dumps(line(1))}\r\n\r\n{json.dumps(typed)}".encode())
    assert _contents(path) == clean


def test_every_bad_line_is_reported_at_once(labels, caplog):
    faults = {
        "unknown ID 9": line(1, interactions=[LIFT | {"object": 9}]),
        "expected left, top, right": line(2, entities=[PERSON, CRATE | {"box": [40, 10, 30, 20]}]),
        "two entities have the ID 1": line(3, entities=[PERSON, PERSON]),
        "must be a person": line(4, interactions=[LIFT | {"subject": 2, "object": 1}]),
        "both subject and object": line(5, interactions=[LIFT | {"object": 1}]),
        "not a predicate": line(6, interactions=[LIFT | {"predicate": " "}]),
        "seconds from 0": line(-1),
        "also that of": line(0, interactions=[]),
        "`interactions`": {"source": "a.mkv", "time": 7, "entities": [], "interaction": []},
        "no `source`": line(8, source=None),
    }
    path = labels(line(0), *faults.values())
    with pytest.raises(InputError) as raised:
        Reader().read([path])
    reported = str(raised.value).splitlines()[1:]
    for number, (fault, said) in enumerate(zip(faults, reported, strict=True), 2):
        assert said.startswith(f"  {path}, line {number}: ")
        assert fault in said
    assert len(Reader(skip_bad=True).read([path]).moments) == 1
    assert "unknown ID 9" in caplog.text


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([], "labels.jsonl has no labelled frame"),
        ([line(0, interactions=[])], "labels.jsonl has no interaction"),
        ([line(0), line(0, source="b.mkv")], r"line 2: .*b\.mkv does not exist"),
        ([line(0, size=[640, 480])], "line 1: .* 640x480, and this one is 48x32"),
        ([line(0, source=None)], "line 1: the line has no `source`"),
    ],
)
def test_a_split_that_cannot_be_trained_on(labels, lines, message):
    with pytest.raises(InputError, match=message):
        read_splits(Reader(), [labels(*lines)], [])


def test_a_video_cannot_be_in_both_splits(labels, tmp_path):
    other = write_lines(tmp_path / "other.jsonl", [line(1, source=str(tmp_path / "a.mkv"))])
    with pytest.raises(InputError, match=r"other\.jsonl, line 1: .* also trained on"):
        read_splits(Reader(), [labels(line(0))], [other])


def test_moments_get_their_own_frames(labels):
    (clip,) = Reader().read([labels(line(0), line(0.703), line(1.25))]).clips
    shown = [frame for frame, moment in frames_of(clip, clip.moments, Faults()) if moment]
    assert [round(frame.image.mean() / 10) for frame in shown] == [0, 7, 13]


def test_a_folder_of_frames_keeps_the_rate_that_it_was_run_with(labels, tmp_path):
    (tmp_path / "moved" / "shots").mkdir(parents=True)
    for k in range(6):
        write_video(
            tmp_path / "moved/shots" / f"{k}.png",
            [np.zeros((32, 48, 3), np.uint8)],
            1,
            "png",
            pix_fmt="rgb24",
        )
    path = labels(*(line(k / 5, frame=k, source="C:\\data\\shots") for k in (0, 5)))
    (clip,) = Reader(tmp_path / "moved").read([path]).clips
    shown = [(f.index, f.time) for f, moment in frames_of(clip, clip.moments, Faults()) if moment]
    assert shown == [(0, 0), (5, 1)]


def test_check_counts_the_labels_and_finds_missing_frames(labels):
    done = hoiedge("train", labels(line(0), line(1)), "--check")
    assert done.stdout.splitlines()[-1] == "predicates: lift 2"
    outside = line(1, entities=[PERSON, CRATE | {"box": [300, 10, 400, 20]}])
    done = hoiedge("train", labels(line(0), outside, line(2.5)), "--check")
    assert done.returncode == 1
    assert "line 2: crate#2 lies outside the frame" in done.stderr
    assert "line 3: there is no frame at 2.5 s" in done.stderr


def test_only_some_predicates(labels):
    path = labels(line(0, interactions=[LIFT, LIFT | {"predicate": "next to"}]))
    assert Reader(predicates="Next-To,").read([path]).predicates() == ("next_to",)
    with pytest.raises(UsageError, match="no 'lfit', only lift, next_to"):
        Reader(predicates="lfit").read([path])


@pytest.mark.parametrize("fps", [10, 23.976, 25, 29.97, 60])
@pytest.mark.parametrize("rate", [0.5, 1, 2])
def test_the_keyframe_rate_is_recovered_from_times_with_gaps(fps, rate):
    cadence = Cadence(rate)
    times = [round(k / fps, 4) for k in range(int(30 * fps)) if cadence.due(k / fps)]
    assert usual_rate([times[:5] + times[9:], [0.0]]) == rate
