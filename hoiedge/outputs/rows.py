"""JSON lines and CSV. Each row is written whole and at once, so the file is valid at any moment."""

import csv
import io
import mmap
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from datetime import datetime, timezone
from pathlib import Path
from uuid import uuid4

import msgspec

from hoiedge.core.files import atomic
from hoiedge.outputs.paths import has_content, writing
from hoiedge.outputs.sink import Sink

RUN_NAME = r"\d{8}T\d{6}Z-[0-9a-f]{6}"


def new_run() -> str:
    """A name that tells one run's rows, and so its IDs, from another's. Names sort by time."""
    return f"{datetime.now(timezone.utc):%Y%m%dT%H%M%SZ}-{uuid4().hex[:6]}"


class JsonLinesWriter:
    def __init__(self, path: Path, append: bool = False) -> None:
        if append and has_content(path):
            with writing(path):
                self._prepare(path)
        self._sink = Sink(path, append)

    @property
    def size(self) -> int:
        return self._sink.size

    def write(self, row: Mapping[str, object]) -> None:
        self._sink.put(msgspec.json.encode(row) + b"\n")

    def close(self) -> None:
        self._sink.close()

    def _prepare(self, path: Path) -> None:
        """Before appending: drop a last line that a crash tore, or finish one that is whole."""
        with path.open("r+b") as file:
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                start = data.rfind(b"\n") + 1
                last = data[start:]
            if self._is_whole(last):
                file.seek(0, io.SEEK_END)
                file.write(b"\n")
            elif last:
                file.truncate(start)

    def _is_whole(self, line: bytes) -> bool:
        try:
            return isinstance(msgspec.json.decode(line), dict)
        except (ValueError, msgspec.DecodeError):
            return False


class CsvWriter(JsonLinesWriter):
    def __init__(self, path: Path, columns: Sequence[str], append: bool = False) -> None:
        self._columns = list(columns)
        super().__init__(path, append)
        if not self.size:
            with ExitStack() as on_failure:
                on_failure.callback(self.close)
                self._put(columns)
                on_failure.pop_all()

    def write(self, row: Mapping[str, object]) -> None:
        self._put(row.get(column) for column in self._columns)

    def _put(self, cells: Iterable[object]) -> None:
        line = io.StringIO()
        csv.writer(line).writerow(map(_inert, cells))
        self._sink.put(line.getvalue().encode())

    def _prepare(self, path: Path) -> None:
        """Also add the columns that the table lacks."""
        super()._prepare(path)
        with path.open(encoding="utf-8", errors="surrogateescape", newline="") as old:
            rows = csv.DictReader(old)
            if rows.fieldnames == self._columns:
                return
            with (
                atomic(path) as draft,
                draft.open("w", encoding="utf-8", errors=old.errors, newline="") as new,
            ):
                draft.chmod(path.stat().st_mode)
                table = csv.DictWriter(new, self._columns, extrasaction="ignore")
                table.writeheader()
                table.writerows(rows)

    def _is_whole(self, line: bytes) -> bool:
        return bool(re.search(rb"(\r|Z-[0-9a-f]{6})\Z", line))  # the run is the last column


def _inert(cell: object) -> object:
    """Spreadsheets would run a name such as `=cmd|...` as a formula."""
    if isinstance(cell, list):
        cell = ";".join(cell)
    risky = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if risky else cell
