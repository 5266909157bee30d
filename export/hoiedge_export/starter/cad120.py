"""CAD-120 as windows of head, hand and object tracks, with noise like the runtime's."""

import gzip
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import torch
from torch import Tensor

from hoiedge.core.arrays import Array, Ints
from hoiedge.core.boxes import centres, sizes
from hoiedge.errors import InputError
from hoiedge_export.starter.reach_network import HORIZONS, LOOK_BACK, WINDOW, geometry

RATE = 30
STEP = 15
"""Frames from one keyframe to the next."""
_HEADLESS = 0.35
_HEAD_PER_HAND = 2.18
"""The median head's height, in the longer side of the larger hand's box."""
_BODY = ("head_1", "hand_1", "hand_2")


class Video(msgspec.Struct):
    subject: str
    tracks: dict[str, list[tuple[float, float, float, float]]]
    relations: list[tuple[str, str, str, int, int]]


def read_videos(path: Path) -> list[Video]:
    try:
        return msgspec.json.Decoder(Video).decode_lines(gzip.decompress(path.read_bytes()))
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"cannot read {path}: {error}") from error


@dataclass(frozen=True)
class Windows:
    """B moments with P objects each; an object that is not in view is zeros."""

    geometry: Tensor
    """[B, P, L, 15]"""
    held: Tensor
    """[B, P, 3]: now and at each horizon."""
    counted: Tensor
    """[B, P, 3]: whether the object is in view, and the video lasts that long."""
    changed: Tensor
    """[B, P, 1]: whether it was seen in the other state within `LOOK_BACK` keyframes."""

    def linked(self) -> Tensor:
        return self.counted[:, None, :, 0].float()


class Kitchen:
    """Videos laid end to end."""

    def __init__(self, videos: Sequence[Video]) -> None:
        lengths = [len(video.tracks["head_1"]) for video in videos]
        objects = [len(video.tracks) - len(_BODY) for video in videos]
        ends = np.cumsum(lengths)
        self.frames = int(ends[-1])
        self.objects = np.repeat(objects, lengths)
        self._ends, self._starts = np.repeat(ends, lengths), np.repeat(ends - lengths, lengths)
        self._boxes = np.zeros((self.frames, len(_BODY) + max(objects), 4), np.float32)
        self._held = np.zeros((self.frames, max(objects)), np.float32)
        for video, start, end in zip(videos, ends - lengths, ends, strict=True):
            names = [name for name in video.tracks if name not in _BODY]
            for column, name in enumerate([*_BODY, *names]):
                self._boxes[start:end, column] = video.tracks[name]
            for holder, name, relation, first, last in video.relations:
                if relation == "holding" and holder.startswith("hand") and name in names:
                    self._held[start:end][first:last, names.index(name)] = 1
        self._boxes[..., 2:] += self._boxes[..., :2]

    def windows(
        self,
        frames: Ints,
        rng: np.random.Generator | None = None,
        vary: bool = False,
        headless: bool = False,
    ) -> Windows:
        """`rng` adds the runtime's noise; `vary` also changes pace, proportions and view."""
        count = int(self.objects[frames].max())
        pace = rng.uniform(0.75, 1.33, (len(frames), 1)) if rng and vary else 1
        past = frames[:, None] - np.rint(np.arange(WINDOW)[::-1] * STEP * pace).astype(int)
        ahead = frames[:, None] + np.rint(np.array([0, *HORIZONS]) * RATE * pace).astype(int)
        boxes = self._boxes[past.clip(0), : len(_BODY) + count]
        seen = (sizes(boxes).min(3) > 0) & (past >= self._starts[frames, None])[..., None]
        hidden = (
            rng.random(len(frames)) < _HEADLESS if rng and vary else np.full(len(frames), headless)
        )
        states = self._held[np.hstack([ahead, past]).clip(0, self.frames - 1), :count]
        if rng and vary:
            boxes, seen = _with_stray(boxes, seen, rng)
            states, count = np.pad(states, ((0, 0), (0, 0), (0, 1))), count + 1
        if rng:
            boxes, seen = _roughen(boxes, seen, rng)
        if rng and vary:
            boxes = _elsewhere(boxes, hidden, rng)
            seen[:, :-1, 3:] &= np.arange(WINDOW - 1)[:, None] >= rng.integers(
                -14, WINDOW, (len(frames), 1, 1)
            )

            seen[:, :, -1] &= seen[:, -2:-1, -1]  # a stray without a past is just an object
        seen[hidden, :, 0] = False
        boxes = (boxes * seen[..., None]).astype(np.float32)
        # Without a head, the scale comes from the hands' own size.
        by_hands = _HEAD_PER_HAND * sizes(boxes[:, :, 1:3]).max((2, 3))
        scales = np.where(seen[:, :, 0], sizes(boxes[:, :, 0])[..., 1], by_hands)
        hands = np.concatenate([centres(boxes[:, :, 1:3]), seen[:, :, 1:3, None]], 3)
        shape = len(frames), count, WINDOW
        tokens = geometry(
            torch.from_numpy(boxes[:, :, 3:]).transpose(1, 2),
            torch.from_numpy(boxes[:, None, :, 0]).expand(*shape, 4),
            torch.from_numpy(hands[:, None]).expand(*shape, 2, 3),
            torch.from_numpy(scales[:, None]).expand(*shape),
            torch.zeros(2),
        )
        present = torch.from_numpy(seen[:, :, 3:]).transpose(1, 2)
        held, before = torch.tensor_split(
            torch.from_numpy(states).transpose(1, 2), [ahead.shape[1]], 2
        )
        lasting = torch.from_numpy(ahead < self._ends[frames, None])
        changed = ((before != held[..., :1]) & present)[..., -1 - LOOK_BACK :].any(2, keepdim=True)
        counted = present[..., -1:] & lasting[:, None]
        return Windows(tokens * present[..., None], held, counted, changed.float())


