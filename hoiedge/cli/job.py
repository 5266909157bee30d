"""The work behind `hoiedge run`: sources through a pipeline into the outputs."""

import logging
import signal
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from time import perf_counter

from rich.console import Console
from rich.text import Text

from hoiedge.errors import InputError
from hoiedge.outputs.recorder import Recorder, Targets
from hoiedge.pipeline import Pipeline
from hoiedge.settings import rate
from hoiedge.tracking.given import read_tracks
from hoiedge.video.sources import FOLDER_RATE, first_frame

log = logging.getLogger(__name__)


class Job:
    """Making one checks the inputs and outputs, before any model is loaded or any file touched."""

    def __init__(
        self,
        sources: Sequence[str],
        targets: Targets,
        tracks: Path | None,
        folder_rate: float | None,
        threads: int | None,
        also_read: Sequence[Path] = (),
    ) -> None:
        self._sources = sources
        self._targets = targets
        self._folder_rate = rate("folder", folder_rate, FOLDER_RATE)
        self._threads = threads
        self._signal = 0
        targets.check(len(sources), [*map(Path, sources), *filter(None, [tracks]), *also_read])
        for source in sources:
            first_frame(source)
        self._tracks = [read_tracks(tracks, source) if tracks else None for source in sources]

    def run(self, pipeline: Pipeline) -> int:
        """Returns the exit status. A source that breaks does not stop the others."""
        log.info("running %s on %s", pipeline.bundle.manifest.name, pipeline.device)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._stop_after_this_frame)
        status = 0
        with Recorder(self._targets, len(self._sources), self._threads) as recorder:
            for index in range(len(self._sources)):
                try:
                    self._run_source(pipeline, recorder, index)
                except InputError as error:
                    log.error("error: %s; the results up to there are kept", error)
                    status = 1
                if self._signal:
                    log.error("interrupted; the results so far are kept")
                    return 1
        return status

    def _stop_after_this_frame(self, number: int, _: object) -> None:
        self._signal = number
        signal.signal(number, signal.SIG_DFL)  # a second one stops at once

    def _run_source(self, pipeline: Pipeline, recorder: Recorder, index: int) -> None:
        source, start, count, seconds = self._sources[index], perf_counter(), 0, 0.0
        with (
            recorder.source(index, source) as record,
            closing(pipeline.frames(source, self._tracks[index], self._folder_rate)) as frames,
            Console(stderr=True).status(Text(source), refresh_per_second=4) as status,
        ):
            for image, result in frames:
                record(image, result)
                count, seconds = result.frame + 1, result.time
                if result.keyframe:
                    status.update(Text(f"{source}: {seconds:.0f} s"))
                if self._signal:
                    break
        if count > 1:
            elapsed = perf_counter() - start
            log.info("%d frames in %.1f s: %.1fx real time", count, elapsed, seconds / elapsed)
