"""What a run prints on standard output."""

import logging
from collections.abc import Collection
from datetime import datetime

from rich.console import Console
from rich.text import Text

from hoiedge.core.pixels import Pixels
from hoiedge.events import Event
from hoiedge.outputs.receiver import Receiver, Row
from hoiedge.outputs.summary import Summary
from hoiedge.results import Result, Status

log = logging.getLogger(__name__)


class Terminal(Receiver):
    def __init__(self, quiet: bool, spatial: Collection[str]) -> None:
        """`spatial` names the sources whose spatial events were asked for."""
        self._console, self._spatial = Console(quiet=quiet), spatial
        self._summaries: dict[str, Summary] = {}
        self._warned: set[str] = set()

    def frame(self, pixels: Pixels, result: Result) -> None:
        name = result.source
        if name not in self._summaries:
            self._summaries[name] = Summary(name, name in self._spatial)
        if result.keyframe:
            self._summaries[name].note(result)
        if result.truncated and name not in self._warned:
            self._warned.add(name)
            log.warning(
                "%s: too many pairs at %.1f s; only the nearest are scored", name, result.time
            )

    def started(self, event: Event, row: Row) -> None:
        """A camera's table would come only when it is stopped, so its verbs are told at once."""
        wanted = not event.is_spatial or event.source in self._spatial
        if event.captured and not event.horizon and wanted:
            when = datetime.fromtimestamp(event.captured)
            line = f"{when:%Y-%m-%d %H:%M:%S} {event.source}: {event.text}"
            self._console.print(Text(line), soft_wrap=True)

    def ended(self, event: Event, row: Row) -> None:
        if summary := self._summaries.get(event.source):
            summary.add(event)

    def changed(self, name: str, status: Status) -> None:
        if status.state in ("ended", "failed") and (summary := self._summaries.pop(name, None)):
            summary.show(self._console)
