"""How well each person fits each of the user's activities."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from hoiedge.core.arrays import Floats
from hoiedge.core.stage import Observation, Work
from hoiedge.phrases.bank import Bank, Contest, logit_rows, probability
from hoiedge.results import PERSON
from hoiedge.settings import Settings

_MEMORY = 1.0
"""Seconds over which a person's embedding is smoothed."""


class ActivityModel:
    """Each activity stands alone, except that those with examples are each other's rivals too."""

    def __init__(self, bank: Bank, activities: Mapping[str, Floats]) -> None:
        self.names = tuple(activities)
        self._bank = bank
        self._rivals = logit_rows(bank, bank.activities)
        texts = np.array([rows[0] for rows in activities.values()])
        own, counted = logit_rows(bank, texts), texts @ bank.activities.T < bank.synonym
        taught = [k for k, rows in enumerate(activities.values()) if len(rows) > 1]
        for k in taught:
            own[k], counted[k] = self._taught(own[k], counted[k], activities[self.names[k]][1])
        rows = np.arange(len(own))[:, None]
        among = np.isin(rows, taught) & (rows != taught)
        rivals = np.concatenate([self._rivals, own[taught]])
        self.contest = Contest(own, rivals, np.hstack([counted, among]))

    def _taught(self, row: Floats, counted: Floats, example: Floats) -> tuple[Floats, Floats]:
        """The phrase's row plus a linear discriminant between the examples and people at large."""
        bank = self._bank
        gain, boundary, least = bank.example_weights

        def margin() -> float:
            return float(
                Contest(row[None], self._rivals, counted[None]).margins(example[None])[0, 0]
            )

        if margin() < least:  # a name like "step 3": the bank's best descriptions stand in
            logits = self._rivals @ np.append(example, np.float64(1))
            row = np.average(self._rivals, 0, np.exp(logits - logits.max()))
            counted = bank.activities @ bank.activities[logits.argmax()] < bank.synonym
            row[-1] += least - margin()
        offset = example - bank.mean
        direction = offset - bank.noise.T @ (bank.noise @ offset)
        bias = -direction @ (bank.mean + boundary * offset)
        return row + gain * np.append(direction, bias), counted

    def scores(self, embeddings: Floats) -> Floats:
        """Probabilities [people, activities]."""
        slope, offset = self._bank.activity_weights
        return probability(slope * self.contest.margins(embeddings) + offset)


class ActivityStage:
    """People whom the encoder has not seen lately have no activities."""

    def __init__(self, model: ActivityModel, settings: Settings) -> None:
        self._model = model
        self._settings = settings
        self._embeddings: dict[int, Floats] = {}
        self._latest: dict[int, dict[str, float]] = {}
        self._time = -math.inf

    def step(self, seen: Observation) -> Work[Observation]:
        yield from ()
        if seen.keyframe:
            self._judge(seen)
        entities = tuple(
            replace(entity, activities=self._latest[entity.id])
            if entity.id in self._latest and (entity.zones or not self._settings.zones_only)
            else entity
            for entity in seen.entities
        )
        return replace(seen, entities=entities)

    def _judge(self, seen: Observation) -> None:
        kept, self._time = math.exp((self._time - seen.time) / _MEMORY), seen.time
        self._embeddings = {
            person.id: now + kept * (self._embeddings.get(person.id, now) - now)
            for person in seen.entities
            if person.label == PERSON and (now := seen.traits_of(person.id).embedding) is not None
        }
        self._latest = {}
        for id, embedding in self._embeddings.items():
            scores = self._model.scores(embedding[None])[0]
            passed = np.flatnonzero(scores >= self._settings.threshold)
            ranked = passed[np.argsort(-scores[passed], kind="stable")]
            self._latest[id] = {self._model.names[k]: float(scores[k]) for k in ranked}
