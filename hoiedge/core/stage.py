"""The interface of a stream's stages.

A stage never runs an engine itself. It yields a `Request` and is sent the outputs, so whoever
drives it sees the work beforehand, and may overlap it with that of other streams.
"""

from collections.abc import Generator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeVar

from hoiedge.core.arrays import Image
from hoiedge.core.engine import Engine, Tensor
from hoiedge.results import Entity, Interaction, Point

Value = TypeVar("Value")


class Request(NamedTuple):
    engine: Engine
    offered: Mapping[str, Tensor]


Work = Generator[Request, dict[str, Any], Value]


def complete(work: Work[Value]) -> Value:
    """Run each request at once, and return the work's result."""
    try:
        engine, offered = next(work)
        while True:
            engine, offered = work.send(engine.run(offered))
    except StopIteration as end:
        value: Value = end.value
        return value


@dataclass(frozen=True, slots=True)
class Observation:
    """One frame, and what the stages so far have found in it."""

    image: Image
    time: float
    keyframe: bool = True
    entities: tuple[Entity, ...] = ()
    camera: Point = (0, 0)
    """How far the scenery has moved in the picture since the last reset, in pixels."""
    interactions: tuple[Interaction, ...] = ()
    truncated: bool = False

    @property
    def size(self) -> tuple[int, int]:
        return self.image.shape[1], self.image.shape[0]


class Stage(Protocol):
    """It belongs to one stream, which replaces it with a new one at a reset."""

    def step(self, seen: Observation) -> Work[Observation]: ...
