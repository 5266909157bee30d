"""The files that grow during a run: result lines, events and videos.

No file is touched before the first result. A live run adds to what is there, and rotates.
"""

import itertools
import logging
import math
import re
from contextlib import ExitStack, suppress
from datetime import date
from pathlib import Path

from hoiedge.core.pixels import Pixels, as_image
from hoiedge.errors import OutputError
from hoiedge.events import COLUMNS, Event
from hoiedge.outputs import kinds
from hoiedge.outputs.drawing import draw
from hoiedge.outputs.paths import has_content, writing
from hoiedge.outputs.receiver import Receiver, Row
from hoiedge.outputs.retention import Family
from hoiedge.outputs.rows import RUN_NAME, CsvWriter, JsonLinesWriter, new_run
from hoiedge.outputs.run import Run
from hoiedge.outputs.video import VideoWriter
from hoiedge.results import Result, Status

log = logging.getLogger(__name__)

_VIDEO_RETRY = 30.0
"""Seconds after a failed write at which a new video is begun."""


def _is_due(run: Run, path: Path, day: date, size: int) -> bool:
    """Whether to rotate. Open files cannot be deleted, so they get a tenth of the size limit."""
    full = size > run.retention.limit / 10 / (2 + len(run.sources))
    # A link may be /dev/stdout.
    due = bool(run.name) and (day != run.day or full)
    return due and has_content(path) and not path.is_symlink()


def _family(path: Path, ending: str, kind: kinds.Kind) -> Family:
    name = re.escape(path.stem) + ending + re.escape(path.suffix)
    return Family(path.parent, name, lambda file: kind.is_ours(file) and kind.from_camera(file))


