"""Outputs are checked before work starts, so that a mistake costs neither time nor data."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from hoiedge.errors import OutputError, UsageError
from hoiedge.outputs.kinds import Kind

STDOUT = Path("-")


def check_outputs(
    outputs: Sequence[tuple[Path, Kind]],
    inputs: Sequence[Path],
    overwrite: bool = False,
    append: bool = False,
) -> None:
    """With `append`, the caller keeps what the files hold. No input is ever written to."""
    for number, (path, kind) in enumerate(outputs):
        if any(_same(path, other) for other in inputs):
            raise UsageError(
                f"{path} is also an input, and would be overwritten; name another file"
            )
        if any(_same(path, other) for other, _ in outputs[:number]):
            raise UsageError(f"{path} is named for two outputs")
        if path == STDOUT:
            continue
        if path.is_dir():
            raise OutputError(f"cannot write {path}: it is a folder")
        if not path.parent.is_dir():
            raise OutputError(f"cannot write {path}: there is no folder {path.parent}")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise OutputError(f"cannot write {path}: permission denied")
        if not overwrite and (has_content(path) or path.is_block_device()):
            _check_content(path, kind, append)


def check_folder(folder: Path, inputs: Sequence[Path]) -> None:
    """For many files. It is made when the first of them is written."""
    if any(_same(folder, other) for other in inputs):
        raise UsageError(f"{folder} is also an input; name another folder")
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise OutputError(f"cannot write to {folder}: {nearest} is not a folder")
    if not os.access(nearest, os.W_OK):
        raise OutputError(f"cannot write to {folder}: permission denied")


def has_content(path: Path) -> bool:
    """False of a pipe or a terminal, which must not be read."""
    return path != STDOUT and path.is_file() and path.stat().st_size > 0


def _check_content(path: Path, kind: Kind, append: bool) -> None:
    advice = "name another file, or replace it with --overwrite"
    with writing(path):
        if not path.is_file() or not kind.is_ours(path):
            raise UsageError(f"{path} exists and is not {kind.name} from hoiedge; {advice}")
        if not append and kind.from_camera(path):
            raise UsageError(f"{path} holds what a camera gave, which would be lost; {advice}")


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
