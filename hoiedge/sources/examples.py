"""The frames of an activity's examples: a picture or clip, or a folder of them."""

from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from hoiedge.core.arrays import Image
from hoiedge.core.pixels import spread_frames
from hoiedge.errors import InputError
from hoiedge.sources.recorded import read_frames

MAX_FILES = 200
_FRAMES_PER_CLIP, _SECONDS_PER_CLIP = 3, 60
_NOT_FOOTAGE = {
    ".txt",
    ".md",
    ".csv",
    ".json",
    ".xml",
    ".xmp",
    ".aae",
    ".db",
    ".ini",
    ".srt",
    ".pdf",
}


def example_files(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"the examples {path} do not exist")
    if not path.is_dir():
        return [path]
    files = []
    for file in path.rglob("*"):
        hidden = any(part[0] == "." for part in file.relative_to(path).parts)
        if file.is_file() and not hidden and file.suffix.lower() not in _NOT_FOOTAGE:
            files.append(file)
        if len(files) > MAX_FILES:
            raise InputError(f"{path} holds over {MAX_FILES} examples; five to twenty are enough")
    if not files:
        raise InputError(f"the folder {path} holds no pictures or clips")
    return sorted(files)


def example_frames(files: list[Path]) -> Iterator[tuple[Path, list[Image]]]:
    for file in files:
        frames = takewhile(lambda frame: frame.time < _SECONDS_PER_CLIP, read_frames(file))
        yield file, spread_frames(frames, _FRAMES_PER_CLIP)
