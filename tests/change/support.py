"""Drawn rooms, and a detector that finds the one who is dressed in pure red."""

from dataclasses import replace

import cv2
import numpy as np

from hoiedge.bundles.manifest import DetectorSpec, Resize
from hoiedge.detection.detector import Detector
from hoiedge.gaze.stage import GazeModels
from hoiedge.stream import Models, Stream

SPEC = DetectorSpec("detector", ("person", "sports_ball"), Resize("fit", (640, 360)), 0.4, 0.85)


def scenery(seed, width=640, height=360):
    """With detail at every scale, as in a photograph."""
    rng = np.random.default_rng(seed)
    layers = (
        rng.standard_normal((height // n + 1, width // n + 1, 3), np.float32) for n in (8, 24, 70)
    )
    total = sum(cv2.resize(layer, (width, height)) for layer in layers)
    return (110 + 26 * total).clip(40, 200).astype(np.uint8)


def with_person(image, left, top=100, width=60, height=200):
    image = image.copy()
    image[top : top + height, max(left, 0) : max(left + width, 0)] = (0, 0, 255)
    return image


class ColourGraph:
    """People are red and balls blue. It misses whatever is under 12 pixels across."""

    inputs, outputs = ("image",), ("boxes", "scores", "classes")
    calls = 0

    def run(self, offered):
        self.calls += 1
        image, rows = offered["image"][0], []
        for kind, colour in enumerate(np.array([(0, 0, 255), (255, 0, 0)])):
            mask = cv2.inRange(image, colour - 38, colour + 38)
            parts = cv2.connectedComponentsWithStats(mask)[2][1:]
            rows += [(x, y, x + w, y + h, kind) for x, y, w, h, _ in parts if min(w, h) >= 12]
        table = np.array(rows, np.int64).reshape(-1, 5)
        boxes = table[:, :4] / (image.shape[1::-1] * 2)
        return {"boxes": boxes, "scores": np.full(len(table), 0.99), "classes": table[:, 4]}


def stream_of(pipeline, **settings):
    graph = ColourGraph()
    models = Models(Detector(graph, SPEC), GazeModels(), pipeline.models.relations)
    return Stream(models, replace(pipeline.settings, **settings), "room"), graph