def _with_stray(boxes: Array, seen: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Adds an object that flies past a hand, since in CAD-120 all that moves is held."""
    count, head = len(boxes), sizes(boxes[:, -1:, 0])[..., 1:]
    pace = rng.uniform(0.15, 1, (count, 1, 1))
    steps = (rng.normal(0, 1, (count, WINDOW, 2)) + rng.normal(0, 0.5, (count, 1, 2))) * pace
    path = steps.cumsum(1) - steps.sum(1, keepdims=True) + rng.normal(0, 0.6, (count, 1, 2))
    middle = centres(boxes[np.arange(count), -1, rng.integers(1, 3, count)])[:, None] + path * head
    half = head * np.exp(rng.normal(-1, 0.4, (count, 1, 2)))
    stray = np.concatenate([middle - half, middle + half], 2)[:, :, None]
    there = seen[:, :, :1] & seen[:, -1:, :1] & (rng.random((count, 1, 1)) < 0.5)
    return np.concatenate([boxes, stray], 2), np.concatenate([seen, there], 2)


def _elsewhere(boxes: Array, headless: Array, rng: np.random.Generator) -> Array:
    """The same movements from another angle, with the head elsewhere and things of other sizes."""
    count, _, tracks, _ = boxes.shape
    middle, half = centres(boxes), sizes(boxes) / 2
    head_shift = rng.normal(0, 0.8, (count, 1, 2)) * half[:, -1:, 0, 1:]
    middle[:, :, 0] += head_shift
    # A camera that sees no head may look from any side, and knows the scale less well.
    angle = rng.uniform(0, 2 * np.pi, count) * headless * (rng.random(count) < 0.5)
    middle = (
        middle
        @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]).T[:, None]
    )
    half[:, :, 1:3] *= np.exp(rng.normal(0, 0.2, (count, 1, 1, 1)))
    half[:, :, 3:] *= np.exp(rng.normal(0, 0.15, (count, 1, tracks - 3, 2)))
    stretch = np.tile(np.exp(rng.normal(0, 0.15, (count, 1, 1, 2))), 2)
    return np.asarray(np.concatenate([middle - half, middle + half], 3) * stretch)


def _roughen(boxes: Array, seen: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """`boxes` is [B, L, head + hands + objects, 4]. The noise is like the person network's."""
    count, length, tracks, _ = boxes.shape
    head = sizes(boxes[:, -1:, :1])[..., 1:]
    shifts = rng.normal(0, 1, (count, length, tracks, 2)) * head
    shifts *= np.array([0.07, 0.13, 0.13] + [0.02] * (tracks - 3))[:, None]
    # A wrist is not the middle of a hand, and is off the same way for a while.
    shifts[:, :, 1:3] += rng.normal(0, 0.12, (count, 1, 2, 2)) * head
    half = sizes(boxes) / 2 * np.exp(rng.normal(0, 0.04, shifts.shape))
    half[:, :, 0] *= np.exp(rng.normal(0, 0.1, (count, 1, 1)))
    middle = centres(boxes) + shifts
    boxes, seen = np.concatenate([middle - half, middle + half], 3), seen.copy()
    seen[:, :, 1:3] &= rng.random((count, length, 2)) > 0.06
    swapped = rng.random((count, length)) < 0.04
    for array in (boxes, seen):
        array[swapped, 1:3] = array[swapped, 2:0:-1]
    return boxes, seen
