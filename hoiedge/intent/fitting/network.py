"""Trains the small networks."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from hoiedge.core.arrays import Array, Floats, Ints
from hoiedge.intent.fitting.lbfgs import minimise
from hoiedge.intent.network import Network, activations, log_softmax

Loss = Callable[[Floats], tuple[float, Floats]]
"""From outputs to the loss and its gradient."""


def balanced(labels: Ints, mean: float) -> Floats:
    """Weights with that mean, under which all classes are equally common."""
    shares = 1 / np.bincount(labels)[labels]
    return np.asarray(shares * mean / shares.mean())


def fit_classifier(
    features: Floats,
    labels: Ints,
    weights: Floats,
    classes: int,
    penalty: float,
    hidden: Sequence[int] = (),
) -> Network | None:
    """Minimise weighted cross-entropy plus `penalty` / 2 times the squared weights."""
    # A little weight on every class keeps finite the bias of one that has no example.
    wanted = (np.eye(classes)[labels] * (1 - 1e-4) + 1e-4 / classes).astype(np.float32)
    column = weights[:, None].astype(np.float32)

    def loss(logits: Floats) -> tuple[float, Floats]:
        logs = log_softmax(logits)
        return -float((column * wanted * logs).sum(dtype=float)), column * (np.exp(logs) - wanted)

    return _fit(features, loss, (*hidden, classes), penalty, float(weights.sum()))


def fit_regressor(
    features: Floats, targets: Floats, weights: Floats, penalty: float, hidden: Sequence[int]
) -> Network | None:
    """The same for half the squared error."""
    column, wanted = weights[:, None].astype(np.float32), targets.astype(np.float32)

    def loss(outputs: Floats) -> tuple[float, Floats]:
        errors = outputs - wanted
        return float((column * errors**2).sum(dtype=float)) / 2, column * errors

    return _fit(features, loss, (*hidden, targets.shape[1]), penalty, float(weights.sum()))


def _fit(
    features: Floats, loss: Loss, widths: Sequence[int], penalty: float, total: float
) -> Network | None:
    """None where no feature varies, so that there is nothing to learn."""
    columns = np.flatnonzero(np.isfinite(features).sum(0) > 1)
    columns = columns[np.nanstd(features[:, columns], 0) > 1e-5]
    if not len(columns):
        return None
    used = features[:, columns]
    # The floor keeps the noise of a nearly constant feature from being magnified.
    scaler = Network(columns, np.nanmean(used, 0), np.nanstd(used, 0) + 0.02, ())
    inputs = scaler.standardise(features).astype(np.float32)
    shapes = [(rows + 1, width) for rows, width in pairwise((len(columns), *widths))]
    ends = np.cumsum([rows * width for rows, width in shapes])

    def unpack(flat: Array) -> tuple[Floats, ...]:
        parts = np.split(flat.astype(np.float32), ends[:-1])
        return tuple(part.reshape(shape) for part, shape in zip(parts, shapes, strict=True))

    def objective(flat: Array) -> tuple[float, Array]:
        layers = unpack(flat)
        values = activations(layers, inputs)
        value, slope = loss(values[-1])
        gradients: list[Array] = []
        for layer, below in zip(layers[::-1], values[-2::-1], strict=True):
            value += penalty * float((layer[:-1] ** 2).sum(dtype=float)) / 2
            gradients[:0] = (below.T @ slope + penalty * layer[:-1]).ravel(), slope.sum(0)
            if below is not inputs:
                slope = (slope @ layer[:-1].T) * (1 - below**2)
        return value / total, np.concatenate(gradients, dtype=float) / total

    random = np.random.default_rng(0)
    start = np.concatenate([random.normal(0, 0.5 / r**0.5, r * w) for r, w in shapes])
    return Network(columns, scaler.mean, scaler.scale, unpack(minimise(objective, start)))
