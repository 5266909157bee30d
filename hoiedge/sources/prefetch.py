"""Decoding in a thread of its own, while the caller works on earlier frames."""

import math
from collections import deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor

from hoiedge.core.pixels import Frame, LazyImage

_BYTES_AHEAD = 48 << 20
_FRAMES_AHEAD = 16


def frames_ahead(frame: Frame, sharers: int = 1) -> int:
    """How many such frames a queue may hold."""
    return min(_FRAMES_AHEAD, 1 + _BYTES_AHEAD // sharers // math.prod(frame.pixels.shape))


def prefetched(
    frames: Generator[Frame, None, None], sharers: int = 1
) -> Generator[Frame, None, None]:
    """The same frames, and the same error at the same place. None is ever dropped.

    `sharers` is how many are read at once, and so share the memory for frames read ahead.
    """
    used = deque([True], maxlen=2)

    def read() -> Frame | None:
        frame = next(frames, None)
        # While frame after frame is looked at, this thread takes on their conversion too.
        if frame and isinstance(frame.pixels, LazyImage) and all(used.copy()):
            frame.pixels.convert()
        return frame

    decoder = ThreadPoolExecutor(1, thread_name_prefix="hoiedge-decode")
    pending = deque([decoder.submit(read)])
    try:
        while (frame := pending.popleft().result()) is not None:
            depth = frames_ahead(frame, sharers)
            pending.extend([decoder.submit(read) for _ in range(depth - len(pending))])
            yield frame
            used.append(not isinstance(frame.pixels, LazyImage) or frame.pixels.used)
    finally:
        decoder.shutdown(cancel_futures=True)
        frames.close()
