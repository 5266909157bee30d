"""The keyframes on which graphs are calibrated and checked: the user's frames, generated tracks."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from hoiedge.bench.scene import GeneratedScene
from hoiedge.core.arrays import Image
from hoiedge.core.labels import Vocabulary
from hoiedge.relations.keyframe import Keyframe
from hoiedge.relations.pairs import find_pairs
from hoiedge.results import Entity
from hoiedge_export.calibration import CHECKED_FRAMES

_LEAST_KEYFRAMES = 8


def generated_frames(count: int) -> list[Image]:
    return [GeneratedScene(2, 3, ["thing"], seed).frame(0) for seed in range(count)]


def split_frames(frames: Sequence[Image]) -> tuple[list[Image], list[Image]]:
    """Frames to calibrate on, and others to check on, unless there is only one."""
    if not frames:
        wide, other = generated_frames(CHECKED_FRAMES)
        return [], [wide, np.asarray(cv2.resize(other, (300, 400)), np.uint8)]
    checked = {len(frames) * k // (CHECKED_FRAMES + 1) for k in range(1, CHECKED_FRAMES + 1)}
    rest = [frame for k, frame in enumerate(frames) if k not in checked] or frames
    squares = [_square(frame, k % 3 / 2) for k, frame in enumerate(rest)]
    return squares, [np.ascontiguousarray(frames[k]) for k in sorted(checked)]


def _square(frame: Image, place: float) -> Image:
    """Calibration holds all layers in memory at once; a square has the same scale in less room."""
    side = min(frame.shape[:2])
    top, left = (int(place * (length - side)) for length in frame.shape[:2])
    return np.ascontiguousarray(frame[top : top + side, left : left + side])


def tracks(
    frames: Sequence[Image], classes: Sequence[str], seed: int
) -> list[tuple[Image, list[Entity]]]:
    """A sequence over the frames, longer than a window, in which entities and gazes come and go."""
    rng = np.random.default_rng(seed)
    sequence = []
    for time in range(max(len(frames), _LEAST_KEYFRAMES) if frames else 0):
        frame = frames[time % len(frames)]
        scene = GeneratedScene(3, 4, classes, int(rng.integers(1 << 30)))
        entities = [
            entity if rng.random() < 0.7 else replace(entity, gaze=None)
            for entity in scene.entities(time, (frame.shape[1], frame.shape[0]))
            if entity.id in (1, 4) or rng.random() < 0.6
        ]
        sequence.append((frame, entities))
    return sequence


def keyframes(frames: Sequence[Image], classes: Sequence[str], seed: int) -> list[Keyframe]:
    return [
        Keyframe(frame, entities, find_pairs(entities, len(entities) ** 2)[0], Vocabulary(classes))
        for frame, entities in tracks(frames, classes, seed)
    ]
