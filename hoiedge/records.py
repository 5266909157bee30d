"""Reading the JSON lines that `hoiedge run --output` writes, or that users write like them."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from hoiedge.checks import checked_entities
from hoiedge.errors import InputError, UsageError
from hoiedge.labels import tidy
from hoiedge.results import Box, Entity, Point


class EntityRecord(msgspec.Struct, gc=False):
    id: int
    label: str
    box: Box
    score: float = 1.0
    head: Box | None = None
    hands: tuple[Point | None, Point | None] = (None, None)


class Record(msgspec.Struct, gc=False):
    """One line. Fields that are not named here are passed over."""

    time: float
    entities: list[EntityRecord]
    source: str | None = None
    size: tuple[int, int] | None = None

    def to_entities(self) -> tuple[Entity, ...]:
        return checked_entities(
            Entity(e.id, tidy(e.label), e.box, e.score, e.head, hands=e.hands)
            for e in self.entities
        )


def read_records(path: Path, text: str) -> Iterator[tuple[str, Record]]:
    """Each line that is not blank, checked, with its place for messages."""
    decoder = msgspec.json.Decoder(Record, strict=False)
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            place = f"{path}, line {number}"
            try:
                record = decoder.decode(line)
                record.to_entities()
            except (msgspec.DecodeError, UsageError) as error:
                raise InputError(f"{place}: {error}") from error
            yield place, record
