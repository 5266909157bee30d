from dataclasses import replace

import av
import cv2
import numpy as np
import pytest

from hoiedge import Event, OutputError, Source, UsageError
from hoiedge.outputs.targets import Targets
from tests.outputs.rig import PICTURE, Rig, table
from tests.sources.servers import RIDING


def grey(level):
    return np.full((720, 1280, 3), level, np.uint8)


def levels(path):
    with av.open(path) as container:
        frames = [(f.time, f.to_ndarray(format="bgr24")) for f in container.decode(video=0)]
    return {round(time, 2): int(np.median(image)) for time, image in frames}


@pytest.mark.parametrize("live", [False, True])
def test_the_row_names_the_best_picture_and_a_clip_from_before_the_start(tmp_path, live):
    (events := tmp_path / "tables/e.csv").parent.mkdir()
    folders = {"snapshots": tmp_path / "new/pictures", "clips": tmp_path / "clips"}
    with Rig(live, "../x", events=events, **folders) as rig:
        for k, score in enumerate([0] * 10 + [0.5, 0.6, 0.5, 0.9, 0.7] + [0] * 5):
            rig.show(grey(10 * k), **({"ride": score} if score else {}))
    (row,) = table(events)
    assert row["snapshot"] == f"../new/pictures/{'2020-03-01/' * live}{row['id']}.jpg"
    picture = cv2.imread(str(events.parent / row["snapshot"]))
    assert picture.shape == (540, 960, 3) and np.median(picture) == 130 and picture.std() > 1
    clip = levels(events.parent / row["clip"])
    assert (clip[0], clip[3], clip[5]) == pytest.approx((40, 100, 140), abs=3)


def test_a_long_events_clip_is_short_and_no_footage_shows_none(tmp_path):
    options = {"snapshots": tmp_path, "clips": tmp_path, "footage": False}
    with Rig(events=tmp_path / "e.csv", **options) as rig:
        for _ in range(80):
            rig.show(ride=0.9)
    (row,) = table(tmp_path / "e.csv")
    clip = levels(tmp_path / row["clip"])
    assert max(clip) == 10 and np.median(PICTURE) > 100
    assert [
        *clip.values(),
        np.median(cv2.imread(str(tmp_path / row["snapshot"]))),
    ] == pytest.approx([32] * 22, abs=3)


def test_a_recording_replaces_its_own_snapshot_but_not_one_that_the_user_edited(tmp_path):
    def run():
        with Rig(live=False, snapshots=tmp_path) as rig:
            rig.events()

    run()
    run()
    (path,) = tmp_path.iterdir()
    cv2.imwrite(str(path), grey(7))
    with pytest.raises(UsageError, match="--overwrite"):
        run()
    assert cv2.imread(str(path)).max() == 7
    with pytest.raises(OutputError, match="not a folder"):
        Targets(clips=path / "below").check([], [], live=False)


def test_videos_are_named_by_source_and_stay_in_their_folder(tmp_path):
    names = ["../x", "<script>", "X", "", "", "/", "\N{DOOR}" * 300 + "\xe9" * 300]
    places = ["a"] * 3 + ["monday/a.b.mp4", "rtsp://me:hunter2@cam/live/hunter2", "a", "a"]
    videos = Targets(video=tmp_path / "v.mp4").videos([*map(Source, places, names)]).values()
    assert {path.parent for path in videos} == {tmp_path}
    expected = ["x", "script", "X-2", "a-b", "cam-live", "source", "\xe9" * 39]
    assert [path.stem[2:] for path in videos] == expected


def test_events_of_two_kinds_may_share_a_predicate(tmp_path):
    activity = Event("door", RIDING[0], "enter", None, 0, 0, 0, 1, 1, ("a",), kind="activity")
    with Rig(events=tmp_path / "e.csv", snapshots=tmp_path, clips=tmp_path) as rig:
        for tell in (rig.recorder.started, rig.recorder.ended):
            tell(activity)
            tell(replace(activity, kind="zone"))
            rig.show()
    rows = table(tmp_path / "e.csv")
    assert len({row[cell] for row in rows for cell in ("id", "snapshot", "clip")}) == 6
