"""Fits families of Gaussians. Members with few points are shrunk towards the pooled estimate."""

import numpy as np

from hoiedge.core.arrays import Floats, Ints
from hoiedge.intent.gaussians import Dynamics, Gaussians

PRIOR = 8.0
"""How many independent observations the pooled estimate counts for in each member."""


def fit_gaussians(
    points: Floats, members: Ints, weights: Floats, count: int, noise: float
) -> Gaussians:
    """One Gaussian for each of `count` members, shrunk towards that of all points.

    So a member with one point, or none, is as broad as the whole family. `noise` is a standard
    deviation added to every axis.
    """
    centre = np.average(points, 0, weights)
    offsets = points - centre
    squares = weights[:, None, None] * offsets[:, :, None] * offsets[:, None]
    mass = np.bincount(members, weights, count) + PRIOR
    means = _sums(weights[:, None] * offsets, members, count) / mass[:, None]
    moments = _sums(squares, members, count) + PRIOR * squares.sum(0) / weights.sum()
    covariances = moments / mass[:, None, None] - means[:, :, None] * means[:, None]
    return Gaussians(centre + means, covariances + noise**2 * np.eye(3))


def fit_dynamics(
    before: Floats, after: Floats, pairs: Ints, weights: Floats, intentions: int, noise: float
) -> Dynamics:
    """Ridge regression towards standing still. Staying and changing intention are pooled apart."""
    count = intentions**2
    weighted = weights[:, None, None] * before[:, None]
    ridge = PRIOR * np.eye(3)
    gram = _sums(before[:, :, None] * weighted, pairs, count) + ridge
    matrices = (_sums(after[:, :, None] * weighted, pairs, count) + ridge) @ np.linalg.inv(gram)
    errors = after - np.einsum("nij,nj->ni", matrices[pairs], before)
    squares = _sums(weights[:, None, None] * errors[:, :, None] * errors[:, None], pairs, count)
    mass = np.bincount(pairs, weights, count)
    overall = squares.sum(0) / mass.sum()
    staying = np.eye(intentions, dtype=bool).ravel()
    for kind in (staying, ~staying):
        squares[kind] += PRIOR * (squares[kind].sum(0) + overall) / (mass[kind].sum() + 1)
    covariances = squares / (mass + PRIOR)[:, None, None] + noise**2 * np.eye(3)
    return Dynamics(matrices, Gaussians(np.zeros((count, 3)), covariances))


def _sums(values: Floats, members: Ints, count: int) -> Floats:
    sums = np.zeros((count, *values.shape[1:]))
    np.add.at(sums, members, values)
    return sums
