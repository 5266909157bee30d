"""A picture and a short video of each event, named by its ID and never by a user's text."""

import io
import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import av

from hoiedge.core.arrays import Image
from hoiedge.core.clocks import Cadence
from hoiedge.core.files import as_text, atomic
from hoiedge.core.pixels import Pixels
from hoiedge.errors import OutputError
from hoiedge.events import Event, Key, scores
from hoiedge.outputs import kinds
from hoiedge.outputs.drawing import draw
from hoiedge.outputs.paths import check_outputs
from hoiedge.outputs.pictures import focused, jpeg, shrunk
from hoiedge.outputs.receiver import Receiver, Row
from hoiedge.outputs.retention import Family
from hoiedge.outputs.run import Run
from hoiedge.outputs.video import Encoder, remux
from hoiedge.results import PERSON, Result, Status
from hoiedge.sources.decoder import Packet

_SNAPSHOT_SIDE, _CLIP_SIDE = 960, 640
_CLIP_RATE = 8
_BEFORE, _AFTER = 3.0, 10.0
"""Seconds of a clip before its event's start, and at most after it."""
_MEMORY = 30.0
"""Seconds of encoded video kept, since a slow camera's event is known long after its start."""
_X264 = {"preset": "ultrafast", "tune": "zerolatency", "crf": "28", "forced-idr": "1"}


class _Evidence(Receiver):
    def __init__(self, run: Run, folder: Path, suffix: str, kind: kinds.Kind) -> None:
        self._run, self._folder, self._suffix, self._kind = run, folder, suffix, kind
        run.retention.families.append(
            Family(folder, rf"{kinds.EVENT_ID}\{suffix}", kind.is_ours, by_day=True)
        )

    def _path(self, row: Row) -> Path:
        folder = self._folder / str(self._run.day) if self._run.name else self._folder
        return folder / f"{row['id']}{self._suffix}"

    def _save(self, path: Path, write: Callable[[Path], object]) -> str:
        """Returns its name as the events file has it."""
        targets, retention = self._run.targets, self._run.retention
        if not self._run.name and path.exists():  # a recording's IDs repeat from run to run
            check_outputs([(path, self._kind)], [], targets.overwrite)
        with atomic(path) as draft:
            write(draft)
            size = draft.stat().st_size
        retention.grew(path, size)
        retention.release(path)
        origin = targets.events.parent.resolve() if targets.events else Path.cwd()
        return as_text(os.path.relpath(path.resolve(), origin))


class _Keyframe:
    def __init__(self, pixels: Pixels, result: Result) -> None:
        self.result, self.scores = result, scores(result)
        self._pixels = pixels

    def image(self) -> Image:
        """From then on it keeps only the small picture, which its events share."""
        image = self._pixels = shrunk(self._pixels, _SNAPSHOT_SIDE)
        return image


@dataclass
class _Snapshot:
    path: Path
    key: Key
    score: float
    unsaved: _Keyframe | None
    name: str | None = None


class Snapshots(_Evidence):
    """Saved as the event starts, and again as it ends if a later keyframe scored higher."""

    def __init__(self, run: Run, folder: Path) -> None:
        super().__init__(run, folder, ".jpg", kinds.SNAPSHOT)
        self._latest: defaultdict[str, deque[_Keyframe]] = defaultdict(lambda: deque(maxlen=2))
        self._open: defaultdict[str, dict[str, _Snapshot]] = defaultdict(dict)

    def frame(self, pixels: Pixels, result: Result) -> None:
        if not result.keyframe:
            return
        self._latest[result.source].appendleft(keyframe := _Keyframe(pixels, result))
        for best in () if result.restarted else self._open[result.source].values():
            if (score := keyframe.scores.get(best.key, 0)) > best.score:
                best.score, best.unsaved = score, keyframe
                keyframe.image()

    def started(self, event: Event, row: Row) -> None:
        if not (latest := self._latest[event.source]):  # an earlier receiver refused the frame
            return
        during = [one for one in latest if event.start <= one.result.time <= event.end]
        keyframe = max(during or latest, key=lambda one: one.scores.get(event.key, 0))
        best = _Snapshot(self._path(row), event.key, keyframe.scores.get(event.key, 0), keyframe)
        self._open[event.source][row["id"]] = best
        self._update(best, event, row)

    def ended(self, event: Event, row: Row) -> None:
        if best := self._open[event.source].pop(row["id"], None):
            self._update(best, event, row)

    def changed(self, name: str, status: Status) -> None:
        if status.state != "running":
            self._latest.pop(name, None)

    def _update(self, best: _Snapshot, event: Event, row: Row) -> None:
        row["snapshot"] = best.name
        if keyframe := best.unsaved:
            zones, footage = self._run.sources[event.source].zones, self._run.targets.footage
            content = jpeg(draw(keyframe.image(), focused(keyframe.result, event), zones, footage))
            row["snapshot"] = best.name = self._save(best.path, lambda p: p.write_bytes(content))
            best.unsaved = None


