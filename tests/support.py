"""What many tests need: the real data, and the command as a user calls it."""

import os
import subprocess
import sys
from pathlib import Path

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
