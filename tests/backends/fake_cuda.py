"""A mock of `pycuda.driver` that is stricter than a GPU.

Work on a stream happens only when the stream is synchronised, so whatever reads too early, or
reuses a buffer too early, fails or gets rubbish. Every public name is one of the real package's.
"""

import threading
import weakref

import numpy as np


class Error(Exception):
    pass


class _State(threading.local):
    depth = 0


_state = _State()
_memory = weakref.WeakValueDictionary()
_streams = weakref.WeakValueDictionary()
_busy = []
"""Host memory with a copy queued."""
_counts = {}
_lock = threading.Lock()
_RUBBISH = 0xFF  # NaN as a float, -1 as an integer


def _count(what, amount=1):
    with _lock:
        _counts[what] = _counts.get(what, 0) + amount
        return _counts[what]


def _need_context():
    assert _state.depth, "no CUDA context is current in this thread"


def _bytes_at(address, size):
    found = _memory[address]._bytes
    assert size <= len(found), "past the end of an allocation"
    return found[:size]


def _launch(stream_handle, regions, work):
    """`work` gets the bytes at each address and size, by name, and names those that it wrote."""
    _streams[stream_handle]._queue.append(
        lambda: work({name: _bytes_at(*region) for name, region in regions.items()})
    )


def init():
    pass


class Context:
    def push(self):
        _state.depth += 1

    @staticmethod
    def pop():
        _need_context()
        _state.depth -= 1


class Device:
    def __init__(self, ordinal):
        assert ordinal == 0

    def name(self):
        return "Test GPU"

    def compute_capability(self):
        return 8, 7

    def total_memory(self):
        return 8 << 30

    def retain_primary_context(self):
        return Context()


class _Owned:
    def __del__(self):
        if not _state.depth:
            _count("dropped without a context")


class DeviceAllocation(_Owned):
    def __init__(self, size):
        self._address = _count("allocations") << 32
        self._bytes = np.full(size, _RUBBISH, np.uint8)
        _memory[self._address] = self

    def __int__(self):
        return self._address


class Stream(_Owned):
    def __init__(self):
        _need_context()
        self._queue = []
        self._handle = _count("streams")
        _streams[self._handle] = self

    @property
    def handle(self):
        return self._handle

    def synchronize(self):
        _need_context()
        queue, self._queue = self._queue, []
        for work in queue:
            work()


class _Pinned(np.ndarray):
    def __getitem__(self, key):
        plain = np.asarray(self)
        assert not any(np.may_share_memory(plain, other) for other in list(_busy)), (
            "host memory was used before its stream was synchronised"
        )
        return super().__getitem__(key)


def mem_alloc(size):
    _need_context()
    assert size > 0
    return DeviceAllocation(size)


def pagelocked_empty(shape, dtype):
    _need_context()
    _count("allocations")
    return np.full(shape, _RUBBISH, dtype).view(_Pinned)


def _queue_copy(host, stream, copy):
    _need_context()
    assert isinstance(host, _Pinned), "a copy is asynchronous only with page-locked memory"
    assert host.flags.c_contiguous
    plain = np.asarray(host).reshape(-1).view(np.uint8)
    _busy.append(plain)

    def work():
        copy(plain)
        with _lock:
            del _busy[next(k for k, other in enumerate(list(_busy)) if other is plain)]

    stream._queue.append(work)
    return plain


def memcpy_htod_async(dest, src, stream):
    _count("bytes up", src.nbytes)
    _queue_copy(src, stream, lambda host: np.copyto(_bytes_at(dest, len(host)), host))


def memcpy_dtoh_async(dest, src, stream):
    _count("bytes down", dest.nbytes)
    _queue_copy(dest, stream, lambda host: np.copyto(host, _bytes_at(src, len(host))))[:] = _RUBBISH


def memcpy_dtoh(dest, src):
    _need_context()
    _count("bytes down", dest.nbytes)
    dest.reshape(-1).view(np.uint8)[:] = _bytes_at(src, dest.nbytes)
