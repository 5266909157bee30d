"""One stream's use of a detector: only when the picture has changed, and only where."""

import math

import numpy as np

from hoiedge.change.activity import Activity
from hoiedge.change.feature_map import FEATURE_MAP, REFRESH, FeatureMap
from hoiedge.core.arrays import Floats, Image
from hoiedge.core.boxes import sizes
from hoiedge.core.stage import Work
from hoiedge.detection.detector import Detections, Detector, prepare
from hoiedge.detection.distant import with_small_objects

_SETTLING, _RECHECK = 5.0, 1.0
"""For these seconds after a person is lost from view, an answer stands for only these."""


class IncrementalDetector:
    """Call `look` with each frame that is due, and then `detect` unless it gave an answer."""

    def __init__(self, detector: Detector, weak: bool, reuse: bool, tiled: bool) -> None:
        """`reuse` lets an answer stand while nothing changes; `tiled` keeps the feature map."""
        self.unchanged = False
        """Whether the latest frame looked at was as the one last examined."""
        self._detector = detector
        self._weak = weak
        self._activity = Activity() if reuse else None
        tiling = detector.spec.tiling if tiled else None
        self._map = FeatureMap(detector.backbone, tiling) if detector.backbone else None
        self._found: Detections | None = None
        self._time = self._lost = -math.inf
        """Of the latest detection, and of the latest that had fewer people than the one before."""

    def look(self, frame: Image, time: float) -> Detections | None:
        """The latest detections, if they hold for this frame too."""
        self._image, self._covered = prepare(frame, self._detector.spec.resize)
        activity = self._activity
        self.unchanged = activity is not None and not activity.has_changed(self._image[0], time)
        if not self.unchanged:
            return None
        # The detector may have missed them in just the pose in which they then keep still.
        lifetime = _RECHECK if time - self._lost < _SETTLING else REFRESH
        return self._found if time - self._time < lifetime else None

    def detect(self, frame: Image, time: float) -> Work[Detections]:
        detector, before, features = self._detector, self._people(), None
        if self._map:
            features = yield from self._map.update(self._image[0], time, before)
        offered = {"image": self._image, FEATURE_MAP: features}
        found = yield from detector.finish(offered, self._covered, frame.shape[1::-1], self._weak)
        found = yield from with_small_objects(detector, frame, found, self._scale(), self._weak)
        self._found, self._time = found, time
        if len(people := self._people()) < len(before):
            self._lost = time
        if self._activity:
            self._activity.examined(people, time)
        return found

    def _scale(self) -> Floats:
        """[2]: pixels of the detector's input per pixel of the frame."""
        return np.asarray(self._image.shape[2:0:-1] / sizes(self._covered))

    def _people(self) -> Floats:
        """Those last detected, in pixels of the detector's input."""
        boxes = self._found.people(self._detector.spec.low) if self._found else np.zeros((0, 4))
        return np.asarray((boxes - np.tile(self._covered[:2], 2)) * np.tile(self._scale(), 2))
