"""What the page shows. The pipeline only leaves references here; viewers' threads do the work."""

from collections import deque
from threading import Lock
from time import monotonic
from typing import Any

import cv2

from hoiedge.core.pixels import Pixels, as_image
from hoiedge.core.scaling import scaled
from hoiedge.events import Event
from hoiedge.outputs.drawing import draw
from hoiedge.results import SPATIAL_PREDICATES, Result, Status
from hoiedge.sources.source import Source

_LONG_SIDE = 960
_PICTURE_PERIOD = 0.1
"""Seconds for which one picture serves all viewers, however many there are."""
_MAX_EVENTS = 12
_FPS_SPAN = 3.0


class Tile:
    """One source."""

    def __init__(self, source: Source, footage: bool) -> None:
        self._source = source
        self._footage = footage
        self._status = Status("connecting")
        self._latest: tuple[Pixels, Result] | None = None
        self._events: dict[object, Event] = {}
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

    def started(self, event: Event) -> None:
        self._events[event.key] = event

    def ended(self, event: Event) -> None:
        self._events.pop(event.key, None)

    def describe(self) -> dict[str, Any]:
        status, latest, now = self._status, self._latest, monotonic()
        result = latest[1] if latest else None
        times = [time for time in self._times.copy() if now - time < _FPS_SPAN]
        events = sorted(
            self._events.copy().values(),
            key=lambda e: (e.predicate in SPATIAL_PREDICATES, e.horizon, e.start),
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
            image = draw(as_image(pixels), result, self._source.zones, self._footage)
            if (factor := _LONG_SIDE / max(result.size)) < 1:
                image = scaled(image, *(max(1, round(side * factor)) for side in result.size))
            encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()
            self._picture = monotonic(), result, encoded
            return encoded

    def close(self) -> None:
        """Waits for a viewer's thread to leave OpenCV, where the interpreter's exit would abort."""
        with self._drawing:
            self._latest = None
