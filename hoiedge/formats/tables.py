"""Rows of a table as people type it or spreadsheets save it."""

import csv
import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hoiedge.core.files import read_text
from hoiedge.errors import InputError

_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)")
_UNIT = re.compile(r"[\s_]*[(\[_](s|secs?|seconds|px|pixels)[)\]]?$")


@dataclass(frozen=True)
class Row:
    place: str
    """The file and line, for messages."""
    cells: list[str]
    separator: str

    def text(self, column: int | None) -> str:
        """Without the `'` that keeps a spreadsheet from running it; empty for no column."""
        cell = self.cells[column] if column is not None and column < len(self.cells) else ""
        return cell[1:] if cell.startswith(("'=", "'+", "'-", "'@")) else cell

    def is_number(self, column: int) -> bool:
        try:
            self.number(column)
        except InputError:
            return False
        return True

    def number(self, column: int) -> float:
        cell = self.text(column).replace("\N{MINUS SIGN}", "-")
        try:
            if math.isfinite(
                value := float(cell if self.separator == "," else cell.replace(",", "."))
            ):
                return value
        except ValueError:
            pass
        raise InputError(f"{self.place}: column {column + 1} should be a number, not {cell!r}")

    def whole_number(self, column: int) -> int:
        if (value := self.number(column)) % 1:
            raise InputError(f"{self.place}: column {column + 1} should be whole, not {value:g}")
        return int(value)

    def seconds(self, column: int) -> float:
        """A number, or a clock's reading such as 1:05.5."""
        if clock := _CLOCK.fullmatch(self.text(column)):
            hours, minutes, seconds = (float(p.replace(",", ".")) for p in clock.groups("0"))
            return 3600 * hours + 60 * minutes + seconds
        return self.number(column)


class Header:
    """Columns by name. Case, spaces, punctuation and a unit of seconds or pixels do not matter."""

    def __init__(self, row: Row) -> None:
        self.row = row
        cells = row.cells[1:] if row.cells[0] == "#" and row.separator == " " else row.cells
        self.names = [re.sub(r"[\W_]+", "", _UNIT.sub("", cell.lower())) for cell in cells]

    def find(self, *names: str) -> int | None:
        """The column of the first of these names that is there."""
        for name in names:
            if self.names.count(name) > 1:
                raise InputError(f"{self.row.place}: two columns are called {name}")
            if name in self.names:
                return self.names.index(name)
        return None

    def body(self, rows: Sequence[Row]) -> list[Row]:
        """The rows below it, without its repeats, as in files that were joined."""
        below = [row for row in rows[rows.index(self.row) + 1 :] if row.cells != self.row.cells]
        for row in below:
            if len(row.cells) > len(self.names):
                raise InputError(
                    f"{row.place} has {len(row.cells)} cells for {len(self.names)} columns; "
                    "name every column, and quote any cell that holds the separator"
                )
        return below


def _separator(lines: Sequence[str]) -> str:
    """A comma inside a cell is common (1,5); a tab or semicolon that most lines have is not."""
    for mark in "\t;|,":
        counts = [line.count(mark) for line in lines]
        # But semicolons may join the names in one cell, under a header that has only commas.
        commas = max((line.count(",") for line in lines if mark not in line), default=0)
        if 2 * sum(map(bool, counts)) >= len(lines) and max(counts, default=0) >= commas:
            return mark
    return " "


def read_rows(path: Path, text: str | None = None) -> list[Row]:
    """The rows that hold anything, titles and headers included, with their cells stripped."""
    text = read_text(path) if text is None else text
    separator = _separator([line for line in text.splitlines()[:200] if line.strip()])
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = []
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append(Row(f"{path}, line {reader.line_num}", cells, separator))
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}") from error
    return rows
