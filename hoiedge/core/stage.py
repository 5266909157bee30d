"""The interface of a stream's stages.

A stage never runs an engine itself. It yields a `Request` and is sent the outputs, so whoever
drives it sees the work beforehand, and may overlap it with that of other streams.
"""

from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeVar

from hoiedge.core.arrays import Floats, Image
from hoiedge.core.engine import Engine, Tensor
from hoiedge.results import JOINTS, Entity, Interaction, Point

BODY_JOINTS = len(JOINTS) + 4
"""Those of `JOINTS`, then the left and right knee and the left and right ankle."""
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
class Traits:
    """What stages tell each other of an entity on a keyframe, beyond what users are told."""

    strength: float | None = None
    """The detector's log-odds, scaled to 0 at its `low` score and 1 at its `high` one."""
    joints: Floats | None = None
    """[`BODY_JOINTS`, 3]: x, y and whether it is seen."""
    head_size: float = 0
    """In pixels. It gives the person's scale even where their head is out of view."""
    features: Floats | None = None
    appearance: Floats | None = None
    """Of length 1, and alike for the same person."""
    embedding: Floats | None = None
    certainty: float = 1
    """The probability that the entity is what its label says."""
    grip: tuple[int, float] | None = None
    """For a thing seen in a hand: whose ID that is, and the probability that they hold it."""


@dataclass(frozen=True, slots=True)
class Observation:
    """One frame, and what the stages so far have found in it."""

    image: Image
    time: float
    keyframe: bool = True
    entities: tuple[Entity, ...] = ()
    camera: Point = (0, 0)
    """How far the scenery has moved in the picture since the last reset, in pixels."""
    candidates: tuple[Entity, ...] = ()
    """Detections near people that are too weak to report. Without a track, the ID is negative."""
    adopt: Callable[[Entity], int] | None = None
    """Has the tracker report and follow a candidate or entity, and gives its ID."""
    given: frozenset[int] = frozenset()
    """The IDs of the caller's entities among the detector's. No stage may rename or drop them."""
    hidden: tuple[Entity, ...] = ()
    """The detected entities that gave way to one of the caller's."""
    new_id: Callable[[], int] | None = None
    """Gives an ID that no track of the stream has had or will have."""
    traits: Mapping[int, Traits] = field(default_factory=dict)
    interactions: tuple[Interaction, ...] = ()
    truncated: bool = False

    @property
    def size(self) -> tuple[int, int]:
        return self.image.shape[1], self.image.shape[0]

    def traits_of(self, id: int) -> Traits:
        return self.traits.get(id) or Traits()


class Stage(Protocol):
    """It belongs to one stream, which replaces it with a new one at a reset."""

    def step(self, seen: Observation) -> Work[Observation]: ...
