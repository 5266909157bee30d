"""An RTSP, HTTP or V4L2 source in a thread of its own: connected, watched and reconnected.

FFmpeg's errors quote the address, password included. None leaves this module: only its `strerror`.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import closing
from threading import Event, Thread
from urllib.parse import parse_qsl

import av
from av.container import InputContainer

from hoiedge.core.pixels import Frame
from hoiedge.errors import InputError
from hoiedge.results import Status
from hoiedge.sources.address import Address
from hoiedge.sources.decoder import Decoder, Packet
from hoiedge.sources.display import Upright
from hoiedge.sources.feeds import FileFeed
from hoiedge.sources.inbox import Inbox
from hoiedge.sources.recorded import open_container, recorded_frames, video_stream

log = logging.getLogger(__name__)

_CONNECT_TIMEOUT = 5.0
_STALL = {"rtsp": 2.0, "v4l2": 2.0, "http": 4.0}
"""Seconds without a packet. HTTP also serves recordings, which cannot be taken up again."""
_UNDECODABLE = 30.0
_FIRST_DELAY, _MAX_DELAY = 0.1, 1.5
_MAX_REFUSED_DELAY = 30.0
"""Cameras lock an account after a few wrong passwords in a row."""
_REFUSALS = av.error.HTTPUnauthorizedError, av.error.HTTPForbiddenError
_NON_BLOCKING = "+4"
"""AVFMT_FLAG_NONBLOCK has no name as an option. Without it, no timeout ends a device's read."""


class _Outage(Exception):
    pass


class Camera:
    """Gives the newest frame. An address that turns out to be a recording gives every frame."""

    def __init__(self, address: Address, name: str, wake: Event, threads: int | None) -> None:
        self._address = address
        self._name = name
        self._threads = threads
        self._inbox = Inbox(wake)
        self._received = 0
        self._origin: float | None = None
        self._delay = _FIRST_DELAY
        self._thread = Thread(target=self._run, name="hoiedge-camera", daemon=True)
        self._thread.start()

    def take(self) -> Frame | Status | None:
        return self._inbox.take()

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
        except (av.FFmpegError, OSError) as error:
            reason = error.strerror or "it cannot be read"
        except (InputError, _Outage) as error:
            reason = str(error).removeprefix(f"{self._name} ")
        self._delay = min(2 * self._delay, limit)
        return Status("lost", reason)

    def _open(self) -> InputContainer:
        kind, url = self._address.kind, self._address.url
        # FFmpeg would otherwise study the stream for five seconds, and hold packets back.
        options = {"fflags": "-genpts", "analyzeduration": "500000", "fpsprobesize": "0"}
        if kind == "rtsp":
            options |= {"rtsp_transport": "tcp", "allowed_media_types": "video", "probesize": "32"}
        elif kind == "v4l2":
            url, _, query = url.partition("?")
            options |= {"fflags": f"-genpts{_NON_BLOCKING}", **dict(parse_qsl(query))}
        start = time.monotonic()
        try:
            return open_container(
                url,
                format=None if kind == "http" else kind,
                options=options,
                timeout=(_CONNECT_TIMEOUT, _STALL[kind]),
            )
        except av.FFmpegError:
            if time.monotonic() - start < _CONNECT_TIMEOUT:
                raise
        raise _Outage("it does not answer")  # FFmpeg calls that invalid data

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
            self._inbox.replace(lambda: Frame(number, seconds, upright(frame), captured))

        # For Motion JPEG and bare H.264, FFmpeg makes up 25 frames a second.
        stamped = not container.format.flags & av.format.Flags.no_timestamps.value
        packets = self._packets(container, stream)
        with closing(Decoder(stream.codec_context, stamped, deliver)) as decoder:
            for packet in (
                self._paced(packets, container.format.name == "hls") if stamped else packets
            ):
                decoder.put(packet, self._received)
                self._received += 1
                if time.monotonic() - decoder.decoded > _UNDECODABLE:
                    raise _Outage("its video cannot be decoded")

    def _packets(self, container: InputContainer, stream: av.VideoStream) -> Iterator[Packet]:
        """Until the stream ends or the inbox closes. Sound alone does not keep a stream alive."""
        stall, heard = _STALL[self._address.kind], time.monotonic()
        packets = container.demux()
        while not self._inbox.closed.is_set():
            packet = None
            try:
                packet = next(packets)
            except StopIteration:
                return
            except BlockingIOError:  # a device that has no frame yet
                time.sleep(0.004)
                packets = container.demux()
            except av.error.ExitError:
                heard -= stall
            # Also where a packet came: on a timeout, FFmpeg first hands over what it held back.
            if time.monotonic() - heard >= stall:
                raise _Outage(f"no picture for {stall:g} s")
            if packet is not None and packet.stream is stream and packet.size:
                yield packet
                heard = time.monotonic()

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
