import re

import cv2
import numpy as np
import pytest

from hoiedge import InputError
from hoiedge.formats.event_rows import StoredEvent, read_event_rows
from hoiedge.outputs.report.page import render
from hoiedge.outputs.report.totals import stays, totals
from tests.outputs.rig import PICTURE, Rig
from tests.sources.test_preview import MARKUP, chromium
from tests.support import ROOT, hoiedge


def test_time_is_the_union_for_each_person():
    rng = np.random.default_rng(0)
    busy, events = np.zeros((3, 2, 4, 200), bool), []
    for verb, run, person, start, length in rng.integers(0, (3, 2, 4, 180, 20), (300, 5)).tolist():
        busy[verb, run, person, start : start + length] = True
        events.append(StoredEvent(start, start + length, person, str(verb), run=str(run)))
    found = totals(events, lambda event: [(event.predicate,), ()])
    assert [found[(str(verb),)].seconds for verb in range(3)] == busy.sum((1, 2, 3)).tolist()
    assert (found[()].seconds, found[()].events, found[()].people) == (busy.any(0).sum(), 300, 8)


def test_a_visit_lasts_from_entering_to_leaving():
    steps = [(1, "leave", "a"), (2, "enter", "a"), (3, "enter", "b"), (7, "leave", "a")]
    events = [StoredEvent(t, t, 1, verb, zones=(zone,), kind="zone") for t, verb, zone in steps]
    assert [(e.zones, e.start, e.end) for e in stays(events)] == [(("a",), 2, 7), (("b",), 3, 3)]


def test_the_first_releases_files_and_a_spreadsheets_copy_read_alike(tmp_path):
    table = ROOT / "tests/data/format1/events.csv"
    saved = re.sub(r"(\d)\.(\d)", r"\1,\2", table.read_text().replace(",", ";"))
    (tmp_path / "e.csv").write_text(f"\ufeffMonday;;\n{saved}")
    (tmp_path / "e.jsonl").write_text(table.with_suffix(".jsonl").read_text() + '{"source":"la')
    events = read_event_rows(table)
    assert events == read_event_rows(tmp_path / "e.csv") == read_event_rows(tmp_path / "e.jsonl")
    assert "watch crate" in render("a", events) and "Events: 0." in render("a", [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("frame,id\n1,2", "not a table of events"),
        ('{"source":"a","frame":0}\n', "line 1 is not an event"),
        ("start,end,subject,predicate\n0,1,1,hold\n2,1,1,hold", "line 3 .* from 2 s to 1 s"),
        ("start,end,subject,predicate\nnan,1,1,hold", "line 2: column 1 should be a number"),
        ("start,end,subject,predicate,captured\n0,1,1,hold,1e30", "line 2 is not an event"),
    ],
)
def test_a_bad_row_is_named(tmp_path, text, message):
    (path := tmp_path / "e.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_event_rows(path)


def test_the_page_stands_alone_and_text_stays_text(tmp_path):
    events, page = tmp_path / "e.csv", tmp_path / "e.html"
    with Rig(name=MARKUP, events=events, snapshots=tmp_path / "s") as rig:
        rig.events(4, "<script>")
    gone, replaced, *_ = tmp_path.glob("s/*/*.jpg")
    gone.unlink()
    cv2.imwrite(str(replaced), PICTURE)  # now the user's own picture, which must stay out
    page.write_text("mine")
    assert hoiedge("report", events).returncode == 2
    page.write_text(render("an older report", []))
    assert hoiedge("report", events, events).stdout == f"wrote {page}: 4 events\n"
    (tmp_path / "s").rename(tmp_path / "moved")
    with chromium(tmp_path) as browser:
        browser.get(page.as_uri())
        text, widths, scripts = browser.execute_script(
            "return [document.body.innerText, [...document.images].map((i) => i.naturalWidth), "
            "document.scripts.length]"
        )
    assert (widths, scripts) == ([320, 320], 0) and "2 are left out" in text
    assert MARKUP in text and "<script> bicycle\t4\t1\t2.0 s" in text
