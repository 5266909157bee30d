"""Decoding in a thread of its own, while the caller works on earlier frames."""

from collections import deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor

from hoiedge.core.pixels import Frame

_BYTES_AHEAD = 48 << 20
_FRAMES_AHEAD = 16


def prefetched(
    frames: Generator[Frame, None, None], sharers: int = 1
) -> Generator[Frame, None, None]:
    """The same frames, and the same error at the same place. None is ever dropped.

    `sharers` is how many are read at once, and so share the memory for frames read ahead.
    """
    decoder = ThreadPoolExecutor(1, thread_name_prefix="hoiedge-decode")
    pending = deque([decoder.submit(next, frames, None)])
    try:
        while (frame := pending.popleft().result()) is not None:
            depth = min(_FRAMES_AHEAD, 1 + _BYTES_AHEAD // sharers // frame.image.nbytes)
            pending.extend(
                [decoder.submit(next, frames, None) for _ in range(depth - len(pending))]
            )
            yield frame
    finally:
        decoder.shutdown(cancel_futures=True)
        frames.close()
