"""An RTSP, HTTP or V4L2 source in a thread of its own: connected, watched and reconnected.

FFmpeg's errors quote the address, password included. None leaves this module: only its `strerror`.
"""

import errno
import logging
import math
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from threading import Event, Thread

import av
from av.container import InputContainer

from hoiedge.core.pixels import Frame
from hoiedge.errors import InputError
from hoiedge.results import Status
from hoiedge.sources.connection import OPEN_TIMEOUT, connect
from hoiedge.sources.decoder import Decoder, Packet
from hoiedge.sources.display import Upright
from hoiedge.sources.feeds import FileFeed, describe
from hoiedge.sources.inbox import Inbox
from hoiedge.sources.pace import Pace
from hoiedge.sources.recorded import recorded_frames, video_stream
from hoiedge.sources.source import Source
from hoiedge.sources.tls import Trust

log = logging.getLogger(__name__)

_STALL = {"rtsp": 2.0, "v4l2": 2.0, "http": 4.0}
"""Seconds without a packet, unless the camera is a slow one."""
_UNDECODABLE, _NO_KEYFRAME = 30.0, 600.0
_NOTICE = 4.0
"""Seconds after which the user is told what is being waited for."""
_WAITING_FOR_KEYFRAME = Status(
    "connecting", "waiting for a codec keyframe; set the camera to send one every second or two"
)
_FIRST_DELAY, _MAX_DELAY = 0.1, 1.5
_MAX_REFUSED_DELAY = 30.0
"""Cameras lock an account after a few wrong passwords in a row."""
_REFUSALS = av.error.HTTPUnauthorizedError, av.error.HTTPForbiddenError


class _Outage(Exception):
    pass


