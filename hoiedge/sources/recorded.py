"""Upright frames with true times, from video files, images and folders of images."""

import logging
import math
from collections.abc import Generator, Iterator
from contextlib import closing
from io import BufferedReader
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from hoiedge.core.pixels import Frame, check_size
from hoiedge.errors import InputError, UsageError
from hoiedge.sources.address import parse_address
from hoiedge.sources.display import Upright, deinterlaced
from hoiedge.sources.folder import folder_frames, list_folder
from hoiedge.sources.hardware import hardware_decoder
from hoiedge.sources.stills import HEADER_BYTES, decode_still, still_format

log = logging.getLogger(__name__)

FOLDER_RATE = 30.0
# FFmpeg would render plain text as video, and follow a playlist to other files.
_NOT_VIDEO = {"tty", "bin", "xbin", "adf", "idf", "concat"}
_FILE_OPTIONS = {
    "pattern_type": "none",  # a percent sign in a name does not make a sequence of pictures
    "merge_pmt_versions": "1",  # joined MPEG-TS files may number their streams differently
}
_HEADERLESS = {"mpegts", "mpeg"}
"""Formats that can be cut and joined anywhere, and whose duration FFmpeg only estimates."""
_LONGEST_GAP = 3600.0
"""Seconds. In those formats, FFmpeg reads a step back in time as a wrap of the 26.5-hour clock."""
_PIPED_MP4 = "; an MP4 whose index is at its end cannot be read from a pipe, so name the file"
_SOUND_AT_END = 1 << 18
"""Bytes that may follow the last frame in those formats."""
_TOLERANCE = 0.5
"""Seconds that may be missing from the end of a file."""


def read_frames(
    source: str | Path,
    threads: int | None = None,
    folder_rate: float = FOLDER_RATE,
    hardware: bool = False,
) -> Generator[Frame, None, None]:
    """Every frame, lazily. A source that breaks off raises after its last good frame.

    A pipe is opened only once.
    """
    path = _local_path(source)
    if path.is_dir():
        yield from folder_frames(path, folder_rate, lambda picture: first_frame(picture).image)
        return
    try:
        with path.open("rb") as file:
            header = file.read(HEADER_BYTES)
            if not header:
                raise InputError(f"{path} is empty")
            if kind := still_format(header):
                yield Frame(0, 0.0, decode_still(header + file.read(), kind, path))
                return
            pipe = None if file.seekable() else _Pipe(header, file)
            with _open(path, pipe, hardware) as container:
                yield from recorded_frames(container, path, threads)
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def first_frame(source: str | Path) -> Frame:
    """Also the quick way to learn whether a source is readable."""
    path = _local_path(source)
    with closing(read_frames(list_folder(path)[0][0] if path.is_dir() else path, 1)) as frames:
        return next(frames)


def _local_path(source: str | Path) -> Path:
    if address := parse_address(source):
        raise UsageError(f"{address.name} is an address; only a file or a folder will do here")
    return Path(source)


class _Pipe:
    """A pipe whose header has been read already, as a file for FFmpeg."""

    def __init__(self, header: bytes, rest: BufferedReader) -> None:
        self.name = str(rest.name)
        self._header, self._rest = header, rest

    def read(self, size: int) -> bytes:
        part, self._header = self._header[:size], self._header[size:]
        return part or self._rest.read1(size)


def open_container(
    url: str | _Pipe, options: dict[str, str] | None = None, hardware: bool = False, **settings: Any
) -> InputContainer:
    if hardware:
        settings.update(hwaccel=hardware_decoder())
    if int(av.__version__.split(".")[0]) < 19:  # which Python 3.10 lacks
        # A title that is not in UTF-8 is an error by default, and `options` crash on a format that
        # finds its streams after its header.
        settings.update(metadata_errors="replace", container_options=options)
    else:
        settings.update(options=options)
    container: InputContainer = av.open(url, **settings)
    return container


def _open(path: Path, pipe: _Pipe | None, hardware: bool) -> InputContainer:
    try:
        # The prefix keeps a colon in a name from meaning anything.
        return open_container(pipe or f"file:{path}", _FILE_OPTIONS, hardware)
    except av.FFmpegError as error:
        raise InputError(f"{path} is not a readable video or image: {error.strerror}") from error


def video_stream(container: InputContainer, name: object) -> av.VideoStream:
    cover = av.stream.Disposition.attached_pic
    streams = [s for s in container.streams.video if not s.disposition & cover]
    if not streams or container.format.name in _NOT_VIDEO:
        raise InputError(f"{name} holds no video")
    stream = streams[0]
    if stream.disposition & av.stream.Disposition.dependent and container.duration is None:
        raise InputError(f"{name} is a tiled picture, which can be read only from a file")
    if stream.codec_context is None:
        raise InputError(f"{name} uses a video codec that FFmpeg cannot decode")
    check_size(stream.codec_context.width, stream.codec_context.height, name)
    return stream


