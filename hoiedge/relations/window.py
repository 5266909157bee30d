"""The windowed cache: each keyframe is encoded once, and windows are read from the tokens kept.

A window has L slots, one per keyframe, with the current keyframe last.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hoiedge.backends.offer import Offer
from hoiedge.core.arrays import Array, Floats, Ints
from hoiedge.relations.keyframe import PairKey


@dataclass(frozen=True)
class Members:
    """Who is in a keyframe: the row of each pair and each subject among its tokens."""

    pairs: dict[PairKey, int]
    people: dict[int, int]
    observed: bool = True

    @classmethod
    def of(cls, pair_keys: Sequence[PairKey], people: Sequence[int]) -> "Members":
        return cls(
            {key: row for row, key in enumerate(pair_keys)},
            {person: row for row, person in enumerate(people)},
        )


class WindowIndex(Offer):
    """Where the current keyframe's P pairs and N people are in the earlier ones.

    It depends on no weights, so all predictors share it, as does training.
    """

    def __init__(self, keyframes: Sequence[Members], length: int) -> None:
        self._slots = [Members({}, {}, False)] * (length - len(keyframes)) + list(keyframes)
        now = self._slots[-1]
        self.pair_rows: Ints = np.array(
            [[slot.pairs.get(key, -1) for slot in self._slots] for key in now.pairs], np.int64
        )
        """[P, L]: the pair's row in each keyframe, or -1."""

    def person_sources(self) -> tuple[Ints, Ints]:
        """[N, L] twice: the slot, and the row there, that holds each person's token.

        Where a person is in no pair, their nearest earlier keyframe stands in, else the next one.
        """
        rows = np.array(
            [[slot.people.get(key, -1) for slot in self._slots] for key in self._slots[-1].people]
        )
        seen = rows >= 0
        latest = np.maximum.accumulate(np.where(seen, np.arange(len(self._slots)), -1), axis=1)
        slots = np.where(latest >= 0, latest, seen.argmax(1)[:, None])
        return slots, np.take_along_axis(rows, slots, 1)

    @cached_property
    def pair_present(self) -> Floats:
        """[P, L]: 1 where the pair exists."""
        return (self.pair_rows >= 0).astype(np.float32)

    @cached_property
    def pair_positions(self) -> Ints:
        """[P, L]: keyframes since the pair's first in this window."""
        first = self.pair_present.argmax(1)
        ages = np.arange(len(self._slots)) - first[:, None]
        return np.asarray(ages, np.int64).clip(0)

    @cached_property
    def observed(self) -> Floats:
        """[L]: 0 before the stream's start, and for keyframes that were missed."""
        return np.array([slot.observed for slot in self._slots], np.float32)

    @cached_property
    def occupied(self) -> Floats:
        """[L]: 1 where the keyframe has any pair."""
        return np.array([bool(slot.pairs) for slot in self._slots], np.float32)

    @cached_property
    def span(self) -> Floats:
        """[L]: 1 from the first keyframe that has any pair."""
        return np.maximum.accumulate(self.occupied)


class Window(Offer):
    """One predictor's cached tokens, laid out by an index. What is absent is zeros."""

    def __init__(self, index: WindowIndex, tokens: Sequence[Mapping[str, Array]]) -> None:
        """`tokens` has the spatial graph's outputs per keyframe; none where it had no pair."""
        self._index = index
        self._length = index.pair_rows.shape[1]
        first = self._length - len(tokens)
        self._slots = {first + k: outputs for k, outputs in enumerate(tokens) if outputs}

    def _gather(self, name: str, slots: Array, rows: Array) -> Array:
        like = self._slots[self._length - 1][name]
        window = np.zeros((*rows.shape, *like.shape[1:]), like.dtype)
        for slot, outputs in self._slots.items():
            here = (slots == slot) & (rows >= 0)
            window[here] = outputs[name][rows[here]]
        return window

    @cached_property
    def pair_window(self) -> Array:
        """[P, L, width] of `pair_tokens`."""
        return self._gather("pair_tokens", np.arange(self._length), self._index.pair_rows)

    @cached_property
    def person_window(self) -> Array:
        """[N, L, width] of `person_tokens`."""
        return self._gather("person_tokens", *self._index.person_sources())

    @cached_property
    def scene_window(self) -> Array:
        """[L, width] of `scene_token`."""
        return self._gather("scene_token", np.arange(self._length), np.zeros(self._length, int))
