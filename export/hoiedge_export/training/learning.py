"""Fitting the transformer of one horizon."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from hoiedge.evaluation.metrics import Scorer
from hoiedge.evaluation.pairs import Terms, labels_of
from hoiedge_export.paper.transformer import Transformer
from hoiedge_export.training.loop import History, fit
from hoiedge_export.training.loss import class_weights, focal_loss, one_against_rest
from hoiedge_export.training.recipe import Recipe
from hoiedge_export.training.windows import LabelledWindow, draw_epoch, run_windows


class Learner:
    def __init__(
        self, model: Transformer, recipe: Recipe, videos: Sequence[Sequence[LabelledWindow]]
    ) -> None:
        """With `recipe.gaze` off, the model is made blind to gaze for good."""
        self._model, self._recipe, self._videos = model, recipe, videos
        predicates = model.config.predicates
        true = [name for video in videos for e in video for _, name, _ in e.later.triplets]
        counts = np.bincount([*map(predicates.index, true)], minlength=len(predicates))
        self._device = model.obj_embed.weight.device
        self._weights = class_weights(torch.tensor(counts), recipe.beta).to(self._device)
        if not recipe.gaze:
            model.conv_gaze.requires_grad_(False).get_parameter("0.weight").zero_()

    def loss(self, batch: Sequence[LabelledWindow]) -> Tensor:
        config = self._model.config
        if not self._recipe.gaze:
            # Its norms would otherwise learn to divide by a deviation of 0.
            self._model.conv_gaze.eval()
        logits, keys = run_windows(self._model, batch)
        labels = (
            labels_of(pairs, example.later, config.predicates)
            for pairs, example in zip(keys, batch, strict=True)
        )
        true, gone = map(np.concatenate, zip(*labels, strict=True))
        if (first := config.classifiers[0]).exclusive:
            count = len(first.predicates)
            logits = torch.cat([one_against_rest(logits[:, :count]), logits[:, count:]], 1)
        truth = torch.tensor(true[~gone]).to(self._device, torch.float32)
        lasting = torch.tensor(np.flatnonzero(~gone)).to(self._device)
        return (focal_loss(logits[lasting], truth, self._recipe.gamma) * self._weights).mean()

    def score(self, examples: Sequence[LabelledWindow]) -> Scorer:
        """As `hoiedge eval` does in oracle mode."""
        config, step = self._model.config, 4 * self._recipe.batch
        terms = Terms(config.classes, config.predicates)
        scorer = Scorer(config.classes, config.predicates)
        for batch in (examples[first : first + step] for first in range(0, len(examples), step)):
            logits, keys = run_windows(self._model, batch)
            rows = iter(self._model.probabilities(logits).tolist())
            for pairs, example in zip(keys, batch, strict=True):
                said = [
                    (subject, name, other, probability)
                    for subject, other in pairs
                    for name, probability in zip(config.predicates, next(rows), strict=True)
                ]
                predicted = terms.predicted(example.now.entities, said)
                scorer.add(predicted, terms.truth(example.now, example.later))
        return scorer

    def fit(
        self,
        validation: Sequence[LabelledWindow] = (),
        checkpoint: Path | None = None,
        on_epoch: Callable[[History], object] | None = None,
    ) -> History:
        recipe = self._recipe

        def validate() -> dict[str, float]:
            if not validation:
                return {}
            scores = self.score(validation).scores()
            return {"mAP": scores.map_full or 0, "F1": scores.person.f1 or 0}

        def epoch(rng: np.random.Generator) -> list[list[LabelledWindow]]:
            return draw_epoch(self._videos, rng, recipe.batch, recipe.windows, recipe.flip)

        return fit(self._model, recipe.schedule, epoch, self.loss, validate, checkpoint, on_epoch)