class Camera:
    """Gives the newest frame. An address that turns out to be a recording gives every frame."""

    def __init__(self, source: Source, wake: Event, threads: int | None) -> None:
        assert source.address
        self._address = source.address
        self._name = source.name
        certificate = Path(source.certificate) if source.certificate else None
        self._trust = Trust(self._address.url, certificate)
        self._pace = Pace(_STALL[self._address.kind])
        self._notice_at = time.monotonic() + _NOTICE
        self._threads, self._hardware = threads, source.hardware_decoding
        self._inbox = Inbox(wake)
        self._received = 0
        self._origin: float | None = None
        self._delay = _FIRST_DELAY
        self._thread = Thread(target=self._run, name="hoiedge-camera", daemon=True)
        self._thread.start()

    def take(self) -> Frame | Status | None:
        item: Frame | Status | None
        try:
            item = self._inbox.take()
        except InputError:
            raise
        except Exception as error:  # a frame's conversion runs here, on the thread of all sources
            item = Status("lost", f"its pictures cannot be decoded: {describe(error)}")
        if item is None and time.monotonic() > self._notice_at:
            item = Status("connecting", "waiting for its first picture")
        if item is not None:
            self._notice_at = math.inf
        return item

    def close(self) -> None:
        self._inbox.close()
        self._thread.join(0.2)  # a read from a silent camera cannot be cut short; it ends by itself

    def _run(self) -> None:
        status = Status("failed", f"{self._name} stopped on an internal error")
        try:
            while (status := self._attempt()).state == "lost":
                self._inbox.tell(status)
                if self._inbox.closed.wait(self._delay):
                    break
        finally:
            self._inbox.tell(status if status.state != "lost" else Status("failed", status.reason))

    def _attempt(self) -> Status:
        limit = _MAX_DELAY
        try:
            with self._open() as container:
                if self._origin is None and self._is_recording(container):
                    frames = recorded_frames(container, self._name, self._threads)
                    return FileFeed(frames, self._name).play_into(self._inbox)
                self._receive(container)
            reason = "the stream ended"
        except _REFUSALS:
            reason, limit = "the user name or password was refused", _MAX_REFUSED_DELAY
            if self._origin is None:
                return Status("failed", f"{self._name}: {reason}")
        except (InputError, _Outage) as error:
            reason = str(error).removeprefix(f"{self._name} ")
        except Exception as error:
            reason = describe(error)
        self._delay = min(2 * self._delay, limit)
        return Status("lost", reason)

    def _open(self) -> InputContainer:
        start = time.monotonic()
        try:
            return connect(self._address, self._trust, self._pace, self._hardware)
        except av.FFmpegError as error:
            if time.monotonic() - start >= OPEN_TIMEOUT:
                fault = "it does not answer"  # FFmpeg calls that invalid data
            elif error.errno != errno.EIO or not (fault := self._trust.fault() or ""):
                raise
        raise _Outage(fault)

    def _is_recording(self, container: InputContainer) -> bool:
        if container.format.name in ("rtsp", "hls"):
            return bool(container.duration)
        if self._address.kind == "v4l2" or container.format.name == "mpjpeg":
            return False
        return (container.size or 0) > 0 or video_stream(container, self._name).frames > 0

    def _receive(self, container: InputContainer) -> None:
        stream = video_stream(container, self._name)
        upright = Upright(float(stream.sample_aspect_ratio or 1))

        def deliver(frame: av.VideoFrame, number: int, taken: float) -> None:
            if self._origin is None:
                self._origin = taken
            seconds, captured = taken - self._origin, time.time() - (time.monotonic() - taken)
            self._delay = _FIRST_DELAY
            self._inbox.replace(lambda: Frame(number, seconds, upright.lazily(frame), captured))

        # For Motion JPEG and bare H.264, FFmpeg makes up 25 frames a second.
        stamped = not container.format.flags & av.format.Flags.no_timestamps.value
        packets, waiting = self._packets(container, stream), False
        with closing(Decoder(stream.codec_context, stamped, deliver)) as decoder:
            for packet in (
                self._paced(packets, container.format.name == "hls") if stamped else packets
            ):
                decoder.put(packet, self._received)
                self._received += 1
                blocked, idle = decoder.needs_keyframe, time.monotonic() - decoder.decoded
                if blocked and idle > _NO_KEYFRAME:
                    raise _Outage(f"no codec keyframe for {_NO_KEYFRAME:g} s")
                if not blocked and idle > _UNDECODABLE:
                    raise _Outage("its video cannot be decoded")
                if blocked and idle > _NOTICE and not (waiting or packet.is_keyframe):
                    waiting = True
                    self._inbox.tell(_WAITING_FOR_KEYFRAME)
                waiting &= blocked

    def _packets(self, container: InputContainer, stream: av.VideoStream) -> Iterator[Packet]:
        """Until the stream ends or the inbox closes. Sound alone does not keep a stream alive."""
        pace, packets = self._pace, container.demux()
        pace.begin()
        while not self._inbox.closed.is_set():
            packet, limit = None, pace.limit
            try:
                packet = next(packets)
            except StopIteration:
                return
            except BlockingIOError:  # a device that has no frame yet
                time.sleep(0.004)
                packets = container.demux()
            except av.error.ExitError:
                pace.heard -= limit
            # Also where a packet came: on a timeout, FFmpeg first hands over what it held back.
            if time.monotonic() - pace.heard >= limit:
                pace.forget()
                raise _Outage(f"no picture for {limit:.0f} s")
            if packet is not None and packet.stream is stream and packet.size:
                pace.note(None if packet.dts is None else float(packet.dts * packet.time_base))
                if pace.limit != limit:
                    packets = container.demux()  # which takes the new timeout
                yield packet
                pace.heard = time.monotonic()

    def _paced(self, packets: Iterator[Packet], is_hls: bool) -> Iterator[Packet]:
        """Spreads out HLS, which comes seconds at a time, and warns of a link that is too slow."""
        offset, warned = None, False
        for packet in packets:
            if packet.dts is not None:
                now = time.monotonic() - float(packet.dts * packet.time_base)
                if offset is None or abs(now - offset) > 60:  # timestamps that start over
                    offset = now
                if is_hls:
                    self._inbox.closed.wait(offset - now)
                    offset = max(offset, now - 0.2)
                else:
                    offset = min(offset + 1e-4, now)  # the allowance is for the drift of its clock
                if now - offset > 5 and not warned:
                    warned = True
                    log.warning(
                        "%s arrives more slowly than it plays, so results may be older than they "
                        "say; lower its bit rate",
                        self._name,
                    )
            yield packet
