"""Detections for frames that still wait their turn."""

from hoiedge.core.clocks import Cadence, Stopwatch
from hoiedge.core.pixels import Pixels, as_image
from hoiedge.core.stage import Work
from hoiedge.detection.detector import Detections, Detector
from hoiedge.detection.incremental import IncrementalDetector


class DetectionsAhead:
    """For a stream that neither skips nor reuses detections, which so depend on the frame alone."""

    def __init__(self, detector: Detector, weak: bool, rate: float, stopwatch: Stopwatch) -> None:
        self._detector = IncrementalDetector(detector, weak, reuse=False, tiled=False)
        self._cadence = Cadence(rate)
        self._stopwatch = stopwatch

    def work(self, frame: Pixels, time: float) -> Work[Detections] | None:
        """Asked for each frame in order. None if no detection falls on it."""
        return self._detect(frame, time) if self._cadence.due(time) else None

    def _detect(self, frame: Pixels, time: float) -> Work[Detections]:
        image = as_image(frame)
        with self._stopwatch.lap("detector"):
            self._detector.look(image, time)
            return (yield from self._detector.detect(image, time))
