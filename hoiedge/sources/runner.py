"""Any number of sources through one pipeline, reported in turns on the caller's thread."""

import logging
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from threading import Event
from time import monotonic

from hoiedge.core.arrays import Image
from hoiedge.core.pixels import Frame, Pixels, as_image
from hoiedge.errors import InputError, UsageError
from hoiedge.results import Result, Status
from hoiedge.settings import rate
from hoiedge.sources.camera import Camera
from hoiedge.sources.channel import Begun, Channel
from hoiedge.sources.feeds import FileFeed, PipeFeed
from hoiedge.sources.prefetch import prefetched
from hoiedge.sources.recorded import FOLDER_RATE, read_frames
from hoiedge.sources.source import Source
from hoiedge.stream import Stream

log = logging.getLogger(__name__)

WAIT = 10.0
_OPEN_FILES = 4
"""More files than this queue up, so that a folder of thousands needs no more memory."""
_ROUND = 0.1
"""Seconds of a round after which the remaining cameras only have their boxes followed."""
_AT_ONCE = 3
"""On a GPU where frames take longer than that, the cameras that may have more done at a time."""


def log_status(name: str, status: Status) -> None:
    if status.state == "lost":
        log.warning("%s: %s; trying again", name, status.reason)
    elif status.state == "connecting":
        log.warning("%s: %s", name, status.reason)


class Runner:
    """Made by `Pipeline.turns`. In a round, each source that has a frame gives one.

    Cameras go first, the one that has waited longest for the detector in front. When a round grows
    long, the rest only have their boxes followed, so that under load every camera's tracks still
    see several frames a second.

    With `overlap`, each source's stream has a thread, and works while others wait for an engine.
    That is for GPUs: an engine on the CPU leaves no core idle.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        new_stream: Callable[[Source], Stream],
        on_status: Callable[[str, Status], object] | None,
        folder_rate: float | None,
        threads: int | None,
        wait: float,
        overlap: bool = False,
    ) -> None:
        if not wait >= 0:
            raise UsageError(f"wait must be a number of seconds, or inf, not {wait}")
        self.failures: list[str] = []
        """Why each source that failed did."""
        self._sources = sources
        self._new_stream = new_stream
        self._on_status = on_status or log_status
        self._folder_rate = rate("folder", folder_rate, FOLDER_RATE)
        self._threads = threads
        self._wait = wait
        self._channels: list[Channel] = []
        self._files = deque(source for source in sources if not (source.address or source.is_pipe))
        self._share = min(len(self._files), _OPEN_FILES)
        self._wake = Event()
        self._overlap = overlap
        self._stopping = False

    def stop(self) -> None:
        """End after this frame. It may be called from any thread, or from a signal handler."""
        self._stopping = True

    def raise_failures(self) -> None:
        if self.failures:
            raise InputError("; ".join(self.failures))

    def __iter__(self) -> Generator[tuple[Image, Result], None, None]:
        with closing(self.lazily()) as frames:
            for pixels, result in frames:
                yield as_image(pixels), result

    def lazily(self) -> Generator[tuple[Pixels, Result], None, None]:
        """As iterating, but a picture that the pipeline had no use for is not converted."""
        start = monotonic()
        try:
            for source in self._sources:
                if source.address:
                    stream = self._new_stream(source)
                    camera = Camera(source, self._wake, self._threads)
                    self._add(source, camera, stream)
                elif source.is_pipe:
                    stream = self._new_stream(source)
                    pipe = PipeFeed(FileFeed(self._read(source), source.name), self._wake)
                    self._add(source, pipe, stream)
            while (self._channels or self._files) and not self._stopping:
                self._open_files()
                self._wake.clear()
                if not (yield from self._round()):
                    self._wake.wait(0.1)
                if monotonic() - start > self._wait and not self._files:
                    self._give_up()
        finally:
            with ExitStack() as stack:
                for channel in reversed(self._channels):
                    stack.callback(self._change, channel, Status("ended"))

    def _add(self, source: Source, feed: Camera | FileFeed | PipeFeed, stream: Stream) -> None:
        self._channels.append(Channel(source, feed, stream, self._wake if self._overlap else None))

    def _open_files(self) -> None:
        while self._files and sum(c.is_file for c in self._channels) < _OPEN_FILES:
            source = self._files.popleft()
            feed = FileFeed(prefetched(self._read(source), self._share), source.name)
            self._add(source, feed, self._new_stream(source))

    def _read(self, source: Source) -> Generator[Frame, None, None]:
        return read_frames(
            source.location, self._threads, self._folder_rate, source.hardware_decoding
        )

    def _round(self) -> Generator[tuple[Pixels, Result], None, bool]:
        """Returns whether any source had anything."""
        start, busy = monotonic(), False
        channels = sorted(self._channels, key=lambda c: (c.is_file, c.served))
        filling = channels if self._overlap else []  # all are at work before any is awaited
        while filling:
            filling = [c for c in filling if c.begin(self._is_hurried(c, start))]
        for channel in channels:
            if self._stopping:
                break
            channel.begin(self._is_hurried(channel, start))
            if isinstance(item := channel.next(), Begun):
                channel.seen = True
                self._change(channel, Status("running"))
                try:
                    yield item.frame.pixels, channel.report(item)
                except InputError as error:
                    item = Status("failed", str(error))
            if isinstance(item, Status):
                self._change(channel, item)
            busy |= item is not None
        return busy

    def _is_hurried(self, channel: Channel, round_start: float) -> bool:
        others = [c for c in self._channels if c is not channel and not c.is_file]
        if not self._overlap:
            since = monotonic() - _ROUND
            # One that was just put off keeps its turn while its next frame is on the way.
            owed = (c.deferred and c.taken > since and c.served < channel.served for c in others)
            return round_start < since or any(owed)
        # Those at work are ahead of it, and so are those that have been put off for longer.
        ahead = sum(c.served <= channel.served if c.deferred else c.busy for c in others)
        return ahead >= _AT_ONCE and any(c.took > _ROUND for c in others)

    def _give_up(self) -> None:
        """A mistyped address must not look like work; but beside a working source, keep trying."""
        if all(not c.seen and c.status.state == "lost" for c in self._channels):
            for channel in list(self._channels):
                reason = (
                    f"cannot open {channel.source.name}: {channel.status.reason}; check the "
                    f"address, or wait longer than {self._wait:g} s with --wait"
                )
                self._change(channel, Status("failed", reason))

    def _change(self, channel: Channel, status: Status) -> None:
        if status == channel.status:
            return
        channel.status = status
        if status.state in ("lost", "connecting"):
            channel.restart()
        elif status.state in ("ended", "failed"):
            self._channels.remove(channel)
            self.failures += [status.reason] * (status.state == "failed")
            channel.close()
        self._on_status(channel.source.name, status)
