"""From decoded frames to the pictures that a player would show."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import groupby
from threading import Lock

import av
import cv2
import numpy as np
from av.filter import Graph
from av.video.reformatter import VideoReformatter

from hoiedge.core.arrays import Image
from hoiedge.core.pixels import LazyImage, Pixels, check_size
from hoiedge.sources.hdr import HLG, PQ, tone_map

_UNSPECIFIED, _RESERVED, _LAST_MATRIX = 2, 3, 17
"""Colour tags, as numbered by H.273."""


class Upright:
    """A decoded frame as BGR: square pixels, standard dynamic range, and turned as tagged."""

    def __init__(self, pixel_aspect: float) -> None:
        self._pixel_aspect = pixel_aspect
        self._converter = VideoReformatter()
        self._converting = Lock()
        self._layout: tuple[object, ...] = ()
        self._shape: tuple[int, ...] = ()

    def lazily(self, frame: av.VideoFrame) -> Pixels:
        """The first frame of each kind is converted at once, which shows its size or its fault."""
        turn = frame.side_data.get("DISPLAYMATRIX")
        tags = frame.colorspace, frame.color_range, frame.color_trc, turn and bytes(turn)
        if (layout := (frame.width, frame.height, frame.format.name, *tags)) == self._layout:
            return LazyImage(self._shape[1], self._shape[0], lambda: self(frame))
        image = self(frame)
        self._layout, self._shape = layout, image.shape
        return image

    def __call__(self, frame: av.VideoFrame) -> Image:
        width = max(1, round(frame.width * self._pixel_aspect))
        check_size(width, frame.height, "a frame")
        transfer = frame.color_trc
        # The converter uses neither of these two tags, yet on PyAV 17 it refuses some values.
        frame.color_trc = frame.color_primaries = _UNSPECIFIED
        if frame.colorspace == _RESERVED or frame.colorspace > _LAST_MATRIX:
            frame.colorspace = _UNSPECIFIED
        with self._converting:  # by the thread that decodes, or the one that looks
            converted = self._converter.reformat(frame, width, format="bgr24", threads=1)
        image: Image = converted.to_ndarray()
        if _is_interlaced(frame):
            # A live frame cannot wait for the next, as `deinterlaced` does; one field stands in.
            image = cv2.resize(image[::2], (width, frame.height))
        if transfer in (PQ, HLG):
            image = tone_map(image, transfer)
        if (tag := frame.side_data.get("DISPLAYMATRIX")) is None:
            return image
        # The matrix takes (x, y) to (ax + cy, bx + dy).
        a, b, _, c, d = np.frombuffer(bytes(tag), np.int32)[:5].tolist()
        if abs(b) > abs(a):
            image, a, d = cv2.transpose(image), c, b
        if a < 0 or d < 0:
            image = cv2.flip(image, -1 if a < 0 and d < 0 else int(a < 0))
        return image


def deinterlaced(frames: Iterable[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    """One frame for each, at the same time. Progressive frames pass untouched."""
    for layout, run in groupby(
        frames, lambda f: _is_interlaced(f) and (f.width, f.height, f.format.name, f.time_base)
    ):
        yield from _filtered(run, *layout) if layout else run  # noqa: B031


def _is_interlaced(frame: av.VideoFrame) -> bool:
    # An interlaced PNG has the flag too, but its rows were all taken at one time.
    return frame.interlaced_frame and frame.format.name.startswith(("yuv", "yuyv", "uyvy", "nv"))


def _filtered(
    frames: Iterable[av.VideoFrame], width: int, height: int, pixels: str, unit: Fraction | None
) -> Iterator[av.VideoFrame]:
    graph = Graph()
    source = f"video_size={width}x{height}:pix_fmt={pixels}:time_base={unit or 1}"
    nodes = graph.add("buffer", source), graph.add("bwdif", "send_frame"), graph.add("buffersink")
    graph.link_nodes(*nodes).configure()
    for count, frame in enumerate(frames):
        graph.vpush(frame)
        if count:  # the filter holds one frame back
            yield graph.vpull()
    graph.vpush(None)
    yield graph.vpull()
