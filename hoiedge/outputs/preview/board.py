"""What the page shows. Viewers' threads draw the live pictures, and only when they ask."""

from collections import deque
from collections.abc import Sequence
from threading import Lock
from time import monotonic
from typing import Any

from hoiedge.core.pixels import Pixels
from hoiedge.events import Event
from hoiedge.outputs.drawing import draw
from hoiedge.outputs.pictures import focused, jpeg, shrunk
from hoiedge.outputs.receiver import Receiver, Row
from hoiedge.results import Result, Status
from hoiedge.sources.source import Source

_LONG_SIDE, _THUMBNAIL_SIDE = 960, 400
_PICTURE_PERIOD = 0.1
"""Seconds for which one picture serves all viewers, however many there are."""
_MAX_EVENTS, _MAX_RECENT = 12, 6
_FPS_SPAN = 3.0


class Tile:
    """One source."""

    def __init__(self, source: Source, footage: bool) -> None:
        self._source = source
        self._footage = footage
        self._status = Status("connecting")
        self._latest: tuple[Pixels, Result] | None = None
        self._events: dict[object, Event] = {}
        self._recent: deque[tuple[Row, bytes]] = deque(maxlen=_MAX_RECENT)
        self._times: deque[float] = deque(maxlen=256)
        self._drawing = Lock()
        self._picture: tuple[float, Result, bytes] | None = None

    def show(self, pixels: Pixels, result: Result) -> None:
        self._latest = pixels, result
        self._times.append(monotonic())

    def change(self, status: Status) -> None:
        self._status = status
        if status.state != "running":  # an old picture would pass for the present
            self._latest = self._picture = None
            self._times.clear()

    def started(self, event: Event, row: Row) -> None:
        self._events[event.key] = event
        if self._latest and not event.is_spatial and not event.horizon:
            pixels, result = self._latest
            picture = self._draw(pixels, focused(result, event), _THUMBNAIL_SIDE)
            self._recent.appendleft((row, picture))

    def ended(self, event: Event) -> None:
        self._events.pop(event.key, None)

    def describe(self) -> dict[str, Any]:
        status, latest, now = self._status, self._latest, monotonic()
        result = latest[1] if latest else None
        times = [time for time in self._times.copy() if now - time < _FPS_SPAN]
        events = sorted(
            self._events.copy().values(),
            key=lambda e: (e.is_spatial, e.horizon, e.start),
        )
        return {
            "name": self._source.name,
            "state": status.state,
            "reason": status.reason,
            "frame": result and result.frame,
            "fps": (len(times) - 1) / (now - times[0]) if len(times) > 1 else 0,
            "load": result and result.load and result.load.to_dict(),
            "events": [
                event.to_dict() | {"seconds": result.time - event.start}
                for event in events[:_MAX_EVENTS]
                if result
            ],
            "more": max(0, len(events) - _MAX_EVENTS),
            "recent": [row for row, _ in self._recent.copy()],
        }

    def picture(self) -> bytes | None:
        """The annotated frame as JPEG."""
        with self._drawing:
            latest, kept = self._latest, self._picture
            if latest is None:
                return None
            pixels, result = latest
            if kept and (kept[1] is result or monotonic() - kept[0] < _PICTURE_PERIOD):
                return kept[2]
            encoded = self._draw(pixels, result, _LONG_SIDE)
            self._picture = monotonic(), result, encoded
            return encoded

    def thumbnail(self, id: str) -> bytes | None:
        return next((picture for row, picture in self._recent.copy() if row["id"] == id), None)

    def _draw(self, pixels: Pixels, result: Result, long_side: int) -> bytes:
        return jpeg(draw(shrunk(pixels, long_side), result, self._source.zones, self._footage))

    def close(self) -> None:
        """Waits for a viewer's thread to leave OpenCV, where the interpreter's exit would abort."""
        with self._drawing:
            self._latest = None


class Board(Receiver):
    def __init__(self, sources: Sequence[Source], footage: bool) -> None:
        self.tiles = {source.name: Tile(source, footage) for source in sources}

    def frame(self, pixels: Pixels, result: Result) -> None:
        self.tiles[result.source].show(pixels, result)

    def started(self, event: Event, row: Row) -> None:
        self.tiles[event.source].started(event, row)

    def ended(self, event: Event, row: Row) -> None:
        self.tiles[event.source].ended(event)

    def changed(self, name: str, status: Status) -> None:
        self.tiles[name].change(status)
