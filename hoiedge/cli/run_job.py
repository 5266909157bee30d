"""The work behind `hoiedge run`: sources through a pipeline into the outputs."""

import logging
import math
import signal
from contextlib import ExitStack, closing
from time import monotonic, perf_counter

from rich.console import Console
from rich.text import Text

from hoiedge.cli.run_plan import Plan
from hoiedge.errors import HoiEdgeError
from hoiedge.outputs.recorder import Recorder
from hoiedge.results import Result, Status
from hoiedge.settings import rate
from hoiedge.sources.recorded import FOLDER_RATE
from hoiedge.sources.runner import Runner, log_status
from hoiedge.sources.source import Source
from hoiedge.stream import Stream

log = logging.getLogger(__name__)

_GRACE = 5.0
"""Seconds after a signal in which another one changes nothing."""


class RunJob(ExitStack):
    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self._plan, self._sources = plan, plan.sources
        self._folder_rate = rate("folder", plan.options.folder_rate, FOLDER_RATE)
        self._latest: dict[str, tuple[int, float]] = {}
        self._live: set[str] = set()
        self._unfinished = {source.name for source in plan.sources}
        self._signal = 0
        recorder = Recorder(plan.targets, plan.sources, plan.options.threads, plan.spatial)
        self._recorder = self.enter_context(recorder)

    def run(self) -> int:
        """Returns the exit status. A source that breaks does not stop the others."""
        pipelines, recorder = self._plan.load(), self._recorder

        def new_stream(source: Source) -> Stream:
            stream = pipelines[source.name].stream(
                source.name, zones=source.zones, on_start=recorder.started, on_end=recorder.ended
            )
            recorder.watch(stream)
            return stream

        pipeline = next(iter(pipelines.values()))
        runner = pipeline.turns(
            self._sources,
            folder_rate=self._folder_rate,
            on_status=self._changed,
            wait=self._plan.options.wait,
            new_stream=new_stream,
        )
        self._stop_on_signals(runner)
        log.info("running %s on %s", pipeline.bundle.manifest.name, pipeline.device)
        recorder.start()
        start = perf_counter()
        # Lines that are printed for a camera would tear a spinner.
        silent = any(source.address for source in self._sources)
        with (
            recorder,
            closing(runner.lazily()) as frames,
            Console(stderr=True, quiet=silent).status("", refresh_per_second=4) as spinner,
        ):
            for pixels, result in frames:
                recorder.frame(pixels, result)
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

    def _changed(self, name: str, status: Status) -> None:
        log_status(name, status)
        self._recorder.changed(name, status)
        if status.state in ("lost", "connecting"):
            self._live.add(name)
        elif status.state == "running" and name in self._live:
            log.info("%s: connected", name)
        elif status.state in ("ended", "failed") and not self._signal:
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
