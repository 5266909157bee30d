"""Part of a safetensors file, from a real HTTP server."""

import hashlib
import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import numpy as np
import pytest
from safetensors.numpy import save

from hoiedge import BundleError
from hoiedge.bundles.hub import HubFile

TENSORS = {"text": np.ones((50, 4), np.float32), "vision": np.arange(12, dtype="f4").reshape(3, 4)}
FILE = save(TENSORS)
HEADER = 8 + int.from_bytes(FILE[:8], "little")
PARTS = (0, HEADER), (HEADER + TENSORS["text"].nbytes, len(FILE))


@pytest.fixture
def sent(tmp_path, monkeypatch):
    sizes = []

    class Ranges(BaseHTTPRequestHandler):
        def do_GET(self):
            first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
            self.send_response(206)
            self.end_headers()
            sizes.append(last + 1 - first)
            self.wfile.write(FILE[first : last + 1])

    with HTTPServer(("127.0.0.1", 0), Ranges) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setattr("huggingface_hub.hf_hub_url", lambda *_, **__: address)
        monkeypatch.setenv("HOIEDGE_CACHE", str(tmp_path))
        yield sizes
        server.shutdown()


def test_only_the_parts_are_downloaded_and_only_once(sent):
    digest = hashlib.sha256(b"".join(FILE[a:b] for a, b in PARTS)).hexdigest()
    for _ in range(2):
        tensors = HubFile("a/b", "main", digest, PARTS).tensors()
        assert list(tensors) == ["vision"] and (tensors["vision"] == TENSORS["vision"]).all()
    assert sum(sent) == len(FILE) - TENSORS["text"].nbytes


def test_other_bytes_are_refused(sent):
    with pytest.raises(BundleError, match="not the ones expected"):
        HubFile("a/b", "main", "0" * 64, PARTS).tensors()


def test_a_timeout_of_years_still_downloads(tmp_path):
    program = (
        "from hoiedge.bundles.hub import configure_client; configure_client();"
        "from huggingface_hub import hf_hub_download as get;"
        "print(open(get('facebook/dinov2-small', 'config.json')).read())"
    )
    settings = {**os.environ, "HF_HOME": str(tmp_path), "HF_HUB_ETAG_TIMEOUT": str(10**9)}
    assert b"Dinov2Model" in subprocess.check_output([sys.executable, "-c", program], env=settings)
