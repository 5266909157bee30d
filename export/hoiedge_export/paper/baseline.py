"""The PyTorch reference in the place of a pipeline's models, so that both run the same stream."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from hoiedge.core.arrays import Floats, Image
from hoiedge.core.clocks import Stopwatch
from hoiedge.core.stage import Work
from hoiedge.gaze.body import Body
from hoiedge.gaze.follower import Follower, gaze_from, heads_to_follow
from hoiedge.gaze.views import VIEW_SIZE, pixel_box
from hoiedge.relations.keyframe import Keyframe
from hoiedge.relations.model import RelationModel
from hoiedge.results import Entity
from hoiedge.stream import Models
from hoiedge_export.layers import normalise
from hoiedge_export.paper.chong import STATE_SHAPE, Chong
from hoiedge_export.paper.reference import Reference
from hoiedge_export.paper.weights import Weights


class TorchFollower(Follower):
    """Chong's model a person at a time, with its authors' preprocessing."""

    def __init__(self, model: Chong) -> None:
        self._model = model
        self._device = model.attn.weight.device

    def _view(self, image: Image) -> Tensor:
        pixels = normalise(torch.tensor(image, device=self._device)[None])
        return torch.nn.functional.interpolate(pixels, VIEW_SIZE, mode="bilinear", antialias=True)

    def step(
        self,
        image: Image,
        entities: Sequence[Entity],
        states: dict[int, Any],
        bodies: Mapping[int, Body] | None = None,
    ) -> Work[tuple[Entity, ...]]:
        yield from ()
        return self._follow(image, entities, states)

    @torch.inference_mode()
    def _follow(
        self, image: Image, entities: Sequence[Entity], states: dict[int, Any]
    ) -> tuple[Entity, ...]:
        for gone in states.keys() - {entity.id for entity in entities}:
            del states[gone]
        followed = list(entities)
        heads = heads_to_follow(image, entities)
        scene = self._view(image) if heads else None
        for row, head in heads.items():
            person = entities[row]
            left, top, right, bottom = pixel_box(head, image) or (0, 0, 0, 0)
            drawn = np.zeros(image.shape[:2], np.float32)
            drawn[top:bottom, left:right] = 1
            mask = torch.tensor(cv2.resize(drawn, (VIEW_SIZE, VIEW_SIZE)), device=self._device)
            face = self._view(image[top:bottom, left:right])
            state = states.get(person.id, face.new_zeros(1, *STATE_SHAPE))
            heatmaps, logits, states[person.id] = self._model(scene, face, mask[None, None], state)
            gaze = gaze_from(heatmaps[0].cpu().numpy(), image, float(logits.sigmoid()))
            followed[row] = replace(person, gaze=gaze)
        return tuple(followed)


class TorchRelations(RelationModel):
    def __init__(
        self, like: RelationModel, weights: Weights, device: str, cached: bool, filling: int
    ) -> None:
        self.spec, self.vocabulary, self.horizons = like.spec, like.vocabulary, like.horizons
        self._backbone = weights.backbone().to(device)
        self._transformers = [weights.transformers[h]().to(device) for h in like.horizons]
        self._cached = cached
        self._filling = filling

    def new_cache(self) -> Any:
        return Reference(self._backbone, self._transformers, self._cached)

    def skip(self, cache: Any, count: int) -> None:
        """The authors' program counts keyframes, whatever their times."""

    def step(self, keyframe: Keyframe, cache: Any, stopwatch: Stopwatch) -> Work[Floats]:
        yield from ()
        reference: Reference = cache
        reference.stopwatch = stopwatch
        reference.add(keyframe)
        if self._filling > 0:
            self._filling -= 1
            shape = len(keyframe.pair_keys), len(self.horizons), len(self.spec.predicates)
            return np.full(shape, -1, np.float32)
        return reference.predict()


def torch_models(
    models: Models, weights: Weights, device: str, cached: bool = False, filling: int = 0
) -> Models:
    """`models` with gaze and relations in PyTorch.

    The first `filling` keyframes only enter the window and get no answer, which shortens a warm-up.
    """
    follower = TorchFollower(weights.gaze().to(device)) if weights.gaze else models.gaze.follower
    return replace(
        models,
        gaze=replace(models.gaze, follower=follower),
        relations=TorchRelations(models.relations, weights, device, cached, filling),
    )
