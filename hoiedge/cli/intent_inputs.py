"""From what the user names, a recording's folder or an ordinary video, to labelled frames."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from hoiedge.core.arrays import Array, Image
from hoiedge.core.boxes import areas
from hoiedge.errors import InputError
from hoiedge.intent.fitting.spans import Span, labelled, read_spans
from hoiedge.intent.frames import Frame, Recording
from hoiedge.intent.recording import HEADER, read_recording
from hoiedge.intent.stage import frame_of
from hoiedge.results import PERSON

if TYPE_CHECKING:
    from hoiedge.pipeline import Pipeline

log = logging.getLogger(__name__)

_KEPT_SIDE = 768
"""Pixels. Keyframes wait in memory as JPEGs no larger than their patches need."""


def find_sources(paths: Sequence[Path]) -> list[Path]:
    """A folder that is no recording itself stands for the recordings within it."""
    found = []
    for path in paths:
        if not path.exists():
            raise InputError(f"there is no file or folder {path}")
        if path.name == HEADER:
            found.append(path.parent)
        elif not path.is_dir() or (path / HEADER).exists():
            found.append(path)
        elif inside := sorted(header.parent for header in path.glob(f"*/{HEADER}")):
            found += inside
        else:
            raise InputError(
                f"{path} holds no {HEADER}, nor do its folders; name recordings or video files"
            )
    return found


def labels_path(source: Path) -> Path:
    return source / "labels.csv" if source.is_dir() else source.with_suffix(".csv")


def load(source: Path, pipeline: Callable[[], "Pipeline"]) -> tuple[Recording, str | None]:
    """A source's frames without its table's labels, and the task that it names itself."""
    if source.is_dir():
        return read_recording(source)
    return Recording(str(source), tuple(_video_frames(source, pipeline()))), None


def load_labelled(sources: Sequence[Path], pipeline: Callable[[], "Pipeline"]) -> list[Recording]:
    """Every table is read before any video, which takes far longer. A video must have one."""
    tables = [_table(source) for source in sources]
    recordings = []
    for source, spans in zip(sources, tables, strict=True):
        recording, task = load(source, pipeline)
        _check_times(recording, spans, labels_path(source))
        subject = recording.subject or next((span.subject for span in spans if span.subject), None)
        frames = labelled(recording.frames, spans, task)
        recordings.append(Recording(recording.name, frames, subject))
    return recordings


def _table(source: Path) -> list[Span]:
    path = labels_path(source)
    if source.is_file() and not path.exists():
        raise InputError(f"{source} has no labels; put start, end, intention and task in {path}")
    return read_spans(path) if path.exists() else []


def _check_times(recording: Recording, spans: Sequence[Span], path: Path) -> None:
    first, last = recording.frames[0].time, recording.frames[-1].time
    outside = [span for span in spans if span.start > last + 1 or span.end < first - 1]
    if outside:
        raise InputError(
            f"{path} has a span from {outside[0].start:g} s to {outside[0].end:g} s, but the "
            f"frames run from {first:g} s to {last:g} s; give the times in seconds"
        )


def _video_frames(video: Path, pipeline: "Pipeline") -> Iterator[Frame]:
    """A frame per keyframe, of the person in it whose boxes cover most of the whole video."""
    log.info("reading %s", video)
    keyframes = []
    presence: Counter[int] = Counter()
    with closing(pipeline.frames(video)) as frames:
        for image, result in frames:
            if result.keyframe:
                people = [entity for entity in result.entities if entity.label == PERSON]
                presence.update({p.id: int(areas(np.array(p.box))) for p in people})
                color = partial(_unpack, _pack(image))
                own = {p.id: replace(frame_of(p, result, None), color=color) for p in people}
                keyframes.append((result.time, own))
    for time, own in keyframes:
        yield own[max(own, key=presence.__getitem__)] if own else Frame(time)


def _pack(image: Image) -> Array:
    scale = min(_KEPT_SIDE / max(image.shape), 1)
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", small)[1]


def _unpack(packed: Array) -> Image:
    return np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR), np.uint8)
