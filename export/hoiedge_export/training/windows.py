"""Batches of windows from cached keyframes, laid out by the runtime's own window code."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hoiedge.core.arrays import Array
from hoiedge.evaluation.pairs import labels_of
from hoiedge.formats.datasets.labelled import Moment
from hoiedge.relations.keyframe import PairKey
from hoiedge.relations.window import Members, Window, WindowIndex
from hoiedge_export.paper.transformer import Transformer
from hoiedge_export.training.features import CachedClip, CachedKeyframe


@dataclass(frozen=True)
class LabelledWindow:
    """A window, and the moment whose labels it is to predict."""

    keyframes: tuple[CachedKeyframe, ...]
    later: Moment
    mirrored: bool = False

    @property
    def now(self) -> Moment:
        return self.keyframes[-1].moment


def examples_of(clip: CachedClip, length: int, horizon: float) -> list[LabelledWindow]:
    """A window for each keyframe that has a pair which still exists at the horizon."""
    examples = []
    for end, keyframe in enumerate(clip.keyframes, 1):
        if later := clip.clip.ahead(keyframe.moment, horizon):
            _, gone = labels_of(_pair_keys(keyframe.read(False, "pairs")), later, ())
            if not gone.all():
                start = end - min(length, keyframe.history + 1)
                examples.append(LabelledWindow(clip.keyframes[start:end], later))
    return examples


def draw_epoch(
    videos: Sequence[Sequence[LabelledWindow]],
    rng: np.random.Generator,
    batch: int,
    each: int | None,
    flip: bool,
) -> list[list[LabelledWindow]]:
    """`each` windows of every video, spread so evenly that a batch holds as many videos as it can.

    Windows of one video are so alike that batches of them make the model learn it by heart.
    """
    placed = []
    for video in videos:
        rows, start = rng.permutation(len(video))[:each].tolist(), rng.random()
        placed += [((k + start) / len(rows), video[row]) for k, row in enumerate(rows)]
    placed.sort(key=lambda item: item[0])
    drawn = [LabelledWindow(e.keyframes, e.later, flip and rng.random() < 0.5) for _, e in placed]
    return [drawn[first : first + batch] for first in range(0, len(drawn), batch)]


def _pair_keys(tensors: dict[str, Array]) -> list[PairKey]:
    return list(map(tuple, tensors["ids"][tensors["pairs"]].tolist())) if "pairs" in tensors else []


class _Keyframes:
    """A batch's distinct keyframes. Tokens are numbered from 1, since 0 stands for "absent"."""

    def __init__(self, examples: Sequence[LabelledWindow], classes: Sequence[str]) -> None:
        distinct = {(k.path, e.mirrored): k for e in examples for k in e.keyframes}
        loaded = {key: keyframe.read(key[1]) for key, keyframe in distinct.items()}
        self.most = max(len(tensors.get("pairs", ())) for tensors in loaded.values())
        self.members = dict.fromkeys(distinct, Members({}, {}))
        self.numbers: dict[object, dict[str, Array]] = {key: {} for key in distinct}
        parts, people = list[tuple[Array, ...]](), 0
        for key, tensors in loaded.items():
            if not (keys := _pair_keys(tensors)):
                continue
            ids, pairs, vectors = tensors["ids"], tensors["pairs"], tensors["region_features"]
            self.members[key] = Members.of(keys, ids[tensors["people"]].tolist())
            self.numbers[key] = {
                "pair_tokens": 1 + len(parts) * self.most + np.arange(len(pairs)),
                "person_tokens": 1 + people + np.arange(len(tensors["people"])),
                "scene_token": np.array([1 + len(parts)]),
            }
            people += len(tensors["people"])
            labels = {entity.id: entity.label for entity in distinct[key].moment.entities}
            parts.append(
                (
                    *vectors[tensors["entity_regions"][pairs.T]],
                    vectors[tensors["pair_regions"]],
                    tensors["masks"],
                    np.array([classes.index(labels[other]) for _, other in keys]),
                    tensors["heatmaps"],
                    (np.arange(self.most) < len(pairs))[None],
                )
            )
        *self.pair_inputs, self.heatmaps, self.present = map(
            np.concatenate, zip(*parts, strict=True)
        )


def run_windows(
    model: Transformer, examples: Sequence[LabelledWindow]
) -> tuple[Tensor, list[list[PairKey]]]:
    """Logits [P, predicates] for the pairs of each window's last keyframe, and those pairs."""
    config, device = model.config, model.obj_embed.weight.device

    def tensor(values: Array) -> Tensor:
        moved = torch.from_numpy(values).to(device)
        return moved.float() if moved.is_floating_point() else moved

    def after(first: Tensor, rows: Tensor) -> Tensor:
        return torch.cat([first.expand(1, rows.shape[1]), rows])

    keyframes = _Keyframes(examples, config.classes)
    layouts, keys, people = [], [], 0
    for example in examples:
        slots = [(keyframe.path, example.mirrored) for keyframe in example.keyframes]
        index = WindowIndex([keyframes.members[slot] for slot in slots], config.window)
        # Given the tokens' numbers in place of the tokens, a window says where each one goes.
        window = Window(index, [keyframes.numbers[slot] for slot in slots])
        now = keyframes.members[slots[-1]]
        each_person = np.ones((len(now.people), 1), np.int64)
        layouts.append(
            (
                *(window.pair_window, index.pair_present, index.pair_positions),
                *(window.person_window, window.scene_window * each_person),
                index.span * each_person,
                np.array([people + now.people[subject] for subject, _ in now.pairs]),
            )
        )
        people += len(now.people)
        keys.append(list(now.pairs))
    pair_window, present, positions, person_window, scene_window, span, pair_people = (
        tensor(np.concatenate(part)) for part in zip(*layouts, strict=True)
    )

    zero = torch.zeros(1, 1, device=device)
    embedded = after(zero, model.embed(*map(tensor, keyframes.pair_inputs)))
    places = keyframes.present.cumsum().reshape(keyframes.present.shape) * keyframes.present
    pairs, scenes = model.spatial(embedded[tensor(places)], tensor(keyframes.present))
    gazes = after(zero, model.gaze(tensor(keyframes.heatmaps)))
    scenes = after(model.empty_scene(), scenes)
    context = torch.cat([gazes[person_window], scenes[scene_window]], 2)
    rows = after(zero, pairs.flatten(0, 1))[pair_window]
    return model.temporal(rows, present, positions, context, span, pair_people), keys
