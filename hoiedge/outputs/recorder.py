"""Everything that one `hoiedge run` writes."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from rich.console import Console
from rich.text import Text

from hoiedge.core.pixels import Pixels, as_image
from hoiedge.errors import UsageError
from hoiedge.events import COLUMNS, Event
from hoiedge.outputs import kinds
from hoiedge.outputs.drawing import draw
from hoiedge.outputs.paths import STDOUT, check_outputs, has_content
from hoiedge.outputs.rows import CsvWriter, JsonLinesWriter, new_run
from hoiedge.outputs.summary import Summary
from hoiedge.outputs.video import VideoWriter
from hoiedge.results import SPATIAL_PREDICATES, Result
from hoiedge.sources.source import Source

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Targets:
    results: Path | None = None
    events: Path | None = None
    video: Path | None = None
    footage: bool = True
    preview: str | None = None
    """Where to serve the page: PORT or HOST:PORT."""
    overwrite: bool = False
    """Whether to replace the files, whatever they hold."""

    @property
    def events_as_table(self) -> bool:
        return _suffix(self.events) == ".csv"

    def videos(self, sources: int) -> list[Path]:
        """With several sources, `out.mp4` becomes `out-1.mp4`, `out-2.mp4`, ..."""
        if self.video is None:
            return []
        numbered = [self.video.with_stem(f"{self.video.stem}-{k + 1}") for k in range(sources)]
        return numbered if sources > 1 else [self.video]

    def check(self, sources: int, inputs: Sequence[Path], live: bool) -> None:
        if self.video and _suffix(self.video) != ".mp4":
            raise UsageError(
                f"--video writes MP4, so its name must end in .mp4, unlike {self.video}"
            )
        if _suffix(self.results) == ".csv":
            raise UsageError("--output writes JSON lines; for a CSV file use --events")
        outputs = [
            (self.results, kinds.RESULTS),
            (self.events, kinds.EVENT_TABLE if self.events_as_table else kinds.EVENT_LINES),
            *((path, kinds.VIDEO) for path in self.videos(sources)),
        ]
        check_outputs(
            [(path, kind) for path, kind in outputs if path], inputs, self.overwrite, live
        )
        for path in (self.results, self.events):
            if _suffix(path) == ".mp4" and not self.overwrite:
                raise UsageError(f"{path} is named like a video, but would get text; use --video")


def _suffix(path: Path | None) -> str:
    return path.suffix.lower() if path else ""


class _Part(ExitStack):
    """What is written for one source alone."""

    def __init__(self, source: Source, video: VideoWriter | None, console: Console) -> None:
        super().__init__()
        self.source = source
        self.summary = Summary(source.name)
        self.video = video and self.enter_context(closing(video))
        self.warned = False
        self.callback(self.summary.show, console)


class Recorder(ExitStack):
    """Leaving it, for whatever reason, leaves every file whole.

    No file is touched before the first result. A run with a camera adds to the files that are
    there, and each of its rows names the run, since track IDs and times start over.
    """

    def __init__(
        self, targets: Targets, sources: Sequence[Source], threads: int | None = None
    ) -> None:
        super().__init__()
        self._targets = targets
        self._sources = {source.name: source for source in sources}
        self._videos = dict(zip(self._sources, targets.videos(len(sources)), strict=False))
        self._threads = threads
        self._console = Console(quiet=STDOUT in (targets.results, targets.events))
        self._parts: dict[str, _Part] = {}
        self._results: JsonLinesWriter | None = None
        self._events: JsonLinesWriter | None = None
        self._opened = False
        self._run: str | None = None

    def record(self, pixels: Pixels, result: Result) -> None:
        if not self._opened:
            self._choose_run(result)
        part = self._parts.get(result.source) or self._begin(result.source)
        if result.keyframe:
            part.summary.note(result)
        if part.video:  # first, since an encoder that refuses the picture has touched no file
            drawn = draw(as_image(pixels), result, part.source.zones, self._targets.footage)
            part.video.write(drawn, result.time)
        if not self._opened:
            self._open_rows()
        if result.keyframe:
            self._write(self._results, result)
        if result.truncated and not part.warned:
            part.warned = True
            log.warning(
                "%s: too many pairs at %.1f s; only the nearest are scored",
                *(result.source, result.time),
            )

    def started(self, event: Event) -> None:
        """A camera's table would come only when it is stopped, so its verbs are told at once."""
        if event.captured and not event.horizon and event.predicate not in SPATIAL_PREDICATES:
            when = datetime.fromtimestamp(event.captured)
            line = f"{when:%Y-%m-%d %H:%M:%S} {event.source}: {event.text}"
            self._console.print(Text(line), soft_wrap=True)

    def ended(self, event: Event) -> None:
        if part := self._parts.get(event.source):
            part.summary.add(event)
        self._write(self._events, event)

    def finish(self, name: str) -> None:
        if part := self._parts.pop(name, None):
            part.close()

    def _write(self, writer: JsonLinesWriter | None, row: Result | Event) -> None:
        if writer:
            writer.write(row.to_dict() | ({"run": self._run} if self._run else {}))

    def _choose_run(self, first: Result) -> None:
        """An address may turn out to be a recording, but one that has yet to answer may be live."""
        others = (source for name, source in self._sources.items() if name != first.source)
        if first.captured is not None or any(source.address for source in others):
            self._run = new_run()
        else:
            self._targets.check(len(self._sources), [], live=False)

    def _begin(self, name: str) -> _Part:
        path = self._videos.get(name)
        if path and self._appends and has_content(path):
            kept, path = path, path.with_stem(f"{path.stem}-{self._run}")
            log.info("%s is kept; this run's video is %s", kept, path)
        video = VideoWriter(path, self._threads, self._run) if path else None
        self._parts[name] = _Part(self._sources[name], video, self._console)
        self.callback(self.finish, name)
        return self._parts[name]

    @property
    def _appends(self) -> bool:
        return bool(self._run) and not self._targets.overwrite

    def _open_rows(self) -> None:
        self._opened = True
        if path := self._targets.results:
            self._results = self.enter_context(closing(JsonLinesWriter(path, self._appends)))
        if path := self._targets.events:
            columns = (*COLUMNS, "run") if self._run else COLUMNS
            writer = (
                CsvWriter(path, columns, self._appends)
                if self._targets.events_as_table
                else JsonLinesWriter(path, self._appends)
            )
            self._events = self.enter_context(closing(writer))