class _RowFile(Receiver):
    """`events.csv` is the newest. When its day is over, it becomes `events-2027-01-04.csv`."""

    def __init__(self, run: Run, path: Path, kind: kinds.Kind) -> None:
        self._run, self._path, self._kind = run, path, kind
        self._writer: JsonLinesWriter | None = None
        self._day: date | None = None
        self._rotates = True
        run.retention.families.append(_family(path, r"-\d{4}-\d\d-\d\d(\.\d+)?", kind))

    def close(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            writer.close()

    def _open(self) -> JsonLinesWriter:
        """Also rotates, if that is due."""
        run, path = self._run, self._path
        if not self._writer:
            append = bool(run.name) and (self._day is not None or not run.targets.overwrite)
            kept = append and has_content(path)
            self._day = date.fromtimestamp(path.stat().st_mtime) if kept else run.day
            self._writer = self._new_writer(append)
        assert self._day
        if self._rotates and _is_due(run, path, self._day, self._writer.size):
            self._rotate(self._day)
            self.close()
            self._day, self._writer = run.day, self._new_writer(append=True)
        run.retention.grew(path, self._writer.size)
        return self._writer

    def _rotate(self, day: date) -> None:
        endings = (f".{k}" if k > 1 else "" for k in itertools.count(1))
        names = (self._path.with_stem(f"{self._path.stem}-{day}{ending}") for ending in endings)
        try:
            self._path.rename(next(name for name in names if not name.exists()))
        except OSError as error:  # such as a file that is mounted into a container
            self._rotates = False
            log.warning("cannot rotate %s: %s", self._path, error.strerror)

    def _new_writer(self, append: bool) -> JsonLinesWriter:
        if self._kind is not kinds.EVENT_TABLE:
            return JsonLinesWriter(self._path, append)
        live = kinds.LIVE_COLUMNS if self._run.name else ()
        return CsvWriter(self._path, (*COLUMNS, *kinds.ROW_COLUMNS, *live), append)


class ResultLines(_RowFile):
    def frame(self, pixels: Pixels, result: Result) -> None:
        if result.keyframe:
            run = self._run.name
            self._open().write(result.to_dict() | ({"run": run} if run else {}))


class EventRows(_RowFile):
    """Rows that cannot be written wait, for room on the disk or for the next run."""

    def __init__(self, run: Run, path: Path, kind: kinds.Kind) -> None:
        super().__init__(run, path, kind)
        self._backlog = run.backlog("events")
        self._resumed = False

    def frame(self, pixels: Pixels, result: Result) -> None:
        if result.keyframe:
            with self._run.journal.transaction():
                if not self._resumed:
                    self._resume()
                self._open()
                self._flush()

    def ended(self, event: Event, row: Row) -> None:
        self._backlog.add(row["id"], row)
        self._flush()

    def cut_off(self, row: Row) -> None:
        self._backlog.add(row["id"], row)

    def _resume(self) -> None:
        """A kill may have come after a row was written, and before the journal said so."""
        self._resumed = True
        if self._backlog.rows and has_content(self._path):
            with writing(self._path):
                self._new_writer(append=True).close()  # which drops a torn row
                with self._path.open(encoding="utf-8", errors="replace") as lines:
                    for line in lines:
                        for key in self._backlog.rows.keys() & re.findall(kinds.EVENT_ID, line):
                            self._backlog.done(key)

    def _flush(self) -> None:
        while self._writer and self._backlog.rows:
            key, row = next(iter(self._backlog.rows.items()))
            self._writer.write(row)
            self._backlog.done(key)


class _Video:
    """One file of one source's video."""

    def __init__(self, run: Run, path: Path, threads: int | None, origin: float) -> None:
        self.path, self.origin, self.day = path, origin, run.day
        run.retention.grew(path, 0)
        self.writer = VideoWriter(path, threads, run.name)


class Videos(Receiver):
    """A live run never adds to a video: where `out.mp4` exists, it writes `out-RUN.mp4`."""

    def __init__(self, run: Run, threads: int | None) -> None:
        self._run, self._threads = run, threads
        self._paths = run.targets.videos(list(run.sources.values()))
        self._open: dict[str, _Video] = {}
        self._retry_at: dict[str, float] = {}
        """Has each source that has had a video in this run."""
        for path in self._paths.values():
            run.retention.families.append(_family(path, f"(-{RUN_NAME})?", kinds.VIDEO))

    def frame(self, pixels: Pixels, result: Result) -> None:
        run, name = self._run, result.source
        video = self._open.get(name)
        if video and _is_due(run, video.path, video.day, video.writer.size):
            self._finish(name)
        if result.time < self._retry_at.get(name, -math.inf):
            return
        video = self._open.get(name) or self._begin(name, result.time)
        drawn = draw(as_image(pixels), result, run.sources[name].zones, run.targets.footage)
        try:
            video.writer.write(drawn, result.time - video.origin)
        except OutputError:
            self._retry_at[name] = result.time + _VIDEO_RETRY
            self._finish(name)
            with suppress(OSError):  # or else each try would leave an empty file
                if video.path != self._paths[name] and not video.writer.size:
                    video.path.unlink()
            raise
        run.retention.grew(video.path, video.writer.size)

    def changed(self, name: str, status: Status) -> None:
        if status.state in ("ended", "failed"):
            self._finish(name)

    def close(self) -> None:
        with ExitStack() as stack:
            for name in self._open:
                stack.callback(self._finish, name)

    def _begin(self, name: str, time: float) -> _Video:
        run, path, first = self._run, self._paths[name], name not in self._retry_at
        self._retry_at[name] = -math.inf
        if not first:
            path = path.with_stem(f"{path.stem}-{new_run()}")
        elif run.name and not run.targets.overwrite and has_content(path):
            kept, path = path, path.with_stem(f"{path.stem}-{run.name}")
            log.info("%s is kept; this run's video is %s", kept, path)
        self._open[name] = _Video(run, path, self._threads, 0 if first else time)
        return self._open[name]

    def _finish(self, name: str) -> None:
        if video := self._open.pop(name, None):
            try:
                video.writer.close()
            finally:
                self._run.retention.release(video.path)
