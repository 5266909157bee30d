import csv
import json
import signal
import subprocess
import sys
import time

import av
import numpy as np
import pytest

from tests.support import hoiedge, read_lines, texture, write_lines, write_video

ENTITIES = [
    {"id": 1, "label": "person", "box": [110, 25, 150, 120]},
    {"id": 2, "label": "bicycle", "box": [85, 75, 180, 140]},
    {"id": 3, "label": "=1+[/b]", "box": [140, 50, 160, 70]},
]


def make_clip(path, frames, **settings):
    rng = np.random.default_rng(0)
    return write_video(path, [texture(rng, 180, 320) for _ in range(frames)], **settings)


@pytest.fixture
def clip(tmp_path):
    return make_clip(tmp_path / "clip.mp4", 30, options={"movflags": "faststart"})


@pytest.fixture
def tracks(tmp_path):
    return write_lines(
        tmp_path / "tracks.jsonl", [{"time": t, "entities": ENTITIES} for t in range(99)]
    )


def count_frames(path):
    with av.open(path) as container:
        return sum(1 for _ in container.decode(video=0))


def test_every_output_at_once(tmp_path, clip, tracks):
    output, events, video = (tmp_path / name for name in ("o.jsonl", "e.CSV", "v.mp4"))
    run = hoiedge(
        "run", clip, "--tracks", tracks, "--output", output, "--events", events, "--video", video
    )
    assert run.returncode == 0, run.stderr
    assert "ride" in run.stdout and "next_to" not in run.stdout
    lines = read_lines(output)
    assert [(line["frame"], line["time"]) for line in lines] == [(5 * k, k / 2) for k in range(6)]
    assert lines[0]["size"] == [320, 180] and lines[0]["source"] == str(clip)
    assert {"head", "gaze"} <= lines[0]["entities"][0].keys()
    with events.open(newline="") as file:
        rows = {
            (r["predicate"], r["object_label"], r["start"], r["end"]) for r in csv.DictReader(file)
        }
    assert {("ride", "bicycle", "0.0", "2.5"), ("next_to", "'=1+[/b]", "0.0", "2.5")} <= rows
    assert count_frames(video) == 30

    again = hoiedge("run", clip, "--tracks", output, "--output", "-", "--predicates", "ride")
    assert [
        json.loads(line)["interactions"][0]["predicate"] for line in again.stdout.splitlines()
    ] == ["ride"] * 6


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("{0}/none.mp4 --output {0}/kept.jsonl", 1, "does not exist"),
        ("{0}/clip.mp4 --video {0}/clip.mp4", 2, "also an input"),
        ("{0}/clip.mp4 --video {0}/clip.mp4 --overwrite", 2, "also an input"),
        ("{0}/clip.mp4 --name a --name b", 2, "once for each source"),
        ("{0}/clip.mp4 --video {0}/link.mp4", 2, "also an input"),
        ("{0}/clip.mp4 --output {0}/other.mp4", 2, "named like a video"),
        ("{0}/clip.mp4 --tracks {0}/kept.jsonl --output {0}/kept.jsonl", 2, "also an input"),
        ("{0}/clip.mp4 --output {0}/kept.jsonl --events {0}/kept.jsonl", 2, "two outputs"),
        ("{0}/clip.mp4 --output {0}/kept.jsonl --events {0}/no/e.csv", 1, "no folder"),
        ("{0}/clip.mp4 --output {0}/kept.jsonl --model {0}", 1, "not a model bundle"),
        ("{0}/clip.mp4 --output {0}/kept.jsonl --threshold 2", 2, "threshold"),
    ],
)
def test_a_mistake_gives_one_message_and_loses_nothing(tmp_path, clip, arguments, status, message):
    (tmp_path / "link.mp4").symlink_to(clip)
    (tmp_path / "kept.jsonl").write_text('{"source":"a","frame":0,"time":0.0,"size":[1,1]}\n')
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    run = hoiedge("run", *(word.format(tmp_path) for word in arguments.split()))
    assert (run.returncode, run.stdout) == (status, "")
    assert message in run.stderr and len(run.stderr.splitlines()) == 1
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_full_disk_is_named(clip, tracks):
    run = hoiedge("run", clip, "--tracks", tracks, "--output", "/dev/full")
    assert run.returncode == 1 and "No space" in run.stderr and "Traceback" not in run.stderr


def test_a_broken_video_keeps_its_results_and_stops_no_other(tmp_path, clip, tracks):
    broken, output = tmp_path / "broken.mp4", tmp_path / "o.jsonl"
    broken.write_bytes(clip.read_bytes()[: clip.stat().st_size // 2])
    run = hoiedge(
        "run", broken, clip, "--tracks", tracks, "--output", output, "--video", tmp_path / "v.mp4"
    )
    assert run.returncode == 1 and "broken.mp4 breaks after" in run.stderr
    sources = [line["source"] for line in read_lines(output)]
    assert 2 <= sources.count(str(broken)) < 6 == sources.count(str(clip))
    assert 5 < count_frames(tmp_path / "v-broken.mp4") < count_frames(tmp_path / "v-clip.mp4")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupt_leaves_whole_files_however_often_it_comes(tmp_path, tracks, number):
    clip = make_clip(tmp_path / "long.avi", 900, codec="mpeg4")
    output, events, video = (tmp_path / name for name in ("o.jsonl", "e.jsonl", "v.mp4"))
    options = ["--tracks", tracks, "--output", output, "--events", events, "--video", video]
    with subprocess.Popen([sys.executable, "-m", "hoiedge", "run", clip, *options]) as process:
        while process.poll() is None and not (
            output.exists() and output.read_text().count("\n") > 2
        ):
            time.sleep(0.005)
        while process.poll() is None:
            process.send_signal(number)
            time.sleep(0.002)
    lines = read_lines(output)
    assert process.returncode == 1 and len(lines) < 180
    assert max(event["end"] for event in read_lines(events)) == lines[-1]["time"]
    assert count_frames(video) > lines[-1]["frame"]


@pytest.mark.parametrize("command", ["run {0}/clip.mp4", "export starter --output {0}/b"])
def test_a_missing_extra_gives_its_install_line(tmp_path, clip, command):
    script = "import sys; sys.modules['onnxruntime'] = None; import hoiedge.__main__"
    arguments = command.format(tmp_path).split()
    run = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert run.returncode == 1 and "pip install '.[cpu]'" in run.stderr
    assert "Traceback" not in run.stderr


def test_no_other_command_repeats_a_password():
    run = hoiedge("intent", "run", "rtsp://me:hunter2@127.0.0.1/a", "--model", "m")
    assert run.returncode == 2 and "hunter2" not in run.stderr + run.stdout
