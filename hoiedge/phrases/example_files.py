"""What a user gives as examples of an activity: a picture or clip, or a folder of them."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from hoiedge.errors import InputError, UsageError

MAX_FILES = 200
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


@dataclass(frozen=True)
class Examples:
    path: Path

    @cached_property
    def files(self) -> list[Path]:
        """Listed once, so the files that are read are those that were checked against outputs."""
        path = self.path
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
                raise InputError(
                    f"{path} holds over {MAX_FILES} examples; five to twenty are enough"
                )
        if not files:
            raise InputError(f"the folder {path} holds no pictures or clips")
        return sorted(files)


Given = str | Path | Examples | None


def by_phrase(pairs: Iterable[tuple[str, Given]]) -> dict[str, Examples | None]:
    """A phrase may be repeated, but only with the same examples."""
    found: dict[str, Examples | None] = {}
    for phrase, given in pairs:
        if not isinstance(given, Given):
            raise UsageError(
                f"the examples of {phrase!r} must be one file or folder, not {given!r}"
            )
        if isinstance(given, str | Path):
            # Path's own method raises for an unknown user; this leaves a path that does not exist.
            given = Examples(Path(os.path.expanduser(given))) if given else None  # noqa: PTH111
        if found.setdefault(phrase, given) != given:
            raise UsageError(f"{phrase!r} is given twice; put its examples in one folder")
    return found
