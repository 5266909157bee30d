"""Reading the JSON lines that `hoiedge run --output` writes, or that users write like them."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, NoReturn, TypeVar

import msgspec

from hoiedge.core.checks import checked_entities
from hoiedge.core.labels import tidy
from hoiedge.errors import InputError, UsageError
from hoiedge.results import HEATMAP_SIZE, PERSON, Box, Entity, Gaze, Point

_UNIX_TIMES = 1e8
"""Three years of seconds, which no video lasts."""


def check_time(time: float) -> None:
    if not abs(time) < _UNIX_TIMES:
        raise UsageError(
            f"the time {time:.0f} is not seconds from the video's start; "
            "from a Unix time, subtract that of the first frame"
        )


class GazeFields(msgspec.Struct, gc=False):
    point: Point
    direction: tuple[float, float, float] | None = None
    in_frame: float | None = None
    origin: Point | None = None
    confidence: float | None = None


class EntityFields(msgspec.Struct, gc=False):
    id: int
    label: str
    box: Box
    score: float = 1.0
    head: Box | None = None
    hands: tuple[Point | None, Point | None] = (None, None)
    gaze: GazeFields | Point | None = None

    def to_entity(self, keep_gaze: bool) -> Entity:
        given = GazeFields(self.gaze) if isinstance(self.gaze, tuple) else self.gaze
        gaze = Gaze(**msgspec.structs.asdict(given)) if given and keep_gaze else None
        return Entity(self.id, tidy(self.label), self.box, self.score, self.head, gaze, self.hands)


class TrackLine(msgspec.Struct, gc=False):
    """A line of the user's own tracks. Fields that are not named here are passed over."""

    time: float
    entities: list[EntityFields]
    source: str | None = None
    size: tuple[int, int] | None = None
    truncated: bool | None = None
    """Only `hoiedge run` writes it."""

    def to_entities(self) -> tuple[Entity, ...]:
        """A model's gaze is left out, to be worked out again: the line lacks its heatmap."""
        return checked_entities(e.to_entity(not self.has_model_gaze(e)) for e in self.entities)

    def has_model_gaze(self, entity: EntityFields) -> bool:
        """In a line of ours, a model gives more than a point, or the centre of a heatmap's cell."""
        gaze = entity.gaze
        if self.truncated is None or not self.size or not isinstance(gaze, GazeFields):
            return False
        cells = (side / HEATMAP_SIZE or 1 for side in self.size)
        offsets = (abs(v % cell - cell / 2) for v, cell in zip(gaze.point, cells, strict=True))
        return gaze != GazeFields(gaze.point) or max(offsets) < 0.06  # points are rounded to 0.1

    def check(self) -> None:
        check_time(self.time)
        self.to_entities()


class InteractionFields(msgspec.Struct, gc=False):
    subject: int
    predicate: str
    object: int
    score: Annotated[float, msgspec.Meta(ge=0, le=1)] = 1.0
    horizon: Annotated[float, msgspec.Meta(ge=0)] = 0


class ResultLine(TrackLine, kw_only=True):
    """A line of labels or predictions.

    `interactions` is required, so that a misspelt field cannot pass for "nothing happens".
    """

    interactions: list[InteractionFields]
    frame: int | None = None

    def check(self) -> None:
        check_time(self.time)
        if self.time < 0:
            raise UsageError(f"the time must be seconds from 0, not {self.time}")
        check_pairs(self.to_entities(), {(i.subject, i.object) for i in self.interactions})
        for name in {i.predicate for i in self.interactions}:
            check_predicate(name)


def check_predicate(name: str) -> None:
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


Line = TypeVar("Line", bound=TrackLine)


def is_json(path: Path, text: str) -> bool:
    """If not, a file of tracks or labels is a table."""
    return path.suffix.lower() in (".json", ".jsonl") or text.lstrip().startswith(("{", "["))


def _refuse(place: str, fault: object) -> NoReturn:
    raise InputError(f"{place}: {fault}")


def decode_lines(
    kind: type[Line], path: Path, text: str, on_fault: Callable[[str, object], None] = _refuse
) -> Iterator[tuple[str, Line]]:
    """Each line that is not blank, checked, with its place for messages.

    Bad lines go to `on_fault` with their place, and are left out if it returns.
    """
    decoder = msgspec.json.Decoder(kind, strict=False)
    for number, written in enumerate(text.split("\n"), 1):
        if written.strip():
            place = f"{path}, line {number}"
            try:
                line = decoder.decode(written)
                line.check()
            except (msgspec.DecodeError, UsageError) as error:
                on_fault(place, error)
            else:
                yield place, line
