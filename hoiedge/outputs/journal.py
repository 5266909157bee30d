"""What must outlive a kill: the events that are going on, and rows and messages that wait."""

import logging
import math
from collections import OrderedDict, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from threading import Condition
from time import monotonic

import msgspec

from hoiedge.core.files import atomic
from hoiedge.errors import OutputError
from hoiedge.outputs.paths import writing
from hoiedge.outputs.receiver import Row
from hoiedge.outputs.sink import Sink

log = logging.getLogger(__name__)

MAX_WAITING = 10_000
_SLACK = 2000
"""Outdated changes that the file may hold before it is written afresh."""
_RETRY = 5.0
_WARNING_PERIOD = 60.0

_Changes = list[tuple[str, str, Row | None]]
"""Table, key, and the row or None for its removal."""


class Journal:
    """Ordered tables in memory, with a log of their changes in a file, a line per transaction.

    Memory is what counts, so a full disk holds nothing up: the file catches up when it can.
    """

    def __init__(self, path: Path | None) -> None:
        self.tables: defaultdict[str, OrderedDict[str, Row]] = defaultdict(OrderedDict)
        self.changed = Condition()
        self.is_kept = path is not None
        self._path = path
        self._changes: dict[tuple[str, str], Row | None] = {}
        self._sink: Sink | None = None
        self._logged = 0
        self._retry_at = -math.inf
        self._stale = False
        self._held = ExitStack()
        if path:
            with writing(path):
                self._lock(path)
                self._read(path)

    @property
    def size(self) -> int:
        return sink.size if (sink := self._sink) else 0

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Around each `put`. Other threads, and the next run, see all of its changes or none."""
        with self.changed:
            try:
                yield
            finally:
                if self._changes:
                    self.changed.notify_all()
                if self._path and (self._changes or self._stale):
                    self._save(self._path)
                self._changes.clear()

    def put(self, table: str, key: str, row: Row | None) -> None:
        """None removes it."""
        self._changes[table, key] = row
        if row is None:
            self.tables[table].pop(key, None)
        else:
            self.tables[table][key] = row

    def close(self) -> None:
        with self._held, self.changed:
            path, self._path = self._path, None
            self._close_file()
            if path and not any(self.tables.values()):
                with writing(path):
                    path.unlink(missing_ok=True)
            elif path and self._stale:
                self._rewrite(path)

    def _lock(self, path: Path) -> None:
        from filelock import FileLock, Timeout  # slow to import

        path.parent.mkdir(parents=True, exist_ok=True)
        lock = path.with_suffix(".lock")
        try:
            self._held.enter_context(FileLock(lock, timeout=0, thread_local=False))
        except Timeout:
            raise OutputError(
                f"another hoiedge is writing the same events, and holds {lock}; stop it, "
                "or give each its own --events"
            ) from None
        self._held.callback(lock.unlink, missing_ok=True)

    def _read(self, path: Path) -> None:
        for line in path.read_bytes().splitlines() if path.exists() else ():
            with suppress(ValueError, msgspec.MsgspecError):  # torn by a power cut
                for change in msgspec.json.decode(line, type=_Changes):
                    self.put(*change)
        self._changes.clear()

    def _save(self, path: Path) -> None:
        self._logged += len(self._changes)
        try:
            if self._sink and self._logged < _SLACK + 2 * sum(map(len, self.tables.values())):
                changes = [(*place, row) for place, row in self._changes.items()]
                self._sink.put(msgspec.json.encode(changes) + b"\n")
            elif monotonic() > self._retry_at:
                self._close_file()
                self._rewrite(path)
                self._sink, self._logged, self._stale = Sink(path, append=True), 0, False
        except OutputError as error:
            if not self._stale:
                log.warning("%s; until it can be written, a kill would lose events", error)
            self._close_file()
            self._stale, self._retry_at = True, monotonic() + _RETRY

    def _rewrite(self, path: Path) -> None:
        rows = [(name, *item) for name, table in self.tables.items() for item in table.items()]
        with atomic(path) as draft, closing(Sink(draft)) as sink:
            sink.put(msgspec.json.encode(rows) + b"\n")

    def _close_file(self) -> None:
        sink, self._sink = self._sink, None
        if sink:
            sink.close()


class Backlog:
    """Rows that wait for one output, in order. Beyond `MAX_WAITING`, the oldest are dropped."""

    def __init__(self, journal: Journal, name: str) -> None:
        self.name = name
        self.delivered = self.dropped = 0
        self.fault = ""
        """Why they wait, if something is wrong."""
        self.rows = journal.tables[name]
        self._journal = journal
        self._warned = -math.inf

    def add(self, key: str, row: Row) -> None:
        self._journal.put(self.name, key, row)
        if len(self.rows) > MAX_WAITING:
            _, second = islice(self.rows, 2)  # the first may be under way
            self.drop(second, f"more than {MAX_WAITING:,} are waiting")

    def done(self, key: str) -> None:
        self._journal.put(self.name, key, None)
        self.delivered += 1

    def drop(self, key: str, reason: str) -> None:
        self._journal.put(self.name, key, None)
        self.dropped += 1
        if monotonic() - self._warned > _WARNING_PERIOD:
            self._warned = monotonic()
            log.warning("%s: %d dropped so far; %s", self.name, self.dropped, reason)
