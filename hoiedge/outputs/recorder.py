"""Everything that one `hoiedge run` writes."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from rich.console import Console
from rich.text import Text

from hoiedge.core.arrays import Image
from hoiedge.errors import UsageError
from hoiedge.events import COLUMNS, Event
from hoiedge.outputs.drawing import draw
from hoiedge.outputs.paths import STDOUT, check_outputs, check_text_name
from hoiedge.outputs.rows import CsvWriter, JsonLinesWriter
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

    def videos(self, sources: int) -> list[Path]:
        """With several sources, `out.mp4` becomes `out-1.mp4`, `out-2.mp4`, ..."""
        if self.video is None:
            return []
        numbered = [self.video.with_stem(f"{self.video.stem}-{k + 1}") for k in range(sources)]
        return numbered if sources > 1 else [self.video]

    def check(self, sources: int, inputs: Sequence[Path]) -> None:
        texts = [path for path in (self.results, self.events) if path]
        if self.video and self.video.suffix.lower() != ".mp4":
            raise UsageError(
                f"--video writes MP4, so its name must end in .mp4, unlike {self.video}"
            )
        check_outputs([*texts, *self.videos(sources)], inputs)
        for path in texts:
            check_text_name(path)
        if self.results and self.results.suffix.lower() == ".csv":
            raise UsageError("--output writes JSON lines; for a CSV file use --events")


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

    No file is touched before the first frame, so a camera that never answers overwrites nothing.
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

    def record(self, image: Image, result: Result) -> None:
        part = self._parts.get(result.source) or self._begin(result)
        if result.keyframe:
            part.summary.note(result)
            if self._results:
                self._results.write(result.to_dict())
        if part.video:
            drawn = draw(image, result, part.source.zones, self._targets.footage)
            part.video.write(drawn, result.time)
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
            what = f"{event.subject} {event.predicate} {event.object} {event.score:.2f}"
            line = f"{when:%Y-%m-%d %H:%M:%S} {event.source}: {what}"
            self._console.print(Text(line), soft_wrap=True)

    def ended(self, event: Event) -> None:
        if part := self._parts.get(event.source):
            part.summary.add(event)
        if self._events:
            self._events.write(event.to_dict())

    def finish(self, name: str) -> None:
        if part := self._parts.pop(name, None):
            part.close()

    def _begin(self, result: Result) -> _Part:
        if not self._opened:
            self._opened = True
            self._open_rows()
        name = result.source
        path = self._videos.get(name)
        video = VideoWriter(path, self._threads, live=bool(result.load)) if path else None
        self._parts[name] = _Part(self._sources[name], video, self._console)
        self.callback(self.finish, name)
        return self._parts[name]

    def _open_rows(self) -> None:
        if path := self._targets.results:
            self._results = self.enter_context(closing(JsonLinesWriter(path)))
        if path := self._targets.events:
            writer = (
                CsvWriter(path, COLUMNS) if path.suffix.lower() == ".csv" else JsonLinesWriter(path)
            )
            self._events = self.enter_context(closing(writer))
