"""Device memory and the page-locked host memory through which it is copied."""

import math
import weakref
from collections import defaultdict, deque
from typing import Any

import numpy as np

from hoiedge.backends.signature import Shape
from hoiedge.backends.tensorrt.gpu import Gpu
from hoiedge.core.arrays import Array

_SMALLEST = 256


class Buffer:
    def __init__(self, gpu: Gpu, size: int, held: list[Any]) -> None:
        self._cuda, self._size, self._held = gpu.cuda, size, held
        held.append(allocation := self._cuda.mem_alloc(size))
        self.address = int(allocation)
        self._pinned: weakref.ref[Array] | None = None

    def pinned(self) -> Array:
        """As many bytes on the host. A tensor that stays on the device never asks for them."""
        memory = self._pinned() if self._pinned else None
        if memory is None:
            self._held.append(memory := self._cuda.pagelocked_empty(self._size, np.uint8))
            self._pinned = weakref.ref(memory)
        return memory


class Pool:
    """Buffers in powers of two, each allocated once and then lent again and again.

    Lending, where each engine might own its buffers, lets a tensor outlive the run that made it
    while another thread runs the same engine. It also takes the memory that scenes really need,
    not that of the greatest profile.
    """

    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu
        self._free: defaultdict[int, deque[Buffer]] = defaultdict(deque)
        self._held: list[Any] = []
        gpu.keep(self, self._held)

    def take(self, size: int) -> Buffer:
        try:
            return self._free[size].pop()
        except IndexError:
            return Buffer(self.gpu, size, self._held)

    def give_back(self, size: int, buffer: Buffer) -> None:
        self._free[size].append(buffer)


class DeviceTensor:
    """A tensor in a borrowed buffer, which goes back with the last reference to it.

    Whoever queues work on it must hold it until that work is done.
    """

    def __init__(self, pool: Pool, shape: Shape, dtype: np.dtype[Any]) -> None:
        self.shape, self.dtype = shape, dtype
        self._gpu = pool.gpu
        self._bytes = math.prod(shape) * dtype.itemsize
        size = max(_SMALLEST, 1 << (self._bytes - 1).bit_length())
        self._buffer = pool.take(size)
        self.address = self._buffer.address
        weakref.finalize(self, pool.give_back, size, self._buffer)

    def _staged(self) -> Array:
        return self._buffer.pinned()[: self._bytes]

    def upload(self, values: Array, stream: Any) -> None:
        staged = self._staged()
        np.copyto(staged.view(self.dtype).reshape(self.shape), values, casting="same_kind")
        self._gpu.cuda.memcpy_htod_async(self.address, staged, stream)

    def download(self, stream: Any) -> None:
        self._gpu.cuda.memcpy_dtoh_async(self._staged(), self.address, stream)

    def downloaded(self) -> Array:
        """The caller's own copy, once the stream has been synchronised."""
        return np.array(self._staged().view(self.dtype).reshape(self.shape))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        values = np.empty(self.shape, self.dtype)
        with self._gpu.current():
            self._gpu.cuda.memcpy_dtoh(values, self.address)
        return np.asarray(values, dtype)