def recorded_frames(
    container: InputContainer, name: object, threads: int | None
) -> Generator[Frame, None, None]:
    stream = video_stream(container, name)
    stream.codec_context.thread_type = "AUTO"
    stream.codec_context.thread_count = 1 if stream.codec_context.is_hwaccel else threads or 0
    upright = Upright(float(stream.sample_aspect_ratio or 1))
    period = 1 / float(stream.guessed_rate or FOLDER_RATE)
    clock = _Clock(period, _LONGEST_GAP if container.format.name in _HEADERLESS else math.inf)
    decoding = _Decoding(container, stream)
    count, piped = 0, not container.size or container.size < 0
    try:
        for frame in deinterlaced(decoding.frames()):
            yield Frame(count, clock.tick(frame.time), upright.lazily(frame))
            count += 1
        if count:
            decoding.check_complete(period)
    except (av.FFmpegError, EOFError) as error:
        where = f"breaks after {clock.time:.2f} s" if count else "is not a readable video or image"
        hint = _PIPED_MP4 if not count and "mp4" in container.format.name and piped else ""
        raise InputError(f"{name} {where}: {getattr(error, 'strerror', error)}{hint}") from error
    if not count:
        raise InputError(f"{name} holds no frame that can be decoded")
    if decoding.damaged:
        log.warning("%s is damaged: %d of its frames could not be decoded", name, decoding.damaged)


class _Decoding:
    """A stream's frames, past any damage as a player goes, and how much was lost."""

    def __init__(self, container: InputContainer, stream: av.VideoStream) -> None:
        self.damaged = 0
        """Packets that the decoder refused."""
        self._container, self._stream = container, stream
        self._damaged_at_end = 0
        self._end = self._step = 0.0
        self._bytes_read = 0

    def frames(self) -> Iterator[av.VideoFrame]:
        started = False
        for packet in self._container.demux():
            if packet.pts is not None or packet.dts is not None:
                step = float((packet.duration or 0) * packet.time_base)
                start = float(max(packet.pts or 0, packet.dts or 0) * packet.time_base)
                self._end, self._step = max(self._end, start + step), max(self._step, step)
            if packet.stream is not self._stream:
                continue
            self._bytes_read = max(self._bytes_read, (packet.pos or 0) + packet.size)
            try:
                frames = self._stream.decode(packet)
            except av.FFmpegError:
                # A recording cut from a live stream may begin with packets that lack a keyframe.
                self.damaged += started
                self._damaged_at_end += 1
                continue
            # The empty packet at the end only brings out frames from before any damage.
            if frames and packet.size:
                started, self._damaged_at_end = True, 0
            yield from frames

    def check_complete(self, period: float) -> None:
        """Raise EOFError if the frames ended well before the recording did."""
        container, stream = self._container, self._stream
        if self._damaged_at_end * period > _TOLERANCE:
            raise EOFError("the rest cannot be decoded")
        if container.format.name in _HEADERLESS:
            unread = (container.size or 0) - self._bytes_read
            if unread > max(_SOUND_AT_END, self._bytes_read / 10):
                raise EOFError(f"its last {unread:,} bytes hold no more of the same video stream")
            return
        promised = (container.duration or 0) / av.time_base
        if container.format.name == "avi":  # FFmpeg scales its duration to the bytes that are left
            promised = float(stream.frames * (stream.time_base or 0))
        if self._end and promised > self._end + max(_TOLERANCE, 2 * self._step):
            raise EOFError(
                f"the file is cut short of the {promised:.2f} s that its header promises"
            )


class _Clock:
    """Times from 0 that always rise, even where timestamps are missing, start over or leap."""

    def __init__(self, period: float, longest_gap: float) -> None:
        self.time = -math.inf
        self._period = period
        self._longest_gap = longest_gap
        self._origin = 0.0

    def tick(self, stamp: float | None) -> float:
        stamped = math.nan if stamp is None else stamp - self._origin
        if math.isfinite(self.time) and self.time < stamped <= self.time + self._longest_gap:
            self.time = stamped
            return self.time
        self.time = max(0.0, self.time + self._period)
        # A stamp just behind is a frame out of order; one far off begins a new timeline.
        if stamp is not None and (self.time == 0 or abs(stamped - self.time) > 1):
            self._origin = stamp - self.time
        return self.time
