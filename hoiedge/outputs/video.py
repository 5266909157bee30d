"""H.264 in MP4, as browsers play it, with each frame at its own time."""

import io
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path

import av
import cv2
from av.video.frame import PictureType
from av.video.reformatter import ColorRange, Colorspace

from hoiedge.core.arrays import Image
from hoiedge.core.files import atomic
from hoiedge.core.scaling import scaled
from hoiedge.errors import OutputError
from hoiedge.outputs.kinds import VIDEO_TAG
from hoiedge.outputs.sink import Sink
from hoiedge.sources.decoder import Packet

log = logging.getLogger(__name__)

_TICK = Fraction(1, 90000)
_MAX_STEP = 3600 * _TICK.denominator
"""Ticks. A longer gap is cut to this: MP4 cannot show one frame for more than 6.6 hours."""
_MAX_SIDE = 16384
"""The limit of x264."""
_FRAGMENTED = {
    "movflags": "+empty_moov+default_base_moof+skip_trailer",
    "frag_duration": "1000000",
    "flush_packets": "1",
}


class _Pending(io.BytesIO):
    """What FFmpeg has put out and the file has yet to get."""

    def seekable(self) -> bool:
        return False

    def take(self) -> bytes:
        content = self.getvalue()
        self.truncate(self.seek(0))
        return content


class Encoder:
    """A container's H.264 stream. Every picture is scaled to the size of the first."""

    def __init__(
        self, container: av.container.OutputContainer, options: dict[str, str], threads: int | None
    ) -> None:
        self.stream = container.add_stream("libx264", 30, options)
        self.size: tuple[int, int] | None = None
        self._container, self._threads = container, threads
        self._ticks, self._step, self._skipped = -1, round(1 / _TICK / 30), 0

    def encode(self, image: Image, time: float, keyframe: bool = False) -> list[Packet]:
        if self.size is None:
            factor = min(1, _MAX_SIDE / max(image.shape))
            width, height = (max(1, round(side * factor)) for side in image.shape[1::-1])
            self.size = width, height
            self._configure(width, height)
        if image.shape[1::-1] != self.size:
            image = scaled(image, *self.size)
        if self.size[0] % 2 or self.size[1] % 2:  # 4:2:0 needs even sides
            padding = 0, self.size[1] % 2, 0, self.size[0] % 2
            image = cv2.copyMakeBorder(image, *padding, cv2.BORDER_REPLICATE)
        planes: Image = cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420)
        frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
        ticks = max(self._ticks + 1, round(time / _TICK) - self._skipped)
        excess = max(0, ticks - self._ticks - _MAX_STEP)
        self._skipped, ticks = self._skipped + excess, ticks - excess
        if self._ticks >= 0:
            self._step = ticks - self._ticks
        frame.pts, frame.time_base, self._ticks = ticks, _TICK, ticks
        if keyframe:
            frame.pict_type = PictureType.I
        return self._packets(frame)

    def flush(self) -> list[Packet]:
        return self._packets(None)

    def _configure(self, width: int, height: int) -> None:
        codec = self.stream.codec_context
        codec.width, codec.height, codec.pix_fmt = width + width % 2, height + height % 2, "yuv420p"
        codec.time_base = self.stream.time_base = _TICK
        codec.thread_count = self._threads or 0
        codec.max_b_frames = 0
        # What OpenCV's conversion gives. Untagged, players would assume another for HD.
        codec.colorspace, codec.color_range = Colorspace.ITU601, ColorRange.MPEG

    def _packets(self, frame: av.VideoFrame | None) -> list[Packet]:
        self._container.start_encoding()
        packets = self.stream.encode(frame)
        for packet in packets:
            packet.duration = self._step  # the container uses it for the last frame alone
        return packets


def remux(path: Path, template: av.VideoStream, packets: Iterable[Packet]) -> None:
    """Writes an ordinary MP4. Editors need one index, and browsers want it at the front."""
    with av.open(f"file:{path}", "w", "mp4", {"movflags": "+faststart"}) as container:
        container.metadata["comment"] = VIDEO_TAG
        stream = container.add_stream_from_template(template)
        for packet in packets:
            packet.stream = stream
            container.mux(packet)


class VideoWriter:
    """Writes whole fragments of a second, so that the file plays after a kill or a full disk."""

    def __init__(self, path: Path, threads: int | None = None, run: str | None = None) -> None:
        """A live `run`'s video stays in fragments. Any other is an ordinary MP4 once closed."""
        self._path = path
        self._run = run
        self._sink: Sink | None = None
        self._failed = False
        self._pending = _Pending()
        self._container = av.open(self._pending, "w", format="mp4", options=_FRAGMENTED)
        self._container.metadata["comment"] = f"{VIDEO_TAG} {run}" if run else VIDEO_TAG
        self._encoder = Encoder(self._container, {"preset": "superfast", "crf": "25"}, threads)

    @property
    def size(self) -> int:
        return self._sink.size if self._sink else 0

    def write(self, image: Image, time: float) -> None:
        with self._saving():
            self._container.mux(self._encoder.encode(image, time))

    def close(self) -> None:
        try:
            if self._encoder.size and not self._failed:
                with self._saving():
                    self._container.mux(self._encoder.flush())
                    self._container.close()
        finally:
            with suppress(av.FFmpegError):
                self._container.close()
            if self._sink:
                self._sink.close()
        if self._sink and not self._failed and not self._run and self._path.is_file():
            self._defragment()

    @contextmanager
    def _saving(self) -> Iterator[None]:
        """Around FFmpeg's work. The file is first touched when some of it has succeeded."""
        self._failed = True
        try:
            yield
        except av.FFmpegError as error:
            raise OutputError(f"cannot write {self._path}: {error.strerror}") from error
        self._sink = self._sink or Sink(self._path)
        self._sink.put(self._pending.take())
        self._failed = False

    def _defragment(self) -> None:
        try:
            with atomic(self._path) as draft, av.open(f"file:{self._path}") as old:
                draft.touch()
                draft.chmod(self._path.stat().st_mode)
                remux(draft, old.streams.video[0], (p for p in old.demux() if p.size))
        except (OutputError, av.FFmpegError) as error:
            log.warning("%s is whole, but stays a fragmented MP4: %s", self._path, error)
