import runpy

import pytest

from hoiedge.errors import InputError
from hoiedge.formats.datasets.reading import Reader
from tests.support import ROOT, write_lines

ENTITIES = [
    {"id": 1, "label": "person", "box": [0, 0, 20, 30]},
    {"id": 2, "label": "crate", "box": [30, 10, 40, 20]},
]


def test_labels_from_a_spreadsheet_of_spans(tmp_path, capsys):
    main = runpy.run_path(str(ROOT / "examples" / "label_from_events.py"))["main"]
    guess = {"subject": 1, "predicate": "hold", "object": 2}
    lines = [
        {"source": source, "time": k / 2, "entities": ENTITIES, "interactions": [guess]}
        for source in ("a.mp4", "b.mp4")
        for k in range(4)
    ]
    boxes, table = write_lines(tmp_path / "boxes.jsonl", lines), tmp_path / "events.csv"
    header = "Shift 2;;;\nSource;Start;End;Subject;Predicate;Object;Horizon\n"
    table.write_text(f"{header}b.mp4;0,5;1;1;Lift;2;0\n;;;\na.mp4;0;1;1;hold;2;3\n")
    main(boxes, table)
    (tmp_path / "labels.jsonl").write_text(capsys.readouterr().out)
    a, b = Reader().read([tmp_path / "labels.jsonl"]).clips
    assert not any(moment.triplets for moment in a.moments)
    lift = {(1, "lift", 2)}
    assert [moment.triplets for moment in b.moments] == [set(), lift, lift, set()]

    table.write_text(f"{header}b.mp4;0;1;1;lift;7\n")
    with pytest.raises(InputError, match="line 3: no keyframe"):
        main(boxes, table)
