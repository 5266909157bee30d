"""Small fully connected networks in NumPy. With no hidden layer, one is a logistic regression."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hoiedge.core.arrays import Floats, Ints

_CLIP = 5.0
"""Standard deviations. A feature far outside its training range counts as one at the edge."""


@dataclass(frozen=True)
class Network:
    columns: Ints
    """The features that varied in training; the rest are not read."""
    mean: Floats
    scale: Floats
    layers: tuple[Floats, ...]
    """Each [inputs + 1, outputs], the last row being the bias, with tanh between them."""

    def sees(self, features: Floats) -> bool:
        return bool(np.isfinite(features[self.columns]).any())

    def standardise(self, features: Floats) -> Floats:
        """A missing feature counts as its mean."""
        scores = (features[..., self.columns] - self.mean) / self.scale
        return np.where(np.isnan(scores), 0, scores.clip(-_CLIP, _CLIP))

    def __call__(self, features: Floats) -> Floats:
        return activations(self.layers, self.standardise(features))[-1]

    def energies(self, features: Floats) -> Floats:
        """The negative log probability of each class."""
        return -log_softmax(self(features))


def log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(-1, keepdims=True)))


def activations(layers: Sequence[Floats], inputs: Floats) -> list[Floats]:
    """The inputs, and then each layer's outputs."""
    values = [inputs]
    for depth, layer in enumerate(layers, 1):
        output = values[-1] @ layer[:-1] + layer[-1]
        values.append(output if depth == len(layers) else np.tanh(output))
    return values
