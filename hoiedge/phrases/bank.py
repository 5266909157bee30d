"""The built-in phrases that a user's phrase must beat, and the numbers fitted to them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from hoiedge.core.arrays import Array, Floats


def of_person(doing: str) -> str:
    return f"a photo of a person {doing}"


def of_thing(noun: str) -> str:
    return f"a photo of {noun}"


def with_article(name: str) -> str:
    words = name.replace("_", " ")
    return f"{'an' if words[0] in 'aeiou' else 'a'} {words}"


@dataclass(frozen=True)
class Bank:
    """Embeddings are rows, and single numbers have no axes."""

    activities: Floats
    things: Floats
    having: Floats
    """A person with each of `things`."""
    mean: Floats
    """Of people's embeddings."""
    origin: Floats
    """Taken off a person's embedding, since some phrases suit everybody."""
    noise: Floats
    """Scaled directions along which pictures of one activity differ, as in clothes and rooms."""
    temperature: Floats
    synonym: Floats
    """The cosine from which two phrases mean the same, and so are no rivals."""
    activity_weights: Floats
    """From the margin over the rivals to log-odds: slope and offset."""
    object_weights: Floats
    """The same from the margins of a person and of a region at their hands."""
    object_gates: Floats
    """The least of those two margins. Below the first, no region is worth a look."""
    held: Floats
    """The share of the things that are seen at a person's hand which that person holds."""
    example_weights: Floats
    """The examples' gain, where their boundary lies, and the least margin of a name that fits."""

    @classmethod
    def load(cls, path: Path) -> "Bank":
        return cls(**{key: values.astype(np.float32) for key, values in load_file(path).items()})

    def to_bytes(self) -> bytes:
        """The tables in FP16, to be small."""
        arrays = ((key, np.asarray(values)) for key, values in vars(self).items())
        return save({key: a.astype("f2" if a.ndim == 2 else "f4", "C") for key, a in arrays})


class Contest:
    """By how many logits each of K phrases beats all its rivals together."""

    def __init__(self, own: Floats, rivals: Floats, counted: Array) -> None:
        """Each row is weights for an embedding, then a bias. `counted` is [K, rivals]."""
        self._own, self._rivals = own, rivals
        self._counted = counted.T.astype(np.float64)

    def margins(self, embeddings: Floats) -> Floats:
        """[N, K] from [N, width]."""
        own, rivals = (embeddings @ w[:, :-1].T + w[:, -1] for w in (self._own, self._rivals))
        best = rivals.max(1, keepdims=True)
        total = np.exp(rivals - best, dtype=np.float64) @ self._counted
        return np.asarray(own - best - np.log(total + 1e-300), np.float32)


def logit_rows(bank: Bank, texts: Floats, people: bool = True) -> Floats:
    """Text embeddings as rows for `Contest`, to judge crops of people or of things."""
    return np.column_stack([texts, -texts @ bank.origin * people]) * bank.temperature


def probability(log_odds: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(log_odds / 2))