class _Encoded(NamedTuple):
    time: float
    content: bytes
    ticks: int
    duration: int
    is_keyframe: bool


class _Past:
    """One source's last seconds. They are encoded once, however many events they are part of."""

    def __init__(self) -> None:
        self.frames: deque[_Encoded] = deque()
        self.every_second, self.every_frame = Cadence(1), Cadence(_CLIP_RATE)
        self._container = av.open(io.BytesIO(), "w", "mp4")
        self._encoder = Encoder(self._container, _X264, threads=1)

    def add(self, image: Image, time: float, keyframe: bool) -> None:
        for p in self._encoder.encode(image, time, keyframe):
            self.frames.append(_Encoded(time, bytes(p), p.pts or 0, p.duration or 0, p.is_keyframe))
        while self.frames[0].time < time - _MEMORY:
            self.frames.popleft()

    def write(self, path: Path, start: float) -> None:
        remux(path, self._encoder.stream, self._packets(start))

    def close(self) -> None:
        self._container.close()

    def _packets(self, start: float) -> Iterator[Packet]:
        entries = [frame for frame in self.frames if frame.is_keyframe]
        first = max((f for f in entries if f.time <= start), default=entries[0])
        for frame in (frame for frame in self.frames if frame.ticks >= first.ticks):
            packet = av.Packet(frame.content)
            packet.pts = packet.dts = frame.ticks - first.ticks
            packet.duration, packet.is_keyframe = frame.duration, frame.is_keyframe
            assert self._encoder.stream.time_base
            packet.time_base = self._encoder.stream.time_base
            yield packet


@dataclass
class _Clip:
    path: Path
    start: float
    tried: bool = False
    name: str | None = None


class Clips(_Evidence):
    def __init__(self, run: Run, folder: Path) -> None:
        super().__init__(run, folder, ".mp4", kinds.VIDEO)
        self._pasts: defaultdict[str, _Past] = defaultdict(_Past)
        self._open: defaultdict[str, dict[str, _Clip]] = defaultdict(dict)

    def frame(self, pixels: Pixels, result: Result) -> None:
        past, time = self._pasts[result.source], result.time
        try:
            for clip in self._open[result.source].values():
                if time > clip.start + _AFTER:
                    self._cut(clip, past)
        finally:
            keyframe = past.every_second.due(time)
            # An empty scene gets a picture a second, and so costs next to nothing.
            somebody = any(entity.label == PERSON for entity in result.entities)
            if (past.every_frame.due(time) and somebody) or keyframe:
                zones, footage = self._run.sources[result.source].zones, self._run.targets.footage
                past.add(draw(shrunk(pixels, _CLIP_SIDE), result, zones, footage), time, keyframe)

    def started(self, event: Event, row: Row) -> None:
        self._open[event.source][row["id"]] = _Clip(self._path(row), event.start)

    def ended(self, event: Event, row: Row) -> None:
        clip = self._open[event.source].pop(row["id"])
        self._cut(clip, self._pasts[event.source])
        row["clip"] = clip.name

    def changed(self, name: str, status: Status) -> None:
        if status.state != "running" and (past := self._pasts.pop(name, None)):
            past.close()

    def close(self) -> None:
        with ExitStack() as stack:
            for past in self._pasts.values():
                stack.callback(past.close)

    def _cut(self, clip: _Clip, past: _Past) -> None:
        if not clip.tried and past.frames:
            clip.tried = True
            try:
                clip.name = self._save(clip.path, lambda p: past.write(p, clip.start - _BEFORE))
            except av.FFmpegError as error:
                raise OutputError(f"cannot write {clip.path}: {error.strerror}") from error
