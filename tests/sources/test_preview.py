"""The page, and the whole command on cameras."""

import csv
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import av
import numpy as np
import pytest

from hoiedge import Result, Source, UsageError
from hoiedge.errors import OutputError
from hoiedge.outputs.preview.board import Tile
from hoiedge.outputs.preview.server import PreviewServer
from tests.sources.servers import (
    PASSWORD,
    RIDING,
    RtspCamera,
    encoded,
    free_port,
    pictures,
    program,
    until,
)
from tests.support import read_lines, write_lines

MARKUP = "<img src=x onerror=document.title='run'>"


def get(url, path="", **headers):
    parts = urlsplit(url)
    with closing(http.client.HTTPConnection("127.0.0.1", parts.port, timeout=30)) as connection:
        connection.request("GET", parts.path + path, headers=headers)
        response = connection.getresponse()
        return response.status, response.headers, response.read()


@contextmanager
def chromium(folder):
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync disable-dev-shm-usage no-proxy-server"
    for flag in [*flags.split(), f"user-data-dir={folder / 'browser'}", "window-size=1280,800"]:
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # without which it refuses to start as root
    service = webdriver.ChromeService(program("chromedriver"))
    with webdriver.Chrome(options, service) as browser:
        yield browser


@pytest.fixture
def served():
    tile = Tile(Source("a.mp4"), footage=True)
    noise = np.random.default_rng(0).integers(0, 256, (540, 960, 3), np.uint8)
    tile.show(noise, Result("a.mp4", 0, 0, (960, 540)))
    with closing(PreviewServer("0", [tile])) as server:
        server.start()
        yield server


def test_other_web_pages_cannot_read_it(served):
    assert served.server_address[0] == "127.0.0.1"
    for path in ("", "state", "0.jpg"):
        status, headers, _ = get(served.url, path, Host="localhost:9")
        assert status == 200 and headers["Cross-Origin-Resource-Policy"] == "same-origin"
        assert "Access-Control-Allow-Origin" not in headers
        for host in ("other.example", "localhost.other.example", "127.0.0.1.other.example"):
            assert get(served.url, path, Host=host)[0] == 403
    assert {get(served.url, path)[0] for path in ("1.jpg", "../server.py", "board.py")} == {404}


def test_beyond_loopback_the_address_holds_a_key(monkeypatch):
    monkeypatch.setattr("ipaddress.IPv4Address.is_loopback", False)
    with closing(PreviewServer("127.0.0.1:0", [])) as server:
        server.start()
        assert get(server.url, "state", Host="box.example")[0] == 200
        assert get(server.url.removesuffix(server.root), "/state")[0] == 403


def test_a_viewer_who_does_not_read_holds_up_nobody(served):
    with socket.create_connection(served.server_address) as stuck:
        stuck.sendall(b"GET /0.jpg HTTP/1.1\r\nHost: localhost\r\n\r\n" * 200)  # 60 MB to come
        assert stuck.recv(12) == b"HTTP/1.1 200"
        served.tiles[0].show(np.zeros((54, 96, 3), np.uint8), Result("a.mp4", 1, 1, (96, 54)))
        until(lambda: len(get(served.url, "0.jpg")[2]) < 2000, 5)


def test_a_wrong_or_taken_place_is_named(served):
    with pytest.raises(UsageError, match="HOST:PORT"):
        PreviewServer("localhost", [])
    with pytest.raises(OutputError, match="in use"):
        PreviewServer(str(served.server_address[1]), [])


def test_the_command_on_cameras_from_the_browser_to_sigterm(tmp_path):
    output, events, log = (tmp_path / name for name in ("o.jsonl", "e.csv", "log.txt"))
    entities = [{"id": e.id, "label": e.label, "box": e.box} for e in RIDING]
    tracks = write_lines(tmp_path / "t", [{"time": t, "entities": entities} for t in range(999)])
    (zones := tmp_path / "zones.json").write_text(
        json.dumps({MARKUP: [[0, 0], [999, 0], [0, 999]]})
    )
    dead = f"http://127.0.0.1:{free_port()}/video?pwd={PASSWORD}"
    options = ["--tracks", tracks, "--zones", zones, "--output", output, "--events", events]
    options += ["--video", tmp_path / "v.mp4", "--preview-at", "0", "--wait", "inf"]
    with (
        RtspCamera(tmp_path, encoded(pictures(10), 10, 0.2)) as camera,
        chromium(tmp_path) as browser,
        log.open("w") as told,
    ):
        command = [sys.executable, "-m", "hoiedge", "run", camera.url, dead, *options]
        process = subprocess.Popen(command, stdout=told, stderr=told)

        def page():
            return browser.execute_script("return document.body.innerText")

        def picture():
            return browser.execute_script(
                "const canvas = document.querySelector('canvas');"
                "return !canvas.hidden && canvas.width == 320 && canvas.toDataURL()"
            )

        try:
            url = until(lambda: re.search(r"preview at (\S+)\n", log.read_text()), 60)[1]
            browser.get(url)
            until(lambda: f"person#1 ride bicycle#2 ({MARKUP})" in page())
            until(lambda: re.search(r"[1-9]\S* FPS", page()) and "Connection refused" in page())
            recent = "document.querySelector('.recent img')"
            until(lambda: browser.execute_script(f"return {recent}?.naturalWidth") == 320)
            first = until(picture)
            until(lambda: picture() not in (first, False))
            assert browser.title == "hoiedge" and read_lines(output)
            shown = browser.page_source + get(url, "state")[2].decode()
            shown += get(url, "metrics")[2].decode() + get(url, "health")[2].decode()
            process.send_signal(signal.SIGTERM)
            assert process.wait(30) == 0
            until(lambda: "does not answer" in page())
        finally:
            process.kill()
            process.wait()

    lines = read_lines(output)
    assert {line["source"] for line in lines} == {f"rtsp://{camera.url.partition('@')[2]}"}
    with events.open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["predicate"] == "ride"]
    assert float(rows[-1]["end"]) == pytest.approx(lines[-1]["time"], abs=1e-3)
    assert float(rows[0]["captured"]) >= lines[0]["captured"] and rows[0]["zones"] == MARKUP
    with av.open(*tmp_path.glob("v-127-0-0-1-*-cam.mp4")) as container:
        assert sum(1 for _ in container.decode(video=0)) > lines[-1]["frame"]
    assert "person#1 ride bicycle#2" in log.read_text() and "Traceback" not in log.read_text()
    assert PASSWORD not in shown + "".join(path.read_text() for path in (output, events, log))
