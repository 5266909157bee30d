"""Outputs are checked before work starts, so that a mistake costs neither time nor data."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from hoiedge.errors import OutputError, UsageError

STDOUT = Path("-")
_MEDIA = {".avi", ".jpeg", ".jpg", ".m4v", ".mkv", ".mov", ".mp4", ".mpg", ".png", ".ts", ".webm"}


def check_text_name(path: Path) -> None:
    """`--output *.mp4` or `--output clip.mp4 other.mp4` must not turn footage into text."""
    if path.suffix.lower() in _MEDIA:
        raise UsageError(f"{path} is named like a video or image, but would get text; use .jsonl")


def check_outputs(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    for number, path in enumerate(outputs):
        if any(_same(path, other) for other in inputs):
            raise UsageError(
                f"{path} is also an input, and would be overwritten; name another file"
            )
        if any(_same(path, other) for other in outputs[:number]):
            raise UsageError(f"{path} is named for two outputs")
        if path == STDOUT:
            continue
        if path.is_dir():
            raise OutputError(f"cannot write {path}: it is a folder")
        if not path.parent.is_dir():
            raise OutputError(f"cannot write {path}: there is no folder {path.parent}")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise OutputError(f"cannot write {path}: permission denied")


def _same(a: Path, b: Path) -> bool:
    try:
        return a.samefile(b)
    except OSError:  # one does not exist, or is an address too long for a file's name
        return os.path.realpath(a) == os.path.realpath(b)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Names the file in whatever goes wrong, such as a full disk."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror}") from error
