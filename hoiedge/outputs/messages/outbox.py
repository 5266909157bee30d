"""Delivery in order, from a thread of its own, so that a dead receiver holds nothing up."""

import logging
import math
import time
from threading import Thread
from typing import Protocol

import msgspec

from hoiedge.errors import OutputError
from hoiedge.events import Event
from hoiedge.outputs.receiver import Receiver, Row
from hoiedge.outputs.run import Run

log = logging.getLogger(__name__)

TIMEOUT = 10.0
"""Seconds for a receiver to confirm a message."""
_FIRST_DELAY, _MAX_DELAY = 0.1, 2.0
_GRACE = 2.0
"""Seconds for the last messages. A recording's run waits for as long as they are being taken."""


class Undelivered(Exception):
    """Its text is the reason, and never holds any of the address."""


class Rejected(Undelivered):
    """The receiver objects to this very message, so another try would block all the others."""


def reason(error: BaseException) -> str:
    """The system's own words for the cause, since a library's may quote the address."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, TimeoutError):
            return "it does not answer"
        if isinstance(cause, OSError) and cause.strerror:
            return cause.strerror
        cause = cause.__cause__ or cause.__context__
    return type(error).__name__


class Channel(Protocol):
    name: str
    """Its address, without any secret."""

    def send(self, moment: str, body: bytes) -> None:
        """Returns once the receiver has confirmed it."""

    def keep_alive(self) -> None:
        """Called about once a second while there is nothing to send."""

    def check(self) -> None:
        """Tries the connection, and sends no message."""

    def close(self) -> None: ...


class Outbox(Receiver):
    def __init__(self, run: Run, channel: Channel) -> None:
        self._run, self._channel = run, channel
        name, taken = channel.name, {backlog.name for backlog in run.backlogs}
        while name in taken:  # two addresses that differ only in a secret
            name += "+"
        self._backlog = run.backlog(name)
        self._deadline = math.inf
        self._thread = Thread(target=self._work, name="hoiedge-outbox", daemon=True)
        self._thread.start()

    def started(self, event: Event, row: Row) -> None:
        self._add("start", row)

    def ended(self, event: Event, row: Row) -> None:
        self._add("end", row)

    def cut_off(self, row: Row) -> None:
        self._add("end", row)

    def close(self) -> None:
        journal, backlog = self._run.journal, self._backlog
        with journal.changed:
            self._deadline = time.monotonic() + _GRACE
            journal.changed.notify_all()
        self._thread.join()
        if journal.is_kept and backlog.rows:
            log.warning("%s: %d messages wait for the next run", backlog.name, len(backlog.rows))
        elif not self._run.name and (lost := len(backlog.rows) + backlog.dropped):
            cause = f": {backlog.fault}" if backlog.fault else ""
            raise OutputError(f"{lost} messages were not delivered to {backlog.name}{cause}")

    def _add(self, moment: str, row: Row) -> None:
        self._backlog.add(f"{row['id']} {moment}", row | {"moment": moment})

    def _work(self) -> None:
        journal, backlog, delay = self._run.journal, self._backlog, _FIRST_DELAY
        while time.monotonic() < self._deadline:
            with journal.changed:
                first = next(iter(backlog.rows.items()), None)
            if not first and self._deadline < math.inf:
                break
            try:
                self._deliver(*first) if first else self._channel.keep_alive()
            except Undelivered as error:
                if not backlog.fault:
                    log.warning("%s: %s; trying again", backlog.name, error)
                backlog.fault, delay = str(error), min(2 * delay, _MAX_DELAY)
                with journal.changed:
                    journal.changed.wait_for(lambda: self._deadline < math.inf, delay)
                time.sleep(_FIRST_DELAY)
                continue
            if backlog.fault:
                log.info("%s: connected", backlog.name)
            backlog.fault, delay = "", _FIRST_DELAY
            with journal.changed:
                journal.changed.wait_for(lambda: backlog.rows or self._deadline < math.inf, 1)
        self._channel.close()

    def _deliver(self, key: str, row: Row) -> None:
        journal = self._run.journal
        try:
            self._channel.send(row["moment"], msgspec.json.encode(row))
        except Rejected as error:
            with journal.transaction():
                self._backlog.drop(key, str(error))
        else:
            with journal.transaction():
                self._backlog.done(key)
        if self._deadline < math.inf and not journal.is_kept:
            self._deadline = time.monotonic() + _GRACE
