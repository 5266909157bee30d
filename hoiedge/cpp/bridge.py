"""What the C++ library calls. Its structs arrive as tuples, as src/writing.cpp packs them."""

from collections.abc import Iterator
from itertools import chain
from threading import Lock
from types import SimpleNamespace
from typing import Any

import numpy as np

from hoiedge.core.arrays import Floats, Image
from hoiedge.core.pixels import check_size
from hoiedge.errors import UsageError
from hoiedge.pipeline import Pipeline
from hoiedge.results import HEATMAP_SIZE, JOINTS, Entity, Gaze, Result
from hoiedge.sources.prefetch import prefetched
from hoiedge.sources.recorded import read_frames
from hoiedge.stream import Stream
from hoiedge.zones import Zone

_Struct = tuple[Any, ...]
_FORMATS = ("bgr", "rgb", "nv12")
_MAX_STRIDE = 1 << 30


class HostPipeline:
    def __init__(self, settings: dict[str, Any]) -> None:
        settings["activities"] = dict(settings["activities"])
        self._pipeline = Pipeline(**{k: v for k, v in settings.items() if v not in ("", ())})

    def device(self) -> str:
        return self._pipeline.device

    def stream(self, name: str, zones: tuple[_Struct, ...]) -> "HostStream":
        return HostStream(self._pipeline.stream(name, zones=[Zone(*zone) for zone in zones]))

    def run(self, source: str) -> Iterator[Result]:
        return self._pipeline.run(source)


class HostStream:
    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        # A C++ mutex would deadlock with a host that holds Python's lock while it calls.
        self._turn = Lock()

    def push(self, frame: _Struct, entities: tuple[_Struct, ...] | None = None) -> Result:
        address, width, height, stride, format_number, time, chroma = frame
        pixel_format = _FORMATS[format_number]
        image = _image(address, width, height, stride, pixel_format, chroma)
        given = None if entities is None else map(_entity, entities)
        with self._turn:
            return self._stream.push(image, time, given, pixel_format)

    def reset(self) -> None:
        with self._turn:
            self._stream.reset()


class HostVideo:
    def __init__(self, path: str) -> None:
        frames = prefetched(read_frames(path))
        self._frames = chain([next(frames)], frames)  # so that it is the constructor that throws
        self._turn = Lock()

    def next(self) -> _Struct | None:
        """The address, width, height, stride and time of a frame that is kept until the next."""
        with self._turn:
            self._frame = frame = next(self._frames, None)
        if frame is None:
            return None
        height, width = frame.image.shape[:2]
        return frame.image.ctypes.data, width, height, frame.image.strides[0], frame.time


def _image(
    address: int, width: int, height: int, stride: int, pixel_format: str, chroma: int
) -> Image:
    if not address or width < 1 or height < 1:
        raise UsageError(f"a frame needs pixels, not {width}x{height} at the address {address:#x}")
    check_size(width, height, "the frame")
    row = width if pixel_format == "nv12" else 3 * width
    stride = stride or row
    if not row <= stride <= _MAX_STRIDE:
        raise UsageError(f"the stride is {stride} bytes, but a row of this frame takes {row}")
    if pixel_format != "nv12":
        return _view(address, (height, width, 3), (stride, 3, 1))
    if width % 2 or height % 2:
        raise UsageError(f"an NV12 frame has an even width and height, unlike {width}x{height}")
    if chroma in (0, address + stride * height):
        return _view(address, (height * 3 // 2, width), (stride, 1))
    planes = ((address, height), (chroma, height // 2))
    return np.concatenate([_view(start, (rows, width), (stride, 1)) for start, rows in planes])


def _view(address: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> Image:
    """The host's memory as a read-only array."""
    layout = {"data": (address, True), "shape": shape, "strides": strides, "typestr": "|u1"}
    return np.asarray(SimpleNamespace(__array_interface__={**layout, "version": 3}))


def _entity(struct: _Struct) -> Entity:
    number, label, box, score, head, gaze, left, right, skeleton = struct
    if gaze:
        point, direction, heatmap, *rest = gaze
        heatmap = _floats("heatmap", heatmap, HEATMAP_SIZE, HEATMAP_SIZE)
        gaze = Gaze(point, direction, heatmap, *rest)
    skeleton = _floats("skeleton", skeleton, len(JOINTS), 4)
    return Entity(number, label, box, score, head, gaze, (left, right), skeleton)


def _floats(name: str, values: bytes, rows: int, columns: int) -> Floats | None:
    if not values:
        return None
    flat = np.frombuffer(values, np.float32)
    if flat.size != rows * columns:
        raise UsageError(f"a {name} has {rows} rows of {columns} numbers, not {flat.size} in all")
    return flat.reshape(rows, columns)
