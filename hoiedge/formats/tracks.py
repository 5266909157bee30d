"""The user's own tracks, from our JSON lines or from a table such as MOTChallenge's."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hoiedge.core.boxes import are_fractions, boxes_of
from hoiedge.core.checks import check_added_ids, warn_if_nobody
from hoiedge.core.clocks import ROUNDING
from hoiedge.core.files import read_text
from hoiedge.core.pixels import Frame
from hoiedge.errors import InputError
from hoiedge.formats.interpolation import HOLD, LineTimeline, RowTimeline
from hoiedge.formats.lines import TrackLine, decode_lines, is_json
from hoiedge.formats.names import SourceNames
from hoiedge.formats.track_table import read_track_table
from hoiedge.results import Entity

log = logging.getLogger(__name__)


class RecordedTracks:
    """One source's tracks, in the pixels of its frames. They are checked against its video."""

    def __init__(self, path: Path, timeline: LineTimeline | RowTimeline) -> None:
        self._path, self._timeline = path, timeline
        entities = timeline.entities
        self._boxes = boxes_of(entities)
        given: dict[str, np.typing.ArrayLike] = {
            "box": self._boxes,
            "head": [e.head for e in entities if e.head],
            "hands": [hand for e in entities for hand in e.hands if hand],
            "gaze": [e.gaze.point for e in entities if e.gaze],
        }
        self._in_fractions = {field for field, values in given.items() if are_fractions(values)}
        self._checked_sizes: set[tuple[int, int]] = set()

    def check_use(self, added: bool) -> None:
        """Whether they can be `added` to the detector's tracks, or else replace them."""
        if added:
            check_added_ids(self._timeline.entities)
        else:
            warn_if_nobody(self._path, {entity.label for entity in self._timeline.entities})

    def at(self, frame: Frame) -> tuple[Entity, ...]:
        height, width = frame.image.shape[:2]
        if (width, height) not in self._checked_sizes:
            self._check_size(width, height)
            self._checked_sizes.add((width, height))
        entities = self._timeline.at(frame)
        if self._in_fractions:
            return tuple(self._in_pixels(entity, width, height) for entity in entities)
        return entities

    def _in_pixels(self, entity: Entity, width: int, height: int) -> Entity:
        def scaled(field: str, values: Any) -> Any:
            if values is None or field not in self._in_fractions:
                return values
            return tuple(v * (height if k % 2 else width) for k, v in enumerate(values))

        if gaze := entity.gaze:
            gaze = replace(
                gaze, point=scaled("gaze", gaze.point), origin=scaled("gaze", gaze.origin)
            )
        left, right = (scaled("hands", hand) for hand in entity.hands)
        box, head = scaled("box", entity.box), scaled("head", entity.head)
        return replace(entity, box=box, head=head, gaze=gaze, hands=(left, right))

    def _check_size(self, width: int, height: int) -> None:
        boxes = self._boxes
        outside = (boxes[:, :2] >= (width, height)).any(1) | (boxes[:, 2:] < 0).any(1)
        if 4 * outside.sum() > len(boxes):
            fault = (
                f"{outside.sum()} of the {len(boxes)} boxes in {self._path} lie outside the "
                f"picture of {width}x{height}; were they made at another size?"
            )
            if outside.all():
                raise InputError(fault)
            log.warning("%s", fault)

    def check_end(self, last: Frame) -> None:
        """Raises `InputError` if the video that ended with this frame did not meet the tracks."""
        times, in_frames = self._timeline.times, self._timeline.in_frames
        if not times:
            return
        end = last.index if in_frames else last.time + ROUNDING
        start_at, stop_at, end_at = (
            f"frame {time + 1}" if in_frames else f"{round(time, 1):g} s"
            for time in (times[0], times[-1], end)
        )
        fault = f"{self._path} runs from {start_at} to {stop_at}, and the video ends at {end_at}"
        if times[0] > end or times[-1] < -HOLD:
            raise InputError(fault)
        if times[-1] > 1.1 * end + HOLD:
            if not in_frames and (unit := _other_unit(times, last)):
                raise InputError(f"{fault}; its times seem to be {unit}, and must be seconds")
            log.warning("%s", fault)


def _other_unit(times: Sequence[float], last: Frame) -> str | None:
    """In which times that go on past the video's last frame would fit it."""
    step = np.diff(times).min(initial=np.inf)
    if step >= 1 and last.index / 2 < times[-1] <= last.index + 1:
        return "frame numbers"
    return "milliseconds" if step >= 4 and times[-1] > 100 * last.time else None


def read_tracks(path: Path, source: str) -> RecordedTracks:
    return TracksFile(path).split([(source, source)])[0]


class TracksFile:
    """Read once, however many sources take their tracks from it."""

    def __init__(self, path: Path) -> None:
        text = read_text(path)
        if not text.strip():
            raise InputError(f"{path} is empty")
        self._path = path
        self._is_table = not is_json(path, text)
        timelines = read_track_table(path, text) if self._is_table else _read_lines(path, text)
        self._tracks = {name: RecordedTracks(path, own) for name, own in timelines.items()}

    def split(self, sources: Sequence[tuple[str, str]]) -> list[RecordedTracks]:
        """The tracks of each source, given as its location and the name that results call it."""
        locations = {location for location, _ in sources}
        unnamed = list(self._tracks) == [None]
        if unnamed and self._is_table and len(locations) > 1:
            raise InputError(
                f"{self._path} does not say which of the {len(locations)} sources its rows are "
                "for; run each with its own tracks, or add a header and a column `source`"
            )
        if unnamed or len(self._tracks) == len(locations) == 1:
            return [*self._tracks.values()] * len(sources)
        names = SourceNames(filter(None, self._tracks), locations)
        found = []
        for location, alias in sources:
            if (name := alias if alias in self._tracks else names.find(location)) is None:
                raise InputError(
                    f"with several sources, tracks go by `source`, and in {self._path} none is "
                    f"plainly {location}"
                )
            found.append(self._tracks[name])
        return found


def _read_lines(path: Path, text: str) -> dict[str | None, LineTimeline]:
    sources: defaultdict[str | None, dict[float, TrackLine]] = defaultdict(dict)
    for place, line in decode_lines(TrackLine, path, text):
        if sources[line.source].setdefault(line.time, line) != line:
            raise InputError(f"{place}: an earlier line also has the time {line.time}")
    every = (line for lines in sources.values() for line in lines.values())
    if any(line.has_model_gaze(entity) for line in every for entity in line.entities):
        log.info("a model's gaze in %s is worked out again; give your own as [x, y]", path)
    return {name: LineTimeline(path, lines.values()) for name, lines in sources.items()}
