"""The hand-over from a source's thread to the thread that runs the pipeline."""

from collections import deque
from collections.abc import Callable
from threading import Condition, Event

from hoiedge.core.pixels import Frame
from hoiedge.results import Status

_RECORDED_AHEAD = 4


Pending = Callable[[], Frame]
"""A frame whose conversion to BGR is put off, so that a dropped one costs nothing."""


class Inbox:
    """Frames and statuses in order. Every arrival sets `wake`, which several inboxes may share."""

    def __init__(self, wake: Event) -> None:
        self.closed = Event()
        self._wake = wake
        self._items: deque[Pending | Status] = deque()
        self._changed = Condition()

    def replace(self, frame: Pending) -> None:
        """For live frames: one that is still waiting is dropped."""
        with self._changed:
            if self._items and not isinstance(self._items[-1], Status):
                self._items.pop()
            self._items.append(frame)
        self._wake.set()

    def append(self, frame: Frame) -> None:
        """For recorded frames: waits for room."""
        with self._changed:
            self._changed.wait_for(
                lambda: len(self._items) < _RECORDED_AHEAD or self.closed.is_set()
            )
            self._items.append(lambda: frame)
        self._wake.set()

    def tell(self, status: Status) -> None:
        with self._changed:
            if status.state == "lost":  # whatever is waiting is from before the outage
                self._items.clear()
            self._items.append(status)
        self._wake.set()

    def take(self) -> Frame | Status | None:
        with self._changed:
            item = self._items.popleft() if self._items else None
            self._changed.notify()
        return item() if callable(item) else item

    def close(self) -> None:
        with self._changed:
            self.closed.set()
            self._changed.notify()
