"""The one interface of everything that receives a run's frames and events."""

from typing import Any

from hoiedge.core.pixels import Pixels
from hoiedge.events import Event
from hoiedge.results import Result, Status

Row = dict[str, Any]
"""An event as it is written and sent. Receivers may fill in cells for those after them."""


class Receiver:
    """Its methods run on the pipeline's thread, and a frame comes before the events that it caused.

    An `OutputError` ends a recording's run. A camera's run reports it and goes on. What is
    done for one event is one transaction of the run's journal.
    """

    def frame(self, pixels: Pixels, result: Result) -> None:
        pass

    def started(self, event: Event, row: Row) -> None:
        pass

    def ended(self, event: Event, row: Row) -> None:
        pass

    def cut_off(self, row: Row) -> None:
        """The end of an event that was going on when an earlier run was killed."""

    def changed(self, name: str, status: Status) -> None:
        pass

    def close(self) -> None:
        pass
