"""What the receivers of one run share."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from datetime import date

from hoiedge.errors import OutputError
from hoiedge.outputs.journal import Backlog, Journal
from hoiedge.outputs.retention import Retention
from hoiedge.outputs.targets import Targets
from hoiedge.sources.source import Source

log = logging.getLogger(__name__)

_FAULT_MEMORY = 60.0
"""Seconds for which a failed write counts as a present fault, and is not logged again."""


class Run:
    def __init__(
        self,
        targets: Targets,
        sources: Sequence[Source],
        journal: Journal,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.targets, self.journal, self.clock = targets, journal, clock
        self.sources = {source.name: source for source in sources}
        self.name: str | None = None
        """From the first result on, if the run is live. It tells its IDs from other runs'."""
        self.retention = Retention(targets.keep_days, targets.keep_gb, clock)
        self.backlogs: list[Backlog] = []
        self.failed_writes = 0
        self._fault = ""
        self._failed = self._logged = -math.inf

    @property
    def day(self) -> date:
        return date.fromtimestamp(self.clock())

    @property
    def fault(self) -> str:
        return self._fault if time.monotonic() - self._failed < _FAULT_MEMORY else ""

    def backlog(self, name: str) -> Backlog:
        self.backlogs.append(Backlog(self.journal, name))
        return self.backlogs[-1]

    def outlive(self, error: OutputError) -> None:
        self.failed_writes += 1
        self._fault, self._failed = str(error), time.monotonic()
        if self._failed - self._logged > _FAULT_MEMORY:
            self._logged = self._failed
            log.error("error: %s; going on, and trying again", error)
