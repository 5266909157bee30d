"""What many tests need: the real data, and the command as a user calls it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

ROOT = Path(__file__).parent.parent


def data(name: str) -> Path:
    """A file or folder of the real data; the test skips where that is absent."""
    path = Path(os.environ.get("HOIEDGE_DATA", ROOT.parent / "shared" / "data")) / name
    if not path.exists():
        pytest.skip(f"needs {name} under HOIEDGE_DATA")
    return path


def hoiedge(*arguments: object) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", "hoiedge", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def texture(rng, height, width):
    """A picture with detail at the scale that optical flow needs."""
    coarse = rng.integers(0, 256, (height // 6 + 2, width // 6 + 2, 3), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def write_video(path, images, rate=10, codec="libx264", options=None, **settings):
    """`settings` are attributes of the encoder."""
    with av.open(f"file:{path}", "w", options=options) as container:
        stream = container.add_stream(codec, rate)
        stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
        for name, value in settings.items():
            setattr(stream.codec_context, name, value)
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        container.mux(stream.encode(None))
    return path


def write_lines(path, lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]
