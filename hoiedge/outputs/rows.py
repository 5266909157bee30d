"""JSON lines and CSV. Each row is written whole and at once, so the file is valid at any moment."""

import csv
import io
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import msgspec

from hoiedge.outputs.paths import STDOUT, writing


class JsonLinesWriter:
    def __init__(self, path: Path) -> None:
        self._path = path
        with writing(path):
            self._file = sys.stdout.buffer if path == STDOUT else path.open("wb")

    def write(self, row: Mapping[str, object]) -> None:
        self._put(msgspec.json.encode(row) + b"\n")

    def _put(self, line: bytes) -> None:
        with writing(self._path):
            self._file.write(line)
            self._file.flush()

    def close(self) -> None:
        if self._path != STDOUT:
            with writing(self._path):
                self._file.close()


class CsvWriter(JsonLinesWriter):
    def __init__(self, path: Path, columns: Sequence[str]) -> None:
        super().__init__(path)
        self._columns = columns
        self._put_cells(columns)

    def write(self, row: Mapping[str, object]) -> None:
        self._put_cells(row[column] for column in self._columns)

    def _put_cells(self, cells: Iterable[object]) -> None:
        line = io.StringIO()
        csv.writer(line).writerow(map(_inert, cells))
        self._put(line.getvalue().encode())


def _inert(cell: object) -> object:
    """Spreadsheets would run a name such as `=cmd|...` as a formula."""
    if isinstance(cell, list):
        cell = ";".join(cell)
    risky = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if risky else cell
