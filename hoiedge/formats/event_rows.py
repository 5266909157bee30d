"""The rows of `hoiedge run --events`, as it wrote them or as a spreadsheet saved them again."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec

from hoiedge.core.files import read_text
from hoiedge.errors import InputError
from hoiedge.formats.tables import Header, Row, read_rows
from hoiedge.results import PERSON, SPATIAL_PREDICATES

log = logging.getLogger(__name__)

Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e10)]
_NEEDED = ("start", "end", "subject", "predicate")


class StoredEvent(msgspec.Struct):
    start: Seconds
    end: Seconds
    subject: int
    predicate: str
    source: str = ""
    subject_label: str = PERSON
    object: int | None = None
    object_label: str | None = None
    score: float | None = None
    horizon: Seconds = 0
    zones: tuple[str, ...] = ()
    object_zones: tuple[str, ...] = ()
    captured: Seconds | None = None
    kind: str = "interaction"
    id: str | None = None
    snapshot: str | None = None
    cut_off: bool | None = None
    run: str = ""

    def __post_init__(self) -> None:
        if self.end < self.start:
            raise ValueError(f"an event cannot run from {self.start:g} s to {self.end:g} s")

    @property
    def is_deed(self) -> bool:
        """False of forecasts, and of what only says where somebody is."""
        spatial = self.kind == "interaction" and self.predicate in SPATIAL_PREDICATES
        return not (self.horizon or spatial or self.kind == "zone")


def read_event_rows(path: Path) -> list[StoredEvent]:
    """A `snapshot` is given as a path from here, not from the file."""
    text = read_text(path)
    events = list((_from_lines if text.lstrip().startswith("{") else _from_table)(path, text))
    folder = str(path.parent)
    for event in events:
        event.snapshot = event.snapshot and f"{folder}/{event.snapshot}"
    return events


def _from_lines(path: Path, text: str) -> Iterator[StoredEvent]:
    decoder, lines = msgspec.json.Decoder(StoredEvent), text.split("\n")
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                yield decoder.decode(line)
        except msgspec.DecodeError as error:
            if number < len(lines) or isinstance(error, msgspec.ValidationError):
                raise InputError(f"{path}, line {number} is not an event: {error}") from None
            log.warning("%s: the last line is torn, and is left out", path)


def _from_table(path: Path, text: str) -> Iterator[StoredEvent]:
    if not (rows := read_rows(path, text)):
        return
    header = next((h for h in map(Header, rows[:50]) if set(_NEEDED) <= set(h.names)), None)
    if header is None:
        raise InputError(f"{path} is not a table of events, which has {', '.join(_NEEDED)}")
    found = {name: header.find(name.replace("_", "")) for name in StoredEvent.__struct_fields__}
    columns = [
        (name, at, _CELLS.get(name, Row.text)) for name, at in found.items() if at is not None
    ]
    for row in header.body(rows):
        try:
            cells = {name: read(row, at) for name, at, read in columns if row.text(at)}
            yield msgspec.convert(cells, StoredEvent, strict=False)
        except msgspec.ValidationError as error:
            raise InputError(f"{row.place} is not an event: {error}") from None


def _names(row: Row, column: int) -> list[str]:
    return row.text(column).split(";")


_CELLS: dict[str, Any] = {
    **dict.fromkeys(("start", "end"), Row.seconds),
    **dict.fromkeys(("score", "horizon", "captured"), Row.number),
    **dict.fromkeys(("subject", "object"), Row.whole_number),
    **dict.fromkeys(("zones", "object_zones"), _names),
}
