"""The model in eager FP32 PyTorch: what the exported graphs are checked and timed against.

It lays out its windows by itself, so that it is also a check on the runtime's cache.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from hoiedge.core.arrays import Array, Floats
from hoiedge.core.clocks import Stopwatch
from hoiedge.relations.keyframe import Keyframe
from hoiedge_export.paper.backbone import Backbone
from hoiedge_export.paper.transformer import Transformer


@dataclass
class _Slot:
    keyframe: Keyframe
    image: Tensor | None = None
    visual: Tensor | None = None
    """[entities + pairs, width]: the backbone's vector for each box, then each union."""
    encoded: list["_KeyframeTokens"] | None = None
    """Per transformer."""


@dataclass(frozen=True)
class _KeyframeTokens:
    pairs: dict[tuple[int, int], Tensor]
    gazes: dict[int, Tensor]
    scene: Tensor


class Reference:
    """One stream of keyframes.

    By default it keeps the authors' schedule: each window encodes all of its keyframes anew, and
    each pair has its own gaze feature and context. Several transformers share the backbone's work.
    With `cached`, keyframes are encoded once and people's work is shared, as in the runtime.
    """

    def __init__(
        self,
        backbone: Backbone | None,
        transformers: Sequence[Transformer],
        cached: bool = False,
    ) -> None:
        self._backbone = backbone
        self._transformers = transformers
        self._cached = cached
        self._device = transformers[0].obj_embed.weight.device
        self._config = transformers[0].config
        self._slots: deque[_Slot] = deque(maxlen=self._config.window)
        self.stopwatch = Stopwatch()

    @contextmanager
    def _lap(self, stage: str) -> Iterator[None]:
        with self.stopwatch.lap(stage):
            yield
            if self._device.type == "cuda":
                torch.cuda.synchronize()

    def _tensor(self, array: Array) -> Tensor:
        return torch.tensor(array, device=self._device)

    @torch.inference_mode()
    def add(self, keyframe: Keyframe, visual: Floats | None = None) -> None:
        """Move the window on. `visual` replaces the backbone's vectors: boxes, then unions."""
        slot = _Slot(keyframe, visual=None if visual is None else self._tensor(visual))
        if visual is None and self._backbone and keyframe.pair_keys:
            slot.image = self._backbone.prepare(self._tensor(keyframe.frame))
        self._slots.append(slot)

    @torch.inference_mode()
    def predict(self) -> Floats:
        """[pairs, transformers, predicates] for the latest keyframe."""
        if not self._slots[-1].keyframe.pair_keys:
            return np.zeros((0, len(self._transformers), len(self._config.predicates)), np.float32)
        span = list(self._slots)
        while not span[0].keyframe.pair_keys:
            del span[0]
        due = [slot for slot in span if slot.encoded is None or not self._cached]
        for slot in due:
            self._see(slot)
        with self._lap("spatial"):
            by_model = [self._encode(model, due) for model in self._transformers]
        for k, slot in enumerate(due):
            slot.encoded = [encoded[k] for encoded in by_model]
        with self._lap("temporal"):
            windows = zip(*(slot.encoded or [] for slot in span), strict=True)
            scores = list(map(self._decode, self._transformers, windows))
            return torch.stack(scores, 1).cpu().numpy()

    def step(self, keyframe: Keyframe, visual: Floats | None = None) -> Floats:
        self.add(keyframe, visual)
        return self.predict()

    def _see(self, slot: _Slot) -> None:
        if slot.image is None or self._backbone is None:
            return
        keyframe = slot.keyframe
        rows = np.concatenate([keyframe.entity_regions, keyframe.pair_regions])
        boxes = keyframe.regions if self._cached else keyframe.regions[rows]
        scaled = self._backbone.scale_boxes(self._tensor(boxes), self._tensor(keyframe.size))
        # One frame at a time: on a CPU that is quicker than the six in one batch.
        with self._lap("backbone"):
            maps = self._backbone.trunk(slot.image)
        with self._lap("regions"):
            visual = self._backbone(maps, [scaled])
        slot.visual = visual[self._tensor(rows)] if self._cached else visual

    def _encode(self, model: Transformer, slots: list[_Slot]) -> list[_KeyframeTokens]:
        """The keyframes through the spatial encoder, in one batch."""
        inputs, heatmaps = [], []
        gaze_owners: list[list[int]] = []
        for slot in slots:
            keyframe = slot.keyframe
            if slot.visual is None or not keyframe.pair_keys:
                gaze_owners.append([])
                continue
            subjects, objects = self._tensor(keyframe.pairs).T
            unions = slot.visual[len(keyframe.entities) :]
            masks, classes = self._tensor(keyframe.masks), self._tensor(keyframe.classes)[objects]
            inputs.append((slot.visual[subjects], slot.visual[objects], unions, masks, classes))
            rows = np.arange(len(keyframe.people)) if self._cached else keyframe.pair_people
            heatmaps.append(self._tensor(keyframe.heatmaps[rows]))
            gaze_owners.append([keyframe.entities[row].id for row in keyframe.people[rows]])
        counts = [len(slot.keyframe.pair_keys) for slot in slots]
        tokens = model.embed(*map(torch.cat, zip(*inputs, strict=True)))
        padded = pad_sequence(list(torch.split(tokens, counts)), batch_first=True)
        present = np.arange(max(counts)) < np.array(counts)[:, None]
        pairs, scenes = model.spatial(padded, self._tensor(present))
        gazes = iter(model.gaze(torch.cat(heatmaps)))
        return [
            _KeyframeTokens(
                dict(zip(slot.keyframe.pair_keys, pairs[k], strict=False)),
                {person: next(gazes) for person in gaze_owners[k]},
                scenes[k],
            )
            for k, slot in enumerate(slots)
        ]

    def _decode(self, model: Transformer, span: Sequence[_KeyframeTokens]) -> Tensor:
        length, width = self._config.window, self._config.width
        start = length - len(span)
        keys = list(span[-1].pairs)
        rows = torch.zeros(len(keys), length, width, device=self._device)
        present = np.zeros((len(keys), length), bool)
        positions = np.zeros((len(keys), length), np.int64)
        for row, key in enumerate(keys):
            slots = [k for k, encoded in enumerate(span, start) if key in encoded.pairs]
            rows[row, slots] = torch.stack([span[k - start].pairs[key] for k in slots]).float()
            present[row, slots] = True
            positions[row, slots] = np.subtract(slots, slots[0])
        subjects = [subject for subject, _ in keys]
        people = list(dict.fromkeys(subjects)) if self._cached else subjects
        context = rows.new_zeros(len(people), length, self._config.context_width)
        for row, person in enumerate(people):
            gaze = next(encoded.gazes[person] for encoded in span if person in encoded.gazes)
            for k, encoded in enumerate(span, start):
                gaze = encoded.gazes.get(person, gaze)
                context[row, k] = torch.cat([gaze, encoded.scene])
        spanned = np.tile(np.arange(length) >= start, (len(people), 1))
        owners = [people.index(s) for s in subjects] if self._cached else range(len(keys))
        logits = model.temporal(
            rows,
            self._tensor(present),
            self._tensor(positions),
            context,
            self._tensor(spanned),
            self._tensor(np.array(owners)),
        )
        return model.probabilities(logits)
