"""What a stream reports. Coordinates are pixels of the upright picture; times are seconds."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Point = tuple[float, float]
Box = tuple[float, float, float, float]
"""Left, top, right, bottom."""

PERSON = "person"
SPATIAL_PREDICATES = ("next_to", "towards", "away")
"""These say where two entities are, not what one does to the other."""
HANDLING_PREDICATES = ("pick_up", "put_down")
"""These take a moment, so one keyframe is enough for an event."""
HEATMAP_SIZE = 64
JOINTS = (
    "head",
    "left_shoulder",
    "right_shoulder",
    "left_elbow",
    "right_elbow",
    "left_wrist",
    "right_wrist",
    "left_hip",
    "right_hip",
)
"""The rows of `Entity.skeleton`. Left and right are the person's own."""


@dataclass(frozen=True, slots=True)
class Gaze:
    """Where a person looks."""

    point: Point
    direction: tuple[float, float, float] | None = None
    """The way the head faces, a unit vector: x right, y down, z away from the camera."""
    heatmap: NDArray[np.floating[Any]] | None = field(default=None, compare=False, repr=False)
    """[64, 64] stretched over the whole picture, higher where the gaze more likely rests."""
    in_frame: float | None = None
    """The probability that the target is in the picture, where the model gives one."""
    origin: Point | None = None
    """Between the eyes."""
    confidence: float | None = None
    """0 to 1: how sure `direction` is."""

    def to_dict(self) -> dict[str, Any]:
        fields = {
            "point": _rounded(self.point),
            "origin": _rounded(self.origin),
            "direction": self.direction and [round(value, 3) for value in self.direction],
            "confidence": self.confidence and round(self.confidence, 3),
            "in_frame": self.in_frame and round(self.in_frame, 3),
        }
        return {name: value for name, value in fields.items() if value is not None}


@dataclass(frozen=True, slots=True)
class Intent:
    """A person's attention, intention and task. What is unknown is None."""

    intention: str
    task: str
    confidence: float
    """How likely `task` is, among the tasks that the model knows."""
    next_intention: str | None = None
    """None where the task is likeliest to end."""
    direction: tuple[float, float, float] | None = None
    """Of the attention, a unit vector from the head: x right, y down, z away from the camera."""
    point: tuple[float, float, float] | None = None
    """Where the attention rests, in metres from the camera."""
    pixel: tuple[float, float] | None = None
    objects: tuple[int, ...] = ()
    """The ids of the objects that the intention is about."""
    left_out: tuple[str, ...] = ()
    """The terms whose inputs this frame, or the model's training data, lacked."""

    def __str__(self) -> str:
        ahead = f", next {self.next_intention}" if self.next_intention else ""
        return f"{self.intention} ({self.task} {self.confidence:.2f}{ahead})"

    def to_dict(self) -> dict[str, Any]:
        return {
            "intention": self.intention,
            "task": self.task,
            "confidence": round(self.confidence, 3),
            "next_intention": self.next_intention,
            "direction": _rounded(self.direction, 3),
            "point": _rounded(self.point, 3),
            "pixel": _rounded(self.pixel),
            "objects": list(self.objects),
            "left_out": list(self.left_out),
        }


@dataclass(frozen=True, slots=True)
class Entity:
    """A tracked person or object. What is unknown about it is None."""

    id: int
    label: str
    box: Box
    score: float = 1.0
    head: Box | None = None
    gaze: Gaze | None = None
    hands: tuple[Point | None, Point | None] = (None, None)
    """The person's left and right wrist."""
    skeleton: NDArray[np.floating[Any]] | None = field(default=None, compare=False, repr=False)
    """[9, 4] per `JOINTS`: x, y, z in metres from the hips (axes as for gaze), and a confidence."""
    actions: Mapping[str, float] | None = field(default=None, compare=False, repr=False)
    """Which of 40 everyday actions the person looks most like; the shares add up to 1."""
    intent: Intent | None = None
    zones: tuple[str, ...] = ()
    """The names of the stream's zones that it is in."""
    activities: Mapping[str, float] = field(default_factory=dict, hash=False)
    """The scores of those of the user's phrases that reach the threshold, the highest first."""

    def __str__(self) -> str:
        return f"{self.label}#{self.id}"

    def moved_to(self, box: Box) -> "Entity":
        """The same entity in another box, with its head, eyes and hands taken along."""
        x = (box[0] + box[2] - self.box[0] - self.box[2]) / 2
        y = box[1] - self.box[1]
        left, right = (hand and (hand[0] + x, hand[1] + y) for hand in self.hands)
        head = self.head and (
            self.head[0] + x,
            self.head[1] + y,
            self.head[2] + x,
            self.head[3] + y,
        )
        gaze = self.gaze
        if gaze and gaze.origin:
            gaze = replace(gaze, origin=(gaze.origin[0] + x, gaze.origin[1] + y))
        return replace(self, box=box, head=head, gaze=gaze, hands=(left, right))

    def to_dict(self) -> dict[str, Any]:
        fields: dict[str, Any] = {
            "id": self.id,
            "label": self.label,
            "score": round(self.score, 3),
            "box": _rounded(self.box),
        }
        if self.label == PERSON:
            fields["head"] = _rounded(self.head)
            fields["gaze"] = self.gaze and self.gaze.to_dict()
            fields["hands"] = [_rounded(hand) for hand in self.hands]
        if self.activities:
            fields["activities"] = {name: round(s, 4) for name, s in self.activities.items()}
        if self.intent:
            fields["intent"] = self.intent.to_dict()
        if self.zones:
            fields["zones"] = list(self.zones)
        return fields


