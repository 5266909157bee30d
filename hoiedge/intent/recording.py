"""Reads a recording's folder, as docs/intent.md describes it. Pictures are read when needed."""

import re
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import cv2
import msgspec
import numpy as np
from msgspec import Meta

from hoiedge.bundles.manifest import Count, Probability, Rate, Schema
from hoiedge.core.arrays import Array, Floats
from hoiedge.core.checks import checked_entities
from hoiedge.core.files import read_text
from hoiedge.core.labels import tidy
from hoiedge.errors import InputError, UsageError
from hoiedge.intent.frames import Frame, Pinhole, Recording
from hoiedge.intent.skeleton import ORDERS, from_order
from hoiedge.results import Box, Entity, Point

FORMAT = 1
HEADER, FRAMES = "recording.json", "frames.jsonl"
_FURTHEST = 50.0
"""Metres. A joint beyond this was written in another unit."""
_NAN = re.compile(r"(?<=[ \[,:])NaN(?=[ ,\]}])")
"""Python's json module writes a missing number so, though it is not JSON."""

T = TypeVar("T")


class _Version(msgspec.Struct):
    format: int


class _Pinhole(Schema, frozen=True):
    fx: Rate
    fy: Rate
    cx: float
    cy: float


class _Skeleton(Schema, frozen=True):
    order: Literal["kinect_v1", "kinect_v2", "upper_body"]
    y: Literal["up", "down"]


class _Header(Schema, frozen=True):
    format: int
    size: tuple[Count, Count] | None = None
    camera: _Pinhole | None = None
    depth_unit: Rate = 0.001
    skeleton: _Skeleton | None = None
    subject: str | int | None = None
    task: str | None = None


class _Object(Schema, frozen=True):
    id: int
    label: str
    box: Box
    score: Probability = 1.0


class _Line(Schema, frozen=True):
    time: float
    color: str | None = None
    depth: str | None = None
    skeleton: list[tuple[float | None, float | None, float | None] | None] | None = None
    head: Box | None = None
    hands: tuple[Point | None, Point | None] = (None, None)
    gaze: Point | None = None
    objects: list[_Object] | None = None
    attention: Annotated[tuple[float, ...], Meta(min_length=2, max_length=3)] | None = None


def read_recording(folder: Path) -> tuple[Recording, str | None]:
    """The recording without the labels of its table, and the task that its header names."""
    text = read_text(folder / HEADER)
    if (version := _decode(text, _Version, folder / HEADER).format) != FORMAT:
        raise InputError(
            f"{folder} has recording format {version} and this hoiedge reads format {FORMAT}"
        )
    header = _decode(text, _Header, folder / HEADER)
    path = folder / FRAMES
    frames: list[Frame] = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            place = f"{path}, line {number}"
            try:
                frame = _frame(folder, header, _decode(_NAN.sub("null", line), _Line, place))
            except UsageError as error:
                raise InputError(f"{place}: {error}") from error
            if frames and frame.time < frames[-1].time:
                raise InputError(f"{place}: time runs backwards; sort the lines by time")
            if frames and frame.time == frames[-1].time:
                frames.pop()  # sensors do report a frame twice
            frames.append(frame)
    if not frames:
        raise InputError(f"{path} holds no frames")
    subject = None if header.subject is None else tidy(str(header.subject))
    return Recording(str(folder), tuple(frames), subject), header.task and tidy(header.task)


def _decode(text: str, kind: type[T], place: object) -> T:
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.DecodeError as error:
        raise InputError(f"{place}: {error}") from error


def _frame(folder: Path, header: _Header, line: _Line) -> Frame:
    for field, needed in (
        ("depth", ("camera", "size")),
        ("color", ("size",)),
        ("skeleton", ("skeleton",)),
    ):
        for name in needed:
            if getattr(line, field) and getattr(header, name) is None:
                raise UsageError(f"a frame with {field} needs `{name}` in {HEADER}")
    things = (Entity(o.id, tidy(o.label), o.box, o.score) for o in line.objects or ())
    camera, skeleton, attention = header.camera, header.skeleton, line.attention
    if attention and len(attention) == 3 and skeleton and skeleton.y == "up":
        attention = attention[0], -attention[1], attention[2]
    return Frame(
        time=line.time,
        skeleton=_joints(line, skeleton) if line.skeleton and skeleton else None,
        head=line.head,
        hands=line.hands,
        gaze=line.gaze,
        objects=None if line.objects is None else checked_entities(things),
        size=header.size,
        camera=Pinhole(camera.fx, camera.fy, camera.cx, camera.cy) if camera else None,
        color=partial(_picture, folder / line.color, cv2.IMREAD_COLOR) if line.color else None,
        depth=partial(_depth, folder / line.depth, header.depth_unit) if line.depth else None,
        attention=attention,
    )


def _joints(line: _Line, layout: _Skeleton) -> Floats:
    joints = np.array([joint or (None,) * 3 for joint in line.skeleton or ()], float)
    if len(joints) != (count := ORDERS[layout.order][0]):
        raise UsageError(f"the skeleton has {len(joints)} joints, and {layout.order} has {count}")
    if (abs(joints) > _FURTHEST).any():
        raise UsageError(f"a joint is over {_FURTHEST:g} m away; give the skeleton in metres")
    # Kinect's SDK writes an untracked joint as zeros.
    joints[np.isnan(joints).any(1) | ~joints.any(1)] = np.nan
    return from_order(joints * (1, -1 if layout.y == "up" else 1, 1), layout.order)


def _picture(path: Path, flags: int) -> Array:
    try:
        content = np.fromfile(path, np.uint8)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if not len(content) or (picture := cv2.imdecode(content, flags)) is None:
        raise InputError(f"{path} is not a picture that can be read")
    return picture


def _depth(path: Path, unit: float) -> Floats:
    counts = _picture(path, cv2.IMREAD_UNCHANGED)
    if counts.dtype != np.uint16 or counts.ndim != 2:
        raise InputError(f"{path} is not depth; save it as a 16-bit PNG with one channel")
    return np.where(counts > 0, counts * np.float32(unit), np.float32("nan"))
