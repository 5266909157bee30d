"""Upright frames with true times, from video files, images and folders of images."""

import math
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from hoiedge.core.arrays import Image
from hoiedge.core.pixels import Frame, check_size
from hoiedge.errors import InputError, UsageError
from hoiedge.sources.address import parse_address
from hoiedge.sources.folder import folder_frames, list_folder

FOLDER_RATE = 30.0
# Before PyAV 19, which Python 3.10 lacks, a title that is not in UTF-8 is an error by default.
_ANY_METADATA = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
# FFmpeg would render plain text as video, and follow a playlist to other files.
_NOT_VIDEO = {"tty", "bin", "xbin", "adf", "idf", "concat"}


def read_frames(
    source: str | Path, threads: int | None = None, folder_rate: float = FOLDER_RATE
) -> Generator[Frame, None, None]:
    """Every frame, lazily. A source that breaks midway raises after its last good frame."""
    path = _local_path(source)
    if path.is_dir():
        yield from folder_frames(path, folder_rate, lambda picture: first_frame(picture).image)
        return
    with _open(path) as container:
        yield from recorded_frames(container, path, threads)


def first_frame(source: str | Path) -> Frame:
    """Also the quick way to learn whether a source is readable."""
    path = _local_path(source)
    with closing(read_frames(list_folder(path)[0][0] if path.is_dir() else path, 1)) as frames:
        return next(frames)


def _local_path(source: str | Path) -> Path:
    if address := parse_address(source):
        raise UsageError(f"{address.name} is an address; only a file or a folder will do here")
    return Path(source)


def open_container(url: str, **settings: Any) -> InputContainer:
    settings.update(_ANY_METADATA)
    container: InputContainer = av.open(url, **settings)
    return container


def _open(path: Path) -> InputContainer:
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.is_file() and path.stat().st_size == 0:
        raise InputError(f"{path} is empty")
    try:
        # The prefix and the option keep a colon or a percent sign in a name from meaning anything.
        return open_container(f"file:{path}", options={"pattern_type": "none"})
    except av.FFmpegError as error:
        raise InputError(f"{path} is not a readable video or image: {error.strerror}") from error


def video_stream(container: InputContainer, name: object) -> av.VideoStream:
    cover = av.stream.Disposition.attached_pic
    streams = [s for s in container.streams.video if not s.disposition & cover]
    if not streams or container.format.name in _NOT_VIDEO:
        raise InputError(f"{name} holds no video")
    stream = streams[0]
    if stream.codec_context is None:
        raise InputError(f"{name} uses a video codec that FFmpeg cannot decode")
    check_size(stream.codec_context.width, stream.codec_context.height, name)
    return stream


def recorded_frames(
    container: InputContainer, name: object, threads: int | None
) -> Generator[Frame, None, None]:
    stream = video_stream(container, name)
    stream.codec_context.thread_type = "AUTO"
    stream.codec_context.thread_count = threads or 0
    upright = Upright(float(stream.sample_aspect_ratio or 1))
    clock = _Clock(1 / float(stream.guessed_rate or FOLDER_RATE))
    count = 0
    try:
        for frame in _decode(container, stream):
            yield Frame(count, clock.tick(frame.time), upright(frame))
            count += 1
    except (av.FFmpegError, EOFError) as error:
        where = f"breaks after {clock.time:.2f} s" if count else "is not a readable video or image"
        raise InputError(f"{name} {where}: {getattr(error, 'strerror', error)}") from error
    if not count:
        raise InputError(f"{name} holds no frame that can be decoded")


def _decode(container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    """The stream's frames; then EOFError if the file is shorter than its header says."""
    started, end, step = False, 0.0, 0.0
    for packet in container.demux():
        if packet.pts is not None or packet.dts is not None:
            until = float(
                (max(packet.pts or 0, packet.dts or 0) + (packet.duration or 0)) * packet.time_base
            )
            end, step = max(end, until), max(step, float((packet.duration or 0) * packet.time_base))
        if packet.stream is not stream:
            continue
        try:
            for frame in stream.decode(packet):
                started = True
                yield frame
        except av.InvalidDataError:
            # A recording cut from a live stream may begin with packets that lack their keyframe.
            if started:
                raise
    promised = (container.duration or 0) / av.time_base
    if container.format.name == "avi":  # FFmpeg scales an AVI's duration to the bytes that are left
        promised = float(stream.frames * (stream.time_base or 0))
    if started and end and promised > end + max(0.5, 2 * step):
        raise EOFError(f"the file is cut short of the {promised:.2f} s that its header promises")


class _Clock:
    """Times from 0 that always rise, even where timestamps are missing or start over."""

    def __init__(self, period: float) -> None:
        self.time = -math.inf
        self._period = period
        self._origin = 0.0

    def tick(self, stamp: float | None) -> float:
        if stamp is not None and math.isfinite(self.time) and stamp - self._origin > self.time:
            self.time = stamp - self._origin
        else:
            self.time = max(0.0, self.time + self._period)
            # A stamp just behind is a frame out of order; one far behind begins a new timeline.
            if stamp is not None and (self.time == 0 or stamp - self._origin < self.time - 1):
                self._origin = stamp - self.time
        return self.time


class Upright:
    """A decoded frame as a player shows it: square pixels, turned and mirrored as tagged."""

    def __init__(self, pixel_aspect: float) -> None:
        self._pixel_aspect = pixel_aspect
        self._converter = VideoReformatter()

    def __call__(self, frame: av.VideoFrame) -> Image:
        width = max(1, round(frame.width * self._pixel_aspect))
        check_size(width, frame.height, "a frame")
        converted = self._converter.reformat(frame, width, format="bgr24", threads=1)
        image: Image = converted.to_ndarray()
        if (tag := frame.side_data.get("DISPLAYMATRIX")) is None:
            return image
        # The matrix takes (x, y) to (ax + cy, bx + dy).
        a, b, _, c, d = np.frombuffer(bytes(tag), np.int32)[:5].tolist()
        if abs(b) > abs(a):
            image, a, d = cv2.transpose(image), c, b
        if a < 0 or d < 0:
            image = cv2.flip(image, -1 if a < 0 and d < 0 else int(a < 0))
        return image