@dataclass(frozen=True, slots=True)
class Interaction:
    """A person doing something to another entity, `horizon` seconds from now."""

    subject: Entity
    predicate: str
    object: Entity
    score: float
    horizon: float = 0

    @property
    def zones(self) -> tuple[str, ...]:
        """Those that either of the two is in, sorted."""
        return tuple(sorted({*self.subject.zones, *self.object.zones}))

    def __str__(self) -> str:
        ahead = f" in {self.horizon:g} s" if self.horizon else ""
        return f"{self.subject} {self.predicate} {self.object} {self.score:.2f}{ahead}"

    def to_dict(self) -> dict[str, Any]:
        return {
            "subject": self.subject.id,
            "predicate": self.predicate,
            "object": self.object.id,
            "score": round(self.score, 4),
            "horizon": self.horizon,
        }


@dataclass(frozen=True, slots=True)
class Load:
    """How the pipeline keeps up with a live source. Rates are per second, over the last few."""

    lag: float
    """Seconds from the frame's arrival to its result."""
    dropped: int
    """Frames passed over since the start."""
    fps: float
    keyframe_rate: float
    detector_rate: float
    overloaded: bool
    """Whether keyframes or detections come less often than the settings ask."""

    def to_dict(self) -> dict[str, Any]:
        return {k: round(v, 3) if isinstance(v, float) else v for k, v in asdict(self).items()}


@dataclass(frozen=True, slots=True)
class Result:
    """One frame's entities, with the interactions of the latest keyframe."""

    source: str
    frame: int
    time: float
    size: tuple[int, int]
    """Width and height."""
    entities: tuple[Entity, ...] = ()
    interactions: tuple[Interaction, ...] = ()
    keyframe: bool = True
    """Whether the interactions were worked out on this very frame."""
    truncated: bool = False
    """Whether there were more pairs than the model takes, so that only the nearest were scored."""
    restarted: bool = False
    """Whether tracks and windows were forgotten just before, as after an outage or a new size."""
    captured: float | None = None
    """For a live source, when the frame reached this machine, in seconds since the Unix epoch."""
    load: Load | None = None
    """For a live source."""
    event_threshold: float = field(default=0, compare=False, repr=False)
    """The score from which a verb starts an event, which lower ones keep going."""

    def to_dict(self) -> dict[str, Any]:
        """The form of one line of `--output`."""
        fields: dict[str, Any] = {
            "source": self.source,
            "frame": self.frame,
            "time": round(self.time, 4),
            "size": list(self.size),
            "entities": [entity.to_dict() for entity in self.entities],
            "interactions": [interaction.to_dict() for interaction in self.interactions],
            "truncated": self.truncated,
        }
        if self.restarted:
            fields["restarted"] = True
        if self.captured is not None:
            fields["captured"] = round(self.captured, 3)
        if self.load:
            fields["load"] = self.load.to_dict()
        return fields


@dataclass(frozen=True)
class Status:
    """`lost` is followed by `running` once the source is back; `ended` and `failed` are final.

    `connecting` is reported only for a long wait, with what is being waited for.
    """

    state: Literal["connecting", "running", "lost", "ended", "failed"]
    reason: str = ""


def _rounded(values: tuple[float, ...] | None, digits: int = 1) -> list[float] | None:
    return None if values is None else [round(float(value), digits) for value in values]
