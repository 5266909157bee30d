"""Rotation, limits and a full disk, on a simulated clock."""

import os
import resource
import shutil
from contextlib import contextmanager

import pytest

from hoiedge import OutputError
from tests.cli.test_run import count_frames
from tests.outputs.rig import NOON, Rig, size_of, table
from tests.sources.servers import until
from tests.support import read_lines

DAY = 86400


def everything(folder):
    names = {
        "events": "e.csv",
        "output": "o.jsonl",
        "video": "v.mp4",
        "snapshots": "s",
        "clips": "c",
    }
    return {option: folder / name for option, name in names.items()}


def test_each_day_has_its_files_across_restarts(tmp_path):
    for first in (0, 2):
        with Rig(start=NOON + first * DAY, **everything(tmp_path)) as rig:
            for _ in range(2):
                rig.events()
                rig.wait(DAY, tmp_path)
        rig.now -= DAY
        rig.wait(0, tmp_path)
    days = [*(f"-2020-03-0{k}" for k in (1, 2, 3)), ""]
    assert [len(read_lines(tmp_path / f"o{day}.jsonl")) for day in days] == [5] * 4
    rows = table(*(tmp_path / f"e{day}.csv" for day in days))
    assert [row["snapshot"][2:12] for row in rows] == [f"2020-03-0{k}" for k in (1, 2, 3, 4)]
    assert [count_frames(path) for path in tmp_path.glob("v*.mp4")] == [5] * 4


@pytest.mark.parametrize("limit", [{"keep_days": 2}, {"keep_gb": 0.001}])
def test_limits_delete_the_oldest_and_only_our_own(tmp_path, limit):
    with Rig(live=False, video=tmp_path / "v.mp4", snapshots=tmp_path / "s") as rig:
        rig.events()  # a recording's outputs are not a camera's to delete
    (day := tmp_path / "s/2020-01-01").mkdir()
    (ours,) = tmp_path.glob("s/*.jpg")
    shutil.copy(ours, day / "keep.jpg")
    (day / f"e{'1' * 16}.jpg").symlink_to(ours)
    for name in ("e-2020-01-01.csv", "v-20200101T000000Z-aaaaaa.mp4", f"{day}/e{'0' * 16}.jpg"):
        (tmp_path / name).write_text("the user's")
    theirs, before = set(tmp_path.rglob("*")), size_of(tmp_path)
    for path in theirs:
        os.utime(path, (0, 0))
    with Rig(**everything(tmp_path), **limit) as rig:
        for _ in range(10):
            rig.wait(DAY, tmp_path)
            rig.events(2)
        if "keep_gb" in limit:
            until(lambda: size_of(tmp_path) - before <= 1e6)
        until(lambda: not [*tmp_path.glob("*-03-02*"), *tmp_path.glob("?/*-03-02")])
        assert (tmp_path / "e-2020-03-10.csv").exists() and [*tmp_path.glob("s/*-03-10/*.jpg")]
    assert theirs <= set(tmp_path.rglob("*"))


@contextmanager
def full_disk():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_full_disk_is_reported_and_outlived_and_loses_no_row(tmp_path, caplog, capsys):
    with Rig(**everything(tmp_path)) as rig:
        rig.events(verb="before")
        with full_disk():
            rig.events(30, "during")
        assert "File too large" in rig.recorder.run.fault
        rig.events(15, "after")
    assert caplog.text.count("going on") == 1
    rows = table(tmp_path / "e.csv")
    assert [row["predicate"] for row in rows] == ["before", *["during"] * 30, *["after"] * 15]
    assert all((tmp_path / row[k]).is_file() for row in rows[-15:] for k in ("snapshot", "clip"))
    assert not any(row["snapshot"] or row["clip"] for row in rows[1:31])
    assert len(read_lines(tmp_path / "o.jsonl")) == 5 + 75
    assert count_frames(*tmp_path.glob("v-*.mp4")) and not [*tmp_path.rglob(".*")]


def test_two_runs_cannot_write_one_file_of_events(tmp_path):
    with Rig(events=tmp_path / "e.csv"), pytest.raises(OutputError, match="another hoiedge"):
        Rig(events=tmp_path / "e.csv")
