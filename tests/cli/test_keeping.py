"""`hoiedge run` loses nothing that was there, and nothing that it was given."""

import csv
import json
import os
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.cli.test_run import ENTITIES, count_frames, make_clip
from tests.sources.servers import motion_jpeg, until, web_server
from tests.support import hoiedge, read_lines, write_lines

RUN = [sys.executable, "-m", "hoiedge", "run", "--threads=1", "--tracks=tracks.jsonl"]
OUTPUTS = "--output=o.jsonl", "--events=e.csv", "--video=v.mp4"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_clip(tmp_path / "clip.mp4", 30)
    write_lines(tmp_path / "tracks.jsonl", [{"time": t, "entities": ENTITIES} for t in range(99)])
    return tmp_path


def run(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.run([*RUN, *arguments], text=True, timeout=120, **options)


@contextmanager
def running(*arguments, **options):
    with subprocess.Popen([*RUN, *arguments], **options) as process:
        try:
            yield process
            process.terminate()
            process.wait(30)
        finally:
            process.kill()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_footage_is_replaced_only_when_asked_and_our_own_outputs_always(folder):
    footage = make_clip(folder / "v.mp4", 5).read_bytes()
    refused = run("clip.mp4", *OUTPUTS)
    assert refused.returncode == 2 and "--overwrite" in refused.stderr
    assert contents(folder)["v.mp4"] == footage and not (folder / "o.jsonl").exists()
    assert run("clip.mp4", *OUTPUTS, "--overwrite").returncode == 0
    first = contents(folder)
    assert run("clip.mp4", *OUTPUTS).returncode == 0
    assert contents(folder) == first and count_frames("v.mp4") == 30

    (folder / "bad.mp4").write_bytes(footage[:300])
    assert run("bad.mp4", *OUTPUTS).returncode == 1
    assert contents(folder) == first | {"bad.mp4": footage[:300]}


def test_a_cameras_runs_add_up_and_no_recording_replaces_them(folder):
    lines, table = folder / "o.jsonl", folder / "e.csv"
    with web_server(motion_jpeg) as url:
        for _ in range(2):
            before = lines.read_bytes().count(b"\n") if lines.exists() else 0
            with running(f"{url}/v", "--name=door", *OUTPUTS) as process:
                until(lambda n=before: lines.exists() and lines.read_bytes().count(b"\n") > n + 2)
            assert process.returncode == 0
            whole = lines.read_bytes(), table.read_bytes()
            lines.write_bytes(whole[0] + b'{"source":"do')
            table.write_bytes(whole[1] + b"door,0.0,1")
    results = [json.loads(line) for line in whole[0].splitlines()]
    rows = list(csv.DictReader(whole[1].decode().splitlines()))
    runs = [line["run"] for line in results if line["frame"] == 0]
    assert len(set(runs)) == 2 and {row["run"] for row in rows} == set(runs)
    assert {row["source"] for row in results + rows} == {"door"}
    assert count_frames("v.mp4") > 2 and count_frames(f"v-{runs[1]}.mp4") > 2

    kept = contents(folder)
    for option in OUTPUTS:
        assert "what a camera gave" in run("clip.mp4", option).stderr
    assert contents(folder) == kept


@pytest.mark.parametrize(("option", "limit"), [("--video=v.mp4", 400_000), (OUTPUTS[0], 3000)])
def test_a_full_disk_leaves_whole_files(folder, option, limit):
    make_clip(folder / "clip.mp4", 90)
    assert run("clip.mp4").returncode == 0  # whatever must be cached is, before the limit

    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    done = run("clip.mp4", option, "--events=e.csv", preexec_fn=fill)
    assert done.returncode == 1 and "cannot write" in done.stderr
    assert "Traceback" not in done.stderr
    if "video" in option:
        assert 10 <= count_frames("v.mp4") < 90 and "bicycle" in (folder / "e.csv").read_text()
    else:
        assert 1 <= len(read_lines(folder / "o.jsonl")) < 18


@pytest.mark.parametrize("option", ["--output=-", "--events=e.csv", "--help"])
def test_standard_output_on_a_full_disk_gets_one_message(option):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        done = run("clip.mp4", option, stdout=full)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert done.stderr.endswith("cannot write standard output: No space left on device\n")


@pytest.mark.parametrize("source", ["/dev/stdin", "fifo"])
def test_a_pipe_gives_every_frame(folder, source):
    make_clip(folder / "clip.ts", 50)
    os.mkfifo("fifo")
    command = "exec cat clip.ts" + (" > fifo" if source == "fifo" else "")
    with subprocess.Popen(command, shell=True, stdout=subprocess.PIPE) as writer:
        done = run(source, "--video=v.mp4", stdin=writer.stdout)
        writer.kill()
    assert done.returncode == 0 and count_frames("v.mp4") == 50


def test_a_silent_pipe_holds_up_neither_a_file_nor_a_signal(folder):
    os.mkfifo("fifo")
    events = folder / "e.jsonl"
    with running("fifo", "clip.mp4", "--events", events) as process:
        until(lambda: events.exists() and events.read_text())
    assert process.returncode == 1


def test_a_hangup_is_ignored_under_nohup(folder):
    lines = folder / "o.jsonl"

    def nohup():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    with web_server(motion_jpeg) as url, running(url, OUTPUTS[0], preexec_fn=nohup) as process:
        until(lines.exists)
        process.send_signal(signal.SIGHUP)
        until(lambda: lines.read_text().count("\n") > 3)


def test_names_in_latin_1(folder):
    name = os.fsdecode(b"caf\xe9")
    (folder / "clip.mp4").rename(f"{name}.mp4")
    for _ in range(2):
        done = run(f"{name}.mp4", *OUTPUTS[:2], f"--video={name}-out.mp4")
        assert done.returncode == 0 and "caf\\xe9.mp4" in done.stdout, done.stderr
    assert read_lines(folder / "o.jsonl")[0]["source"] == "caf\\xe9.mp4"
    assert count_frames(f"{name}-out.mp4") == 30


@pytest.mark.parametrize(
    "command",
    [
        "intent fit clip.mp4 --output mine.json",
        "intent run clip.mp4 --model none --output mine.json",
        "intent run clip.mp4 --model none --timeline mine.png",
        "eval tracks.jsonl --plot mine.svg",
    ],
)
def test_no_other_command_replaces_a_file_of_the_users(folder, command):
    (mine := folder / command.split()[-1]).write_text("precious")
    done = hoiedge(*command.split())
    assert done.returncode == 2 and "--overwrite" in done.stderr
    assert mine.read_text() == "precious"
