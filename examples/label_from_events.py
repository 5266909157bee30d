"""Label clips in a spreadsheet: a row per span of time, in place of a line per keyframe.

    hoiedge run clip.mp4 --output boxes.jsonl --events events.csv
    (mend, delete and add rows of events.csv)
    python examples/label_from_events.py boxes.jsonl events.csv > labels.jsonl

The table needs the columns start, end, subject, predicate and object, and source if there are
several videos. Rows with a horizon above 0 are forecasts, not labels, and are passed over.
"""

import json
import sys
from itertools import dropwhile
from pathlib import Path

import msgspec

from hoiedge.core.clocks import ROUNDING
from hoiedge.core.files import read_text
from hoiedge.errors import HoiEdgeError, InputError
from hoiedge.formats.lines import FullRecord, read_records_as
from hoiedge.formats.tables import read_rows

NEEDED = {"start", "end", "subject", "predicate", "object"}


def names(row):
    return [cell.lower() for cell in row.cells]


def label(lines, table):
    rows = list(dropwhile(lambda row: not NEEDED.issubset(names(row)), read_rows(table)))
    if not rows:
        raise InputError(f"{table} needs a header with {', '.join(sorted(NEEDED))}")
    header, several = names(rows[0]), len({line["source"] for line in lines}) > 1
    for row in rows[1:]:
        cells = dict(zip(header, row.cells, strict=False))
        if cells.get("horizon") and row.number(header.index("horizon")):
            continue
        start, end, subject, other = (
            row.number(header.index(name)) for name in ("start", "end", "subject", "object")
        )
        during = [
            line
            for line in lines
            if not several or line["source"] == cells.get("source")
            if start - ROUNDING <= line["time"] <= end + ROUNDING
            if {subject, other} <= {entity["id"] for entity in line["entities"]}
        ]
        if not during:
            raise InputError(f"{row.place}: no keyframe of that source and span has both IDs")
        triplet = {
            "subject": int(subject),
            "predicate": cells.get("predicate"),
            "object": int(other),
        }
        for line in during:
            line["interactions"].append(triplet)


def main(boxes, table):
    lines = [
        msgspec.to_builtins(record) | {"interactions": []}
        for _, record in read_records_as(FullRecord, boxes, read_text(boxes))
    ]
    label(lines, table)
    print("\n".join(map(json.dumps, lines)))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        main(*map(Path, sys.argv[1:]))
    except HoiEdgeError as error:
        sys.exit(f"error: {error}")
