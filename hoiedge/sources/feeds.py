"""Recordings behind a camera's interface: `take` gives a frame or a status, and `close` ends it."""

from collections.abc import Generator
from contextlib import closing
from threading import Event, Thread

from hoiedge.core.files import as_text
from hoiedge.core.pixels import Frame
from hoiedge.errors import InputError
from hoiedge.results import Status
from hoiedge.sources.inbox import Inbox


class FileFeed:
    """Its `take` waits, so that files take their turns in a fixed order."""

    def __init__(self, frames: Generator[Frame, None, None], name: str) -> None:
        self._frames = frames
        self._name = name
        self.close = frames.close

    def take(self) -> Frame | Status:
        try:
            return next(self._frames, Status("ended"))
        except InputError as error:
            return Status("failed", as_text(str(error)))
        except Exception as error:  # whatever a decoder raises, the other sources go on
            return Status("failed", f"{self._name} cannot be decoded: {describe(error)}")

    def play_into(self, inbox: Inbox) -> Status:
        """Hand over every frame, and return the final status."""
        with closing(self):
            while not inbox.closed.is_set():
                if isinstance(item := self.take(), Status):
                    return item
                inbox.append(item)
        return Status("ended")


class PipeFeed:
    """Read in a thread, since a silent writer must hold up neither other sources nor a stop."""

    def __init__(self, feed: FileFeed, wake: Event) -> None:
        self._inbox = inbox = Inbox(wake)
        self.take = inbox.take
        self._thread = Thread(
            target=lambda: inbox.tell(feed.play_into(inbox)), name="hoiedge-pipe", daemon=True
        )
        self._thread.start()

    def close(self) -> None:
        self._inbox.close()
        self._thread.join(0.2)  # a read from a silent pipe cannot be cut short


def describe(error: Exception) -> str:
    """Not the error's own text, in which FFmpeg quotes the address with its password."""
    return getattr(error, "strerror", None) or type(error).__name__
