"""Limits on the age and size of a camera's outputs, kept by deleting the oldest."""

import logging
import math
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from threading import Event, Thread

log = logging.getLogger(__name__)

_DAY = 86400
_PERIOD = 3600.0
_STEP = 0.05
"""The share of the size limit that may be written between two sweeps."""
_GOAL = 0.85
"""The share that a sweep leaves, so that the limit holds until the next has finished."""


@dataclass(frozen=True)
class Family:
    """Files that may be deleted: both the name and the content must be ours."""

    folder: Path
    name: str
    """A regular expression."""
    is_ours: Callable[[Path], bool]
    by_day: bool = False
    """Whether they are in a folder for each day."""

    def paths(self) -> Iterator[Path]:
        """Those whose names fit. The user may be moving folders meanwhile."""
        fits = re.compile(self.name).fullmatch
        folders = self.folder.glob("????-??-??") if self.by_day else [self.folder]
        with suppress(OSError):
            for folder in folders:
                with suppress(OSError):
                    if not (self.by_day and folder.is_symlink()):
                        yield from [path for path in folder.iterdir() if fits(path.name)]


class Retention:
    """It sweeps in a thread of its own, since a month's snapshots take seconds to list."""

    def __init__(self, days: float | None, gb: float | None, clock: Callable[[], float]) -> None:
        self.families: list[Family] = []
        self.limit = 1e9 * (gb or math.inf)
        self._age = _DAY * (days or math.inf)
        self._clock = clock
        self._open: dict[Path, int] = {}
        self._foreign: set[Path] = set()
        self._written, self._swept = 0, -math.inf
        self._due, self._closed = Event(), False
        self._thread = Thread(target=self._run, name="hoiedge-retention", daemon=True)

    def start(self) -> None:
        if min(self.limit, self._age) < math.inf:
            self._thread.start()

    def grew(self, path: Path, size: int) -> None:
        """Until `release`, the file counts but is not deleted."""
        self._written += size - self._open.get(path, 0)
        self._open[path] = size
        if self._written > _STEP * self.limit or abs(self._clock() - self._swept) > _PERIOD:
            self._written, self._swept = 0, self._clock()
            self._due.set()

    def release(self, path: Path) -> None:
        self._open.pop(path, None)

    def close(self) -> None:
        self._closed = True
        self._due.set()
        if self._thread.is_alive():
            self._thread.join()

    def _run(self) -> None:
        while not self._closed:
            self._due.clear()
            self.sweep()
            if not self._closed:
                self._due.wait(_PERIOD)

    def sweep(self) -> None:
        files = sorted(self._closed_files(), key=lambda file: file[0])
        total = sum(size for _, size, _, _ in files) + sum(self._open.copy().values())
        for modified, size, path, family in files:
            young = self._clock() - modified < self._age
            if self._closed or (young and total <= _GOAL * self.limit):
                break
            total -= size
            self._delete(path, size, family)

    def _closed_files(self) -> Iterator[tuple[float, int, Path, Family]]:
        for family in self.families:
            for path in family.paths():
                if path not in self._open and path not in self._foreign:
                    with suppress(OSError):  # the user has just moved it
                        if stat.S_ISREG((found := path.lstat()).st_mode):
                            yield found.st_mtime, found.st_size, path, family

    def _delete(self, path: Path, size: int, family: Family) -> None:
        try:
            if not size or not family.is_ours(path):
                self._foreign.add(path)
                return
            path.unlink()
        except (OSError, ValueError) as error:
            if path.exists():
                self._foreign.add(path)
                log.warning("cannot delete %s: %s", path, getattr(error, "strerror", error))
        if family.by_day and path.parent.name < str(date.fromtimestamp(self._clock())):
            with suppress(OSError):  # it is not empty yet
                path.parent.rmdir()
