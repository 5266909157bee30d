"""examples/ray_archive.py, on a Ray that it starts for itself."""

import os
import select
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from ipaddress import ip_address

import numpy as np
import psutil

from tests.support import ROOT, read_lines, texture, write_video


def start(archive, output, **variables):
    command = [sys.executable, ROOT / "examples/ray_archive.py", archive, output, "--workers", "2"]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | variables)


def listening(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found += [c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"]
    return {getattr(ip, "ipv4_mapped", None) or ip for ip in map(ip_address, found)}


def test_an_archive_is_resumed_and_survives_a_bad_video_and_a_dead_worker(tmp_path, pipeline):
    archive, output = tmp_path / "archive", tmp_path / "output"
    (archive / "day 2").mkdir(parents=True)
    output.mkdir()
    videos = ["a.mp4", "a.MKV", "cut [1].mp4", "day 2/a.mp4", "day 2/b.mp4"]
    write_video(archive / "old.mp4", [texture(np.random.default_rng(0), 96, 128)] * 6)
    for name in videos:
        shutil.copy(archive / "old.mp4", archive / name)
    (archive / "broken.mp4").write_text("not a video")
    (archive / "notes.txt").write_text("not one either")
    # What an interrupted run leaves: one file done, and one begun.
    (output / "old.mp4.jsonl").write_text("kept")
    (output / ".cut [1].mp4.jsonl.0123abcd.part").write_text("half")

    with socket.create_server(("127.0.0.1", 0)) as proxy:  # any request for elsewhere ends here
        address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        run = start(archive, output, http_proxy=address, https_proxy=address, no_proxy="127.0.0.1")
        with run:
            assert any(line.startswith("done: ") for line in run.stderr)
            family = psutil.Process(run.pid).children(recursive=True)
            addresses = listening([psutil.Process(run.pid), *family])
            workers = [p for p in family if p.name().startswith("ray::Worker")]
            workers[0].kill()
            rest = run.stderr.read()
        assert not select.select([proxy], [], [], 0)[0]
    assert len(workers) <= 2 and addresses and all(ip.is_loopback for ip in addresses)
    assert run.returncode == 1 and "broken.mp4 is not a readable video" in rest

    written = {str(path.relative_to(output)) for path in output.rglob("*") if path.is_file()}
    assert written == {f"{name}.jsonl" for name in [*videos, "old.mp4"]}
    assert (output / "old.mp4.jsonl").read_text() == "kept"
    expected = [result.to_dict() for result in pipeline.run(archive / "old.mp4")]
    for name in videos:
        source = {"source": str(archive / name)}
        assert read_lines(output / f"{name}.jsonl") == [line | source for line in expected]

    (archive / "broken.mp4").unlink()
    again = start(archive, output)
    assert (again.communicate()[1], again.returncode) == ("videos to do: 0\n", 0)


def test_a_folder_without_videos_is_refused(tmp_path):
    run = start(tmp_path, tmp_path / "output")
    assert run.communicate()[1].startswith("error: there is no video") and run.returncode == 1
