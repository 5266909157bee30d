"""Rows of a table as people type it or spreadsheets save it."""

import csv
import io
import math
from dataclasses import dataclass
from pathlib import Path

from hoiedge.core.files import read_text
from hoiedge.errors import InputError


@dataclass(frozen=True)
class Row:
    place: str
    """The file and line, for messages."""
    cells: list[str]
    decimal_comma: bool

    def is_number(self, column: int) -> bool:
        try:
            self.number(column)
        except InputError:
            return False
        return True

    def number(self, column: int) -> float:
        cell = self.cells[column] if column < len(self.cells) else ""
        try:
            if math.isfinite(
                value := float(cell.replace(",", ".") if self.decimal_comma else cell)
            ):
                return value
        except ValueError:
            pass
        raise InputError(f"{self.place}: column {column + 1} should be a number, not {cell!r}")


def read_rows(path: Path, text: str | None = None) -> list[Row]:
    """The rows that hold anything, titles and headers included, with their cells stripped."""
    text = read_text(path) if text is None else text
    lines = [line for line in text.splitlines()[:200] if line.strip()]
    # A comma inside a cell is common (1,5); a tab or semicolon that most lines have is not.
    found = (s for s in "\t;|," if 2 * sum(s in line for line in lines) >= len(lines))
    separator = next(found, " ")
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = []
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append(Row(f"{path}, line {reader.line_num}", cells, separator != ","))
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}") from error
    return rows
