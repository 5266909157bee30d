import json

import numpy as np
import pytest

from hoiedge.errors import InputError
from hoiedge.formats.datasets.reading import Reader
from tests.support import hoiedge, write_lines, write_video

ENTITIES = [
    {"id": 1, "label": "person", "box": [0, 0, 20, 30]},
    {"id": 2, "label": "crate", "box": [21, 10, 31, 20]},
]
HEADER = "source,start,end,subject,predicate,object,object_label,run\n"
LIFT = {(1, "lift", 2)}


@pytest.fixture
def read(tmp_path):
    def triplets(table, sources=("a.mp4", "b.mp4")):
        guess = {"subject": 1, "predicate": "hold", "object": 2}
        lines = [
            {"source": source, "time": k / 2, "entities": ENTITIES, "interactions": [guess]}
            for source in sources
            for k in range(4)
        ]
        (tmp_path / "events.csv").write_text(table)
        paths = [tmp_path / "events.csv", write_lines(tmp_path / "boxes.jsonl", lines)]
        return [[m.triplets for m in clip.moments] for clip in Reader().read(paths).clips]

    return triplets


def test_rows_replace_the_guesses_in_the_lines(read):
    header = "Shift 2;;;\nSource;Start (s);End time;Subject;Predicate;Object;Horizon\n"
    a, b = read(f"{header}b.mp4;0,5;0:01;1;Lift;2;0\n;;;\na.mp4;0;1;1;hold;2;3\n")
    assert not any(a) and b == [set(), LIFT, LIFT, set()]


def test_a_span_between_keyframes_takes_the_nearer(read):
    a, b = read(f"{HEADER}a.mp4,0.7,0.9,1,lift,2\nb.mp4,1.7,2,1,lift,2")
    assert (a, b) == ([set(), set(), LIFT, set()], [set(), set(), set(), LIFT])


def test_one_video_needs_no_source_but_takes_no_rows_of_another(read):
    assert read("start,end,subject,predicate,object\n0,2,1,lift,2", ["a.mp4"]) == [[LIFT] * 4]
    assert read(f"{HEADER}a.mp4,0,2,1,lift,2", ["monday/a.mp4"]) == [[LIFT] * 4]
    for other in ("b.mp4", "tuesday/a.mp4"):
        with pytest.raises(InputError, match=f"line 2: the lines have no source called {other}"):
            read(f"{HEADER}{other},0,1,1,lift,2", ["monday/a.mp4"])


def test_every_bad_row_is_reported_at_once(read):
    faults = {
        "a.mp4,0,9,1,lift,2": "it ends at 9 s",
        "a.mp4,1,0,1,lift,2": "an event cannot run from 1 s to 0 s",
        "a.mp4,0,1,1,,2": "'' is not a predicate",
        "a.mp4,0,1,1,lift,7": "no line from 0 s to 1 s has both IDs",
        "a.mp4,0,1,2,lift,1": "the subject of an interaction must be a person",
        "a.mp4,0,1,1,lift,2.5": "column 6 should be whole",
        "a.mp4,0,1,1,lift,2,cup": "the row has cup#2, and the lines have crate#2",
        "a.mp4,0,1,1,lift,2,,second": "earlier rows are of another run",
        ",0,1,1,lift,2": "the row has no `source`",
    }
    with pytest.raises(InputError) as caught:
        read(f"{HEADER}a.mp4,0,1,1,lift,2,crate,first\n" + "\n".join(faults))
    for number, message in enumerate(faults.values(), 3):
        assert f"events.csv, line {number}: {message}" in str(caught.value)


def test_train_and_eval_read_the_table_that_run_wrote(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "-x.mp4", [np.zeros((48, 64, 3), np.uint8)] * 20)
    write_lines(tmp_path / "t.jsonl", [{"time": k, "entities": ENTITIES} for k in range(2)])
    whole = [[0, 0], [1, 0], [1, 1], [0, 1]]  # zones put semicolons into every row
    (tmp_path / "zones.json").write_text(json.dumps({"a": whole, "b": whole}))
    options = "--tracks t.jsonl --zones zones.json --output boxes.jsonl --events events.csv"
    done = hoiedge("run", *options.split(), "--threads", 1, "--", "-x.mp4")
    assert done.returncode == 0, done.stderr
    table = tmp_path / "events.csv"
    assert "'-x.mp4" in table.read_text() and "a;b" in table.read_text()
    scored = hoiedge("eval", "boxes.jsonl", table, "--predictions", "boxes.jsonl", "--json")
    assert json.loads(scored.stdout)["horizons"][0]["map_full"] == 1
    table.write_text(table.read_text().replace("next_to", "guard"))
    assert "predicates: guard " in hoiedge("train", "boxes.jsonl", table, "--check").stdout


def test_events_without_an_object_are_no_labels(read):
    header = "start,end,subject,predicate,object,kind\n"
    rows = "0,2,1,lift,2,interaction\n0,1,1,waving,,activity\n"
    assert read(header + rows, ["a.mp4"]) == [[LIFT] * 4]
