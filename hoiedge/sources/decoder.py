"""Decoding a live stream apart from receiving it, so that no backlog can hide in a socket."""

import math
from collections import deque
from collections.abc import Callable
from threading import Condition, Thread
from time import monotonic
from typing import TYPE_CHECKING, Any

import av

if TYPE_CHECKING:
    Packet = av.Packet[Any]
else:
    Packet = av.Packet

_MAX_WAIT = 0.6
"""Seconds for which a packet may have waited before the decoder skips ahead."""
_MAX_CATCH_UP = 5.0
"""The same where codec keyframes are rare, since a skip then loses all until the next one."""
_SETTLING = 0.5
"""Seconds in which the clock comes to agree with the times of arrival."""


class ArrivalClock:
    """When each frame was taken, on this machine's monotonic clock.

    Timestamps give the spacing, since packets come in bursts. Arrival gives the position, since a
    camera's clock drifts, jumps and wraps in the course of weeks.
    """

    def __init__(self) -> None:
        self._stamp: float | None = None
        self._time = -math.inf

    def tick(self, stamp: float | None, arrival: float) -> float:
        time = arrival
        if stamp is not None and self._stamp is not None and stamp > self._stamp:
            step = stamp - self._stamp
            expected = min(arrival, self._time + step)
            time = expected + (arrival - expected) * min(1, step / _SETTLING)
        self._stamp, self._time = stamp, max(time, self._time + 1e-4)
        return self._time


class Decoder:
    """A thread that decodes packets, and skips to a keyframe of the codec when it falls behind.

    `deliver` gets each frame, its packet's number, and when it was taken.
    """

    def __init__(
        self,
        codec: av.VideoCodecContext,
        stamped: bool,
        deliver: Callable[[av.VideoFrame, int, float], None],
    ) -> None:
        self.decoded = self._last_keyframe = monotonic()
        """When a frame last came out, or decoding last began at a keyframe."""
        self.needs_keyframe = True
        self._keyframe_period = 0.0
        self._codec = codec
        self._stamped = stamped
        self._deliver = deliver
        self._packets: deque[tuple[Packet, int, float]] = deque()
        self._changed = Condition()
        self._closed = False
        self._thread = Thread(target=self._run, name="hoiedge-decode", daemon=True)
        self._thread.start()

    def put(self, packet: Packet, number: int) -> None:
        with self._changed:
            now = monotonic()
            self._keyframe_period = max(self._keyframe_period, now - self._last_keyframe)
            if packet.is_keyframe:
                self._last_keyframe = now
            self._packets.append((packet, number, now))
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        clock = ArrivalClock()
        while (item := self._next()) is not None:
            packet, number, arrival = item
            if self.needs_keyframe:
                if not packet.is_keyframe:
                    continue
                self.decoded, self.needs_keyframe = monotonic(), False
                self._codec.flush_buffers()
            try:
                frames = self._codec.decode(packet)
            except Exception:
                continue  # one damaged packet; the receiver notices if no frame comes any more
            for frame in frames:
                self.decoded = monotonic()
                stamp = frame.time if self._stamped else None
                self._deliver(frame, number, clock.tick(stamp, arrival))

    def _next(self) -> tuple[Packet, int, float] | None:
        with self._changed:
            while self._changed.wait_for(lambda: self._packets or self._closed):
                if self._closed:
                    break
                waited = monotonic() - self._packets[0][2]
                if waited <= min(_MAX_CATCH_UP, max(_MAX_WAIT, self._keyframe_period / 10)):
                    return self._packets.popleft()
                self._packets.popleft()
                keyframes = [k for k, item in enumerate(self._packets) if item[0].is_keyframe]
                for _ in range(keyframes[-1] if keyframes else len(self._packets)):
                    self._packets.popleft()
                self.needs_keyframe = True
        return None
