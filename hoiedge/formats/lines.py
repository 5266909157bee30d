"""Reading the JSON lines that `hoiedge run --output` writes, or that users write like them."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, NoReturn, TypeVar

import msgspec

from hoiedge.core.checks import checked_entities
from hoiedge.core.labels import tidy
from hoiedge.errors import InputError, UsageError
from hoiedge.results import PERSON, Box, Entity, Point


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

    def check(self) -> None:
        self.to_entities()


class InteractionRecord(msgspec.Struct, gc=False):
    subject: int
    predicate: str
    object: int
    score: Annotated[float, msgspec.Meta(ge=0, le=1)] = 1.0
    horizon: Annotated[float, msgspec.Meta(ge=0)] = 0


class FullRecord(Record, kw_only=True):
    """A line of labels or predictions.

    `interactions` is required, so that a misspelt field cannot pass for "nothing happens".
    """

    interactions: list[InteractionRecord]
    frame: int | None = None

    def check(self) -> None:
        if not 0 <= self.time < float("inf"):
            raise UsageError(f"the time must be seconds from 0, not {self.time}")
        check_pairs(self.to_entities(), {(i.subject, i.object) for i in self.interactions})
        for name in {i.predicate for i in self.interactions}:
            if not tidy(name) or not tidy(name).isprintable():
                raise UsageError(f"{name!r} is not a predicate")


def check_pairs(entities: tuple[Entity, ...], pairs: set[tuple[int, int]]) -> None:
    """Each pair of IDs must be a person and another of the entities."""
    by_id = {entity.id: entity for entity in entities}
    for subject, other in sorted(pairs):
        for id in (subject, other):
            if id not in by_id:
                raise UsageError(f"an interaction has the unknown ID {id}; here are {list(by_id)}")
        if by_id[subject].label != PERSON:
            raise UsageError(
                f"the subject of an interaction must be a person, not {by_id[subject]}"
            )
        if subject == other:
            raise UsageError(f"{by_id[subject]} is both subject and object of an interaction")


Kind = TypeVar("Kind", bound=Record)


def _refuse(place: str, fault: object) -> NoReturn:
    raise InputError(f"{place}: {fault}")


def read_records_as(
    kind: type[Kind], path: Path, text: str, on_fault: Callable[[str, object], None] = _refuse
) -> Iterator[tuple[str, Kind]]:
    """Each line that is not blank, checked, with its place for messages.

    Bad lines go to `on_fault` with their place, and are left out if it returns.
    """
    decoder = msgspec.json.Decoder(kind, strict=False)
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            place = f"{path}, line {number}"
            try:
                record = decoder.decode(line)
                record.check()
            except (msgspec.DecodeError, UsageError) as error:
                on_fault(place, error)
            else:
                yield place, record
