"""How long a camera may be silent before its connection counts as dead."""

from collections import deque
from time import monotonic

from hoiedge.core.clocks import LONGEST_PERIOD, MISSED_PERIODS

_PATIENCE = LONGEST_PERIOD * MISSED_PERIODS
_GAPS_NEEDED, _GAPS_KEPT = 4, 32


class Pace:
    """Until it is known, the camera is taken to be a slow one."""

    def __init__(self, least: float) -> None:
        self.heard = monotonic()
        self._least = least
        self._stamp: float | None = None
        self.forget()

    def forget(self) -> None:
        """After a silence, since the camera may only have slowed down."""
        self.limit = _PATIENCE
        """Seconds."""
        self._gaps: deque[float] = deque(maxlen=_GAPS_KEPT)

    def begin(self) -> None:
        """On a new connection."""
        self.heard, self._stamp = monotonic(), None

    def __float__(self) -> float:
        """For PyAV, whose read timeout cannot be set again, but is converted at each `demux`."""
        return float(self.limit)

    def note(self, stamp: float | None) -> None:
        """A packet came. Its timestamp counts too, since a server may open with a burst."""
        gap = monotonic() - self.heard
        if stamp is not None and self._stamp is not None and stamp - self._stamp < _PATIENCE:
            gap = max(gap, stamp - self._stamp)
        self._stamp = stamp
        self._gaps.append(gap)
        if len(self._gaps) > _GAPS_NEEDED:
            self.limit = min(_PATIENCE, max(self._least, MISSED_PERIODS * max(self._gaps)))
