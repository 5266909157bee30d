"""What is wrong with labels, gathered so that one run reports all of it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from hoiedge.errors import InputError, UsageError

log = logging.getLogger(__name__)

_SHOWN = 20


class Faults:
    def __init__(self, skip: bool = False) -> None:
        """With `skip`, what is bad is left out with a warning, and the work goes on."""
        self._skip = skip
        self._found: list[str] = []

    def add(self, place: str, fault: object) -> None:
        self._found.append(f"{place}: {str(fault).removeprefix(f'{place}: ')}")

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        """Bad input ends the block, and is noted."""
        try:
            yield
        except (InputError, UsageError, msgspec.DecodeError) as fault:
            self.add(place, fault)

    def report(self) -> None:
        found, self._found = self._found, []
        if not found:
            return
        more = [f"and {len(found) - _SHOWN} more"] if len(found) > _SHOWN else []
        listed = "".join(f"\n  {line}" for line in (*found[:_SHOWN], *more))
        if not self._skip:
            raise InputError(f"bad labels; mend them, or leave them out with --skip-bad:{listed}")
        log.warning("leaving out bad labels:%s", listed)
