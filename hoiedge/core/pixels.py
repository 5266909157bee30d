"""Frames: their limit in size, and the pixel formats in which an application may hand them over."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from hoiedge.core.arrays import Image
from hoiedge.errors import InputError, UsageError

MAX_PIXELS = 1 << 27
"""Per frame: four times 8K video, and more than a 108-megapixel photo."""
_TO_BGR = {"bgr": None, "rgb": cv2.COLOR_RGB2BGR, "nv12": cv2.COLOR_YUV2BGR_NV12}


class LazyImage:
    """A picture that is converted to BGR only if somebody looks at it."""

    def __init__(self, width: int, height: int, convert: Callable[[], Image]) -> None:
        self.shape = height, width, 3
        self.used = False
        """Whether `as_image` has been asked for it."""
        self._content: Image | Callable[[], Image] = convert

    def convert(self) -> Image:
        if callable(content := self._content):
            content = self._content = content()  # which lets go of the decoder's buffer
        return content


Pixels = Image | LazyImage


def as_image(pixels: Pixels) -> Image:
    if not isinstance(pixels, LazyImage):
        return pixels
    pixels.used = True
    return pixels.convert()


@dataclass(frozen=True)
class Frame:
    index: int
    time: float
    pixels: Pixels
    captured: float | None = None
    """For a live source, in seconds since the Unix epoch."""
    standalone: bool = False
    """It is a photo among unrelated ones, so nothing carries over from one to the next."""

    @property
    def image(self) -> Image:
        return as_image(self.pixels)


def check_size(width: int, height: int, name: object) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{name} is {width}x{height}; the limit is {MAX_PIXELS:,} pixels a frame")


def checked_size(frame: object, pixel_format: str) -> tuple[int, int]:
    """The picture's width and height, if the array is a frame in that format."""
    if not isinstance(pixel_format, str) or pixel_format not in _TO_BGR:
        raise UsageError(f"unknown pixel format {pixel_format!r}; choose from {', '.join(_TO_BGR)}")
    if isinstance(frame, LazyImage):
        return frame.shape[1], frame.shape[0]
    if not isinstance(frame, np.ndarray):
        raise UsageError(f"a frame must be a NumPy array, not {type(frame).__name__}")
    if pixel_format == "nv12":
        shape = "(height * 3 / 2, width), with an even height and width"
        fits = frame.ndim == 2 and frame.shape[0] % 3 == 0 and frame.shape[1] % 2 == 0
    else:
        shape = "(height, width, 3)"
        fits = frame.ndim == 3 and frame.shape[2] == 3
    if frame.dtype != np.uint8 or not fits or not frame.size:
        raise UsageError(
            f"a frame must be {pixel_format.upper()} uint8 of shape {shape}, "
            f"not {frame.dtype} of shape {frame.shape}"
        )
    rows, width = frame.shape[:2]
    height = rows * 2 // 3 if pixel_format == "nv12" else rows
    check_size(width, height, "the frame")
    return width, height


def to_bgr(frame: Pixels, pixel_format: str) -> Image:
    """BGR is returned as it is. NV12 is read as BT.601 with limited range."""
    code, image = _TO_BGR[pixel_format], as_image(frame)
    return image if code is None else cv2.cvtColor(image, code)


def spread_frames(video: Iterable[Frame], count: int) -> list[Image]:
    """At most `count`, spread evenly through the video, with only a few in memory at a time."""
    kept: list[Image] = []
    stride = 1
    for index, frame in enumerate(video):
        if index % stride == 0:
            kept.append(frame.image)
        if len(kept) == 2 * count:
            kept, stride = kept[::2], 2 * stride
    count = min(count, len(kept))
    return [kept[(2 * k + 1) * len(kept) // (2 * count)] for k in range(count)]
