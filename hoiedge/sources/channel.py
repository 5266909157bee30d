"""One open source with its stream. Frames are begun in order, and reported in order."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from threading import Event
from time import monotonic
from typing import NamedTuple

from hoiedge.core.engine import REPEATABLE
from hoiedge.core.pixels import Frame
from hoiedge.core.stage import complete
from hoiedge.detection.detector import Detections
from hoiedge.errors import InputError
from hoiedge.results import Entity, Result, Status
from hoiedge.sources.camera import Camera
from hoiedge.sources.feeds import FileFeed, PipeFeed
from hoiedge.sources.meter import Meter
from hoiedge.sources.prefetch import frames_ahead
from hoiedge.sources.source import Source
from hoiedge.stream import Stream


class Begun(NamedTuple):
    frame: Frame
    future: Future[Result]


class Channel:
    """With `wake`, the stream runs in a thread of its own, which sets `wake` after each frame.

    A second one detects on a file's later frames meanwhile. Everything else, the events' callbacks
    included, stays on the caller's thread.
    """

    def __init__(
        self, source: Source, feed: Camera | FileFeed | PipeFeed, stream: Stream, wake: Event | None
    ) -> None:
        self.source = source
        self.is_file = isinstance(feed, FileFeed)
        self.status = Status("connecting")
        self.seen = False
        """Whether it has ever given a frame."""
        self.served = self.took = 0.0
        """When a live source last had a detection or a keyframe, and that frame's seconds."""
        self.deferred, self.taken = False, 0.0
        """Whether the latest frame had only its boxes followed, and when it was taken."""
        assert not isinstance(source.tracks, str | Path)
        self._tracks, self._feed, self._stream, self._wake = source.tracks, feed, stream, wake
        stream.warns_if_nobody = False  # the tracks have been checked as a whole
        self._worker = ThreadPoolExecutor(1, "hoiedge-stream") if wake else None
        self._scout = ThreadPoolExecutor(1, "hoiedge-detect") if wake else None
        detects = not source.tracks or stream.settings.add_tracks
        self._ahead = stream.detections_ahead() if self.is_file and detects else None
        self._events, self._meter = stream.detach_events(), Meter(stream)
        self._queue: deque[Begun | Status] = deque()
        self._last: Frame | None = None
        self._frames = 0
        """Since the start, or the latest outage."""

    @property
    def busy(self) -> bool:
        return bool(self._queue)

    def restart(self) -> None:
        self._frames, self.took, self.deferred = 0, 0, False
        self._meter.restart()
        self._stream.reset()
        self._events.close()

    def close(self) -> None:
        """Frames that were begun and not reported are dropped."""
        with ExitStack() as stack:
            stack.enter_context(closing(self._events))
            stack.enter_context(closing(self._feed))
            for pool in filter(None, (self._scout, self._worker)):
                stack.callback(pool.shutdown)
                pool.shutdown(wait=False, cancel_futures=True)

    def begin(self, hurried: bool) -> bool:
        """Take an item, if there is one and room for it. Only a file in a thread runs ahead."""
        try:
            if not self._has_room() or (item := self._take()) is None:
                return False
            self._queue.append(self._begun(item, hurried) if isinstance(item, Frame) else item)
        except InputError as error:
            self._queue.append(Status("failed", str(error)))
        return True

    def next(self) -> Begun | Status | None:
        """The oldest item. A file's is given even if unfinished, to keep files in a fixed order."""
        item = self._queue[0] if self._queue else None
        if item is None or (isinstance(item, Begun) and not (self.is_file or item.future.done())):
            return None
        return self._queue.popleft()

    def report(self, begun: Begun) -> Result:
        """Wait for the frame's result, and start and end its events."""
        frame, result = begun.frame, begun.future.result()
        if frame.standalone:
            self._events.close()
        self._events.update(result)
        if frame.standalone:  # closing makes events of a single picture's interactions
            self._events.close()
        return result if frame.captured is None else self._meter.measured(result, frame.index)

    def _has_room(self) -> bool:
        if not self._queue:
            return True
        if not (self._worker and self.is_file and isinstance(last := self._queue[-1], Begun)):
            return False
        return len(self._queue) < frames_ahead(last.frame)

    def _take(self) -> Frame | Status | None:
        """The feed's next item. At its end, tracks that never met it raise `InputError`."""
        item = self._feed.take()
        if self._tracks and isinstance(item, Frame):
            self._last = item
        elif self._tracks and self._last and item == Status("ended"):
            self._tracks.check_end(self._last)
        return item

    def _begun(self, frame: Frame, hurried: bool) -> Begun:
        entities = self._tracks.at(frame) if self._tracks else None
        live, self.taken = frame.captured is not None, monotonic()
        self.deferred = live and hurried and self._stream.schedule.can_defer(self._meter.offered)
        push = partial(self._push, frame, entities, self.deferred, self._detect_ahead(frame))
        return Begun(frame, self._start(push))

    def _detect_ahead(self, frame: Frame) -> Future[Detections] | None:
        if self._scout and self._ahead and (work := self._ahead.work(frame.pixels, frame.time)):
            return self._scout.submit(complete, work)
        return None

    def _start(self, push: Callable[[], Result]) -> Future[Result]:
        if self._worker and (wake := self._wake):
            future = self._worker.submit(push)
            future.add_done_callback(lambda _: wake.set())
        else:
            future = Future()
            future.set_result(push())
        return future

    def _push(
        self,
        frame: Frame,
        entities: Sequence[Entity] | None,
        defer: bool,
        ahead: Future[Detections] | None,
    ) -> Result:
        stream, schedule = self._stream, self._stream.schedule
        if frame.standalone:
            stream.reset()
        else:
            self._frames += 1
            # The first gap is the source's period and no pause. A camera may open with a burst.
            if 1 < self._frames <= (2 if frame.captured is None else 4):
                schedule.note_period(frame.time - schedule.time)
        if frame.captured is None:
            ready = ahead.result() if ahead else None
            return complete(stream.work(frame.pixels, frame.time, entities, ready=ready))
        if self._worker:
            REPEATABLE.set(False)
        start, before = monotonic(), schedule.detections_due
        result = stream.push(
            frame.pixels, frame.time, entities, captured=frame.captured, defer=defer
        )
        if result.keyframe or schedule.detections_due > before:
            self.served = monotonic()
            self.took = self.served - start
        return result
