"""Any number of sources through one pipeline, in turns, on the caller's thread."""

import logging
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from threading import Event
from time import monotonic

from hoiedge.core.arrays import Image
from hoiedge.core.pixels import Frame, Pixels, as_image
from hoiedge.errors import InputError, UsageError
from hoiedge.results import Result, Status
from hoiedge.settings import rate
from hoiedge.sources.camera import Camera
from hoiedge.sources.feeds import FileFeed, PipeFeed
from hoiedge.sources.meter import Meter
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


class _Channel:
    """One open source and its state."""

    def __init__(self, source: Source, feed: Camera | FileFeed | PipeFeed, stream: Stream) -> None:
        self.source, self.feed, self.stream = source, feed, stream
        self.meter = Meter(stream)
        self.status = Status("connecting")
        self.seen = False
        """Whether it has ever given a frame."""
        self.served = 0.0
        """When a live source last had a detection or a keyframe."""
        assert not isinstance(source.tracks, str | Path)
        self._tracks = source.tracks
        self._last: Frame | None = None
        self._frames = 0
        """Since the start, or the latest outage."""

    def restart(self) -> None:
        self._frames = 0
        self.meter.restart()
        self.stream.reset()

    def take(self) -> Frame | Status | None:
        """The feed's next item. At its end, tracks that never met it raise `InputError`."""
        item = self.feed.take()
        if self._tracks and isinstance(item, Frame):
            self._last = item
        elif self._tracks and self._last and item == Status("ended"):
            self._tracks.check_end(self._last)
        return item

    def push(self, frame: Frame, hurried: bool) -> Result:
        stream = self.stream
        entities = self._tracks.at(frame) if self._tracks else None
        if frame.standalone:
            with stream:  # closing makes events of a single picture's interactions
                stream.reset()
                return stream.push(frame.pixels, frame.time, entities)
        self._frames += 1
        # The first gap is the source's period and no pause. A camera may open with a burst.
        if 1 < self._frames <= (2 if frame.captured is None else 4):
            stream.schedule.note_period(frame.time - stream.schedule.time)
        if frame.captured is None:
            return stream.push(frame.pixels, frame.time, entities)
        defer = hurried and stream.schedule.can_defer(self.meter.offered)
        before = stream.schedule.detections_due
        result = stream.push(
            frame.pixels, frame.time, entities, captured=frame.captured, defer=defer
        )
        if result.keyframe or stream.schedule.detections_due > before:
            self.served = monotonic()
        return self.meter.measured(result, frame.index)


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
    """

    def __init__(
        self,
        sources: Sequence[Source],
        new_stream: Callable[[Source], Stream],
        on_status: Callable[[str, Status], object] | None,
        folder_rate: float | None,
        threads: int | None,
        wait: float,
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
        self._channels: list[_Channel] = []
        self._files = deque(source for source in sources if not (source.address or source.is_pipe))
        self._share = min(len(self._files), _OPEN_FILES)
        self._wake = Event()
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
                    self._channels.append(_Channel(source, camera, stream))
                elif source.is_pipe:
                    stream = self._new_stream(source)
                    pipe = PipeFeed(FileFeed(self._read(source), source.name), self._wake)
                    self._channels.append(_Channel(source, pipe, stream))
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

    def _open_files(self) -> None:
        while (
            self._files and sum(isinstance(c.feed, FileFeed) for c in self._channels) < _OPEN_FILES
        ):
            source = self._files.popleft()
            feed = FileFeed(prefetched(self._read(source), self._share), source.name)
            self._channels.append(_Channel(source, feed, self._new_stream(source)))

    def _read(self, source: Source) -> Generator[Frame, None, None]:
        return read_frames(source.location, self._threads, self._folder_rate)

    def _round(self) -> Generator[tuple[Pixels, Result], None, bool]:
        """Returns whether any source had anything."""
        start, busy = monotonic(), False
        for channel in sorted(
            self._channels, key=lambda c: (isinstance(c.feed, FileFeed), c.served)
        ):
            if self._stopping:
                break
            try:
                item = channel.take()
                if isinstance(item, Frame):
                    channel.seen = True
                    self._change(channel, Status("running"))
                    yield item.pixels, channel.push(item, monotonic() - start > _ROUND)
            except InputError as error:
                item = Status("failed", str(error))
            if isinstance(item, Status):
                self._change(channel, item)
            busy |= item is not None
        return busy

    def _give_up(self) -> None:
        """A mistyped address must not look like work; but beside a working source, keep trying."""
        if all(not c.seen and c.status.state == "lost" for c in self._channels):
            for channel in list(self._channels):
                reason = (
                    f"cannot open {channel.source.name}: {channel.status.reason}; check the "
                    f"address, or wait longer than {self._wait:g} s with --wait"
                )
                self._change(channel, Status("failed", reason))

    def _change(self, channel: _Channel, status: Status) -> None:
        if status == channel.status:
            return
        channel.status = status
        if status.state in ("lost", "connecting"):
            channel.restart()
        elif status.state in ("ended", "failed"):
            self._channels.remove(channel)
            self.failures += [status.reason] * (status.state == "failed")
            with closing(channel.stream):
                channel.feed.close()
        self._on_status(channel.source.name, status)
