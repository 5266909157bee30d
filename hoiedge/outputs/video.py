"""H.264 in MP4, as browsers play it, with each frame at its own time."""

from fractions import Fraction
from pathlib import Path

import av
import cv2
from av.video.reformatter import ColorRange, Colorspace

from hoiedge.core.arrays import Image
from hoiedge.core.scaling import scaled
from hoiedge.outputs.paths import writing

_TICK = Fraction(1, 90000)
_FRAGMENTED = {
    "movflags": "+empty_moov+default_base_moof+skip_trailer",
    "frag_duration": "1000000",
    "flush_packets": "1",
}


class VideoWriter:
    def __init__(self, path: Path, threads: int | None = None, live: bool = False) -> None:
        """A `live` video is written in fragments, so that it plays even after a power cut."""
        self._path = path
        self._threads = threads
        self._size: tuple[int, int] | None = None
        self._ticks, self._step = -1, round(1 / _TICK / 30)
        with writing(path):
            path.write_bytes(b"")  # FFmpeg would find a bad path only at the first frame
            options = _FRAGMENTED if live else {"movflags": "+faststart"}
            self._container = av.open(f"file:{path}", "w", format="mp4", options=options)
        self._stream = self._container.add_stream(
            "libx264", 30, {"preset": "superfast", "crf": "25"}
        )

    def write(self, image: Image, time: float) -> None:
        if self._size is None:
            self._size = image.shape[1], image.shape[0]
            self._configure(*self._size)
        if image.shape[1::-1] != self._size:
            image = scaled(image, *self._size)
        if self._size[0] % 2 or self._size[1] % 2:  # 4:2:0 needs even sides
            padding = 0, self._size[1] % 2, 0, self._size[0] % 2
            image = cv2.copyMakeBorder(image, *padding, cv2.BORDER_REPLICATE)
        planes: Image = cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420)
        frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
        ticks = max(self._ticks + 1, round(time / _TICK))
        if self._ticks >= 0:
            self._step = ticks - self._ticks
        frame.pts, frame.time_base, self._ticks = ticks, _TICK, ticks
        self._encode(frame)

    def _configure(self, width: int, height: int) -> None:
        codec = self._stream.codec_context
        codec.width, codec.height, codec.pix_fmt = width + width % 2, height + height % 2, "yuv420p"
        codec.time_base = self._stream.time_base = _TICK
        codec.thread_count = self._threads or 0
        codec.max_b_frames = 0
        # What OpenCV's conversion gives. Untagged, players would assume another for HD.
        codec.colorspace, codec.color_range = Colorspace.ITU601, ColorRange.MPEG

    def _encode(self, frame: av.VideoFrame | None) -> None:
        with writing(self._path):
            for packet in self._stream.encode(frame):
                packet.duration = self._step  # the container uses it for the last frame alone
                self._container.mux(packet)

    def close(self) -> None:
        try:
            if self._size:
                self._encode(None)
        finally:
            with writing(self._path):
                self._container.close()
