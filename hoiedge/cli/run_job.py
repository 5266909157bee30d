"""The work behind `hoiedge run`: sources through a pipeline into the outputs."""

import logging
import math
import signal
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from time import monotonic, perf_counter
from typing import TypeVar

from rich.console import Console
from rich.text import Text

from hoiedge.errors import HoiEdgeError, InputError, UsageError
from hoiedge.events import Event
from hoiedge.outputs.preview.board import Tile
from hoiedge.outputs.preview.server import PreviewServer
from hoiedge.outputs.recorder import Recorder, Targets
from hoiedge.pipeline import Pipeline
from hoiedge.results import Result, Status
from hoiedge.settings import rate
from hoiedge.sources.recorded import FOLDER_RATE
from hoiedge.sources.runner import Runner, log_status
from hoiedge.sources.source import Source, as_sources
from hoiedge.zones import read_zones

log = logging.getLogger(__name__)

Value = TypeVar("Value")

_GRACE = 5.0
"""Seconds after a signal in which another one changes nothing."""


def gather(
    locations: Sequence[str],
    names: Sequence[str],
    zones: Sequence[Path],
    certificates: Sequence[str],
    tracks: Path | None,
) -> list[Source]:
    count = len(locations)
    if len(names) not in (0, count):
        raise UsageError(f"give --name once for each source: {count}, not {len(names)}")
    sources = map(
        Source,
        locations,
        names or [""] * count,
        _for_each("--zones", [read_zones(path) for path in zones] or [()], count),
        [None] * count,
        _for_each("--certificate", certificates or [""], count),
    )
    return as_sources(sources, tracks)


def _for_each(option: str, values: Sequence[Value], count: int) -> list[Value]:
    """One value serves every source; several are taken in the sources' order."""
    if len(values) not in (1, count):
        raise UsageError(f"give {option} once, or once for each of the {count} sources")
    return list(values) * (count // len(values))


class RunJob(ExitStack):
    """Making one checks the inputs and outputs, before any model is loaded or any file touched."""

    def __init__(
        self,
        sources: Sequence[Source],
        targets: Targets,
        folder_rate: float | None,
        threads: int | None,
    ) -> None:
        super().__init__()
        self._sources = sources
        self._folder_rate = rate("folder", folder_rate, FOLDER_RATE)
        self._recorder = Recorder(targets, sources, threads)
        self._tiles = {source.name: Tile(source, targets.footage) for source in sources}
        self._latest: dict[str, tuple[int, float]] = {}
        self._live: set[str] = set()
        self._unfinished = {source.name for source in sources}
        self._signal = 0
        for source in sources:
            # Not opened here, since a pipe can be read only once.
            if source.address is None and not Path(source.location).exists():
                raise InputError(f"{source.public_location} does not exist")
        self._preview = None
        if targets.preview:
            server = PreviewServer(targets.preview, list(self._tiles.values()))
            self._preview = self.enter_context(closing(server))

    def run(self, pipeline: Pipeline, wait: float) -> int:
        """Returns the exit status. A source that breaks does not stop the others."""
        runner = pipeline.turns(
            self._sources,
            folder_rate=self._folder_rate,
            on_start=self._started,
            on_end=self._ended,
            on_status=self._changed,
            wait=wait,
        )
        self._stop_on_signals(runner)
        log.info("running %s on %s", pipeline.bundle.manifest.name, pipeline.device)
        if self._preview:
            self._preview.start()
            log.info("preview at %s", self._preview.url)
        start = perf_counter()
        # Lines that are printed for a camera would tear a spinner.
        silent = any(source.address for source in self._sources)
        with (
            self._recorder,
            closing(runner.lazily()) as frames,
            Console(stderr=True, quiet=silent).status("", refresh_per_second=4) as spinner,
        ):
            for pixels, result in frames:
                self._recorder.record(pixels, result)
                self._tiles[result.source].show(pixels, result)
                self._count(result)
                if result.keyframe:
                    spinner.update(Text(f"{result.source}: {result.time:.0f} s"))
        self._log_speed(perf_counter() - start)
        # A camera has no end, so being told to stop is how its run succeeds.
        if self._signal == signal.SIGINT or (self._signal and self._unfinished - self._live):
            log.error("interrupted; the results so far are kept")
            return 1
        return int(bool(runner.failures))

    def _stop_on_signals(self, runner: Runner) -> None:
        deadline = math.inf

        def stop(number: int, _: object) -> None:
            nonlocal deadline
            if monotonic() > deadline:  # stuck, as on a pipe that nobody reads
                deadline = monotonic() + _GRACE
                raise HoiEdgeError("interrupted again; the results so far are kept")
            self._signal = self._signal or number
            deadline = min(deadline, monotonic() + _GRACE)
            runner.stop()

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                signal.signal(number, stop)
                self.callback(signal.signal, number, signal.SIG_IGN)  # only the exit remains

    def _started(self, event: Event) -> None:
        self._recorder.started(event)
        self._tiles[event.source].started(event)

    def _ended(self, event: Event) -> None:
        self._recorder.ended(event)
        self._tiles[event.source].ended(event)

    def _changed(self, name: str, status: Status) -> None:
        log_status(name, status)
        self._tiles[name].change(status)
        if status.state in ("lost", "connecting"):
            self._live.add(name)
        elif status.state == "running" and name in self._live:
            log.info("%s: connected", name)
        elif status.state in ("ended", "failed"):
            self._recorder.finish(name)
            if not self._signal:
                self._unfinished.discard(name)
        if status.state == "failed":
            kept = "; the results up to there are kept" if name in self._latest else ""
            log.error("error: %s%s", status.reason, kept)

    def _count(self, result: Result) -> None:
        self._latest[result.source] = result.frame + 1, result.time
        if result.load:
            self._live.add(result.source)

    def _log_speed(self, elapsed: float) -> None:
        frames = sum(count for count, _ in self._latest.values())
        if not self._live and frames > len(self._latest):
            seconds = sum(time for _, time in self._latest.values())
            log.info("%d frames in %.1f s: %.1fx real time", frames, elapsed, seconds / elapsed)
