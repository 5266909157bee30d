"""A stream in a thread of its own, for a loop that must never wait."""

import math
import time as clock
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from threading import Condition, Thread, current_thread

from hoiedge.core.arrays import Image
from hoiedge.core.checks import checked_entities, checked_time
from hoiedge.core.pixels import checked_size
from hoiedge.errors import UsageError
from hoiedge.results import Entity, Result
from hoiedge.sources.meter import Meter
from hoiedge.stream import Stream


@dataclass(frozen=True)
class _Submitted:
    frame: Image
    time: float
    entities: tuple[Entity, ...] | None
    pixel_format: str
    captured: float
    number: int


class Background:
    """Works on the newest frame submitted, and drops those that it had no time for.

    `on_result` and the stream's event callbacks run in its thread. What they or the pipeline raise
    stops it, ends its events, and is raised by the next `submit` or by `close`.
    """

    def __init__(self, stream: Stream, on_result: Callable[[Result], object] | None = None) -> None:
        self.latest: Result | None = None
        """None before the first result, and once frames have stopped coming."""
        self._stream = stream
        self._on_result = on_result
        self._changed = Condition()
        self._waiting: _Submitted | None = None
        self._submitted = 0
        self._time = -math.inf
        self._start = clock.monotonic()
        self._closed = False
        self._error: BaseException | None = None
        self._thread = Thread(target=self._run, name="hoiedge-background", daemon=True)
        self._thread.start()

    def submit(
        self,
        frame: Image,
        time: float | None = None,
        entities: Iterable[Entity] | None = None,
        pixel_format: str = "bgr",
    ) -> None:
        """As `Stream.push`, but it only copies the frame. `time` is now unless given."""
        self._raise_error()
        checked_size(frame, pixel_format)
        given = None if entities is None else checked_entities(entities)
        captured, copy = clock.time(), frame.copy()
        with self._changed:
            if self._closed:
                raise UsageError("this background stream is closed")
            time = clock.monotonic() - self._start if time is None else time
            self._time = time = checked_time(time, self._time)
            self._waiting = _Submitted(copy, time, given, pixel_format, captured, self._submitted)
            self._submitted += 1
            self._changed.notify()

    def close(self) -> None:
        """Finish the last frame, and end the events that are going on."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        if current_thread() is not self._thread:
            self._thread.join()
        self._raise_error()

    def __enter__(self) -> "Background":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _raise_error(self) -> None:
        error, self._error = self._error, None
        if error:
            if current_thread() is not self._thread:
                self._thread.join()  # the error may end the program, so let the events end first
            raise error

    def _run(self) -> None:
        meter = Meter(self._stream)
        try:
            while True:
                with self._changed:
                    pause = self._stream.schedule.max_pause if self.latest else None
                    self._changed.wait_for(lambda: self._waiting or self._closed, pause)
                    item, self._waiting = self._waiting, None
                if item:
                    self._work(item, meter)
                elif self._closed:
                    return self._stream.close()
                else:
                    self.latest = None
                    self._stream.reset()
                    meter.restart()
        except BaseException as error:
            self.latest, self._error, self._closed = None, error, True
            with suppress(Exception):  # the first error is the one to raise
                self._stream.close()

    def _work(self, item: _Submitted, meter: Meter) -> None:
        result = self._stream.push(
            item.frame, item.time, item.entities, item.pixel_format, captured=item.captured
        )
        self.latest = result = meter.measured(result, item.number)
        if self._on_result:
            self._on_result(result)
