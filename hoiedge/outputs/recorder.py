"""Everything that one `hoiedge run` writes."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rich.console import Console

from hoiedge.arrays import Image
from hoiedge.errors import UsageError
from hoiedge.events import COLUMNS, Event, EventTracker
from hoiedge.outputs.paths import STDOUT, check_outputs, check_text_name
from hoiedge.outputs.rows import CsvWriter, JsonLinesWriter
from hoiedge.outputs.summary import Summary
from hoiedge.results import Result
from hoiedge.video.drawing import draw
from hoiedge.video.writer import VideoWriter

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Targets:
    results: Path | None = None
    events: Path | None = None
    video: Path | None = None
    footage: bool = True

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


class Recorder(ExitStack):
    """Leaving it, for whatever reason, leaves every file whole."""

    def __init__(self, targets: Targets, sources: int, threads: int | None = None) -> None:
        super().__init__()
        self._targets = targets
        self._videos = targets.videos(sources)
        self._threads = threads
        self._results = self._events = None
        if path := targets.results:
            self._results = self.enter_context(closing(JsonLinesWriter(path)))
        if path := targets.events:
            writer = (
                CsvWriter(path, COLUMNS) if path.suffix.lower() == ".csv" else JsonLinesWriter(path)
            )
            self._events = self.enter_context(closing(writer))

    @contextmanager
    def source(self, number: int, name: str) -> Iterator[Callable[[Image, Result], None]]:
        """A function that records each frame of one source."""
        summary, video, warned = Summary(name), None, False

        def ended(event: Event) -> None:
            summary.add(event)
            if self._events:
                self._events.write(event.to_dict())

        def record(image: Image, result: Result) -> None:
            nonlocal warned
            if self._results and result.keyframe:
                self._results.write(result.to_dict())
            if result.keyframe:
                summary.note_intents(result)
            events.update(result)
            if video:
                video.write(
                    draw(image if self._targets.footage else np.full_like(image, 32), result),
                    result.time,
                )
            if result.truncated and not warned:
                warned = True
                log.warning(
                    "%s: too many pairs at %.1f s; only the nearest are scored", name, result.time
                )

        with ExitStack() as stack:
            if self._videos:
                video = stack.enter_context(
                    closing(VideoWriter(self._videos[number], self._threads))
                )
            if STDOUT not in (self._targets.results, self._targets.events):
                stack.callback(summary.show, Console())
            events = stack.enter_context(closing(EventTracker(on_end=ended)))
            yield record
