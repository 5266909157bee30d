"""Families of 3D Gaussians whose rare members borrow from the rest."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hoiedge.core.arrays import Floats, Ints

PRIOR = 8.0
"""How many independent observations the pooled estimate counts for in each member."""


@dataclass(frozen=True)
class Gaussians:
    means: Floats
    """[N, 3]"""
    covariances: Floats
    """[N, 3, 3]"""

    @cached_property
    def whiteners(self) -> Floats:
        """[N, 3, 3]: `offset @ whitener` has unit covariance."""
        return np.asarray(np.linalg.inv(np.linalg.cholesky(self.covariances))).swapaxes(1, 2)

    @cached_property
    def floors(self) -> Floats:
        """[N]: the energy at the mean."""
        return np.asarray((np.linalg.slogdet(self.covariances)[1] + 3 * math.log(math.tau)) / 2)

    def energies(self, points: Floats, rows: Ints | slice = slice(None)) -> Floats:
        """[rows, P]: the negative log density of points [P, 3], or [rows, P, 3]."""
        white = (points - self.means[rows, None]) @ self.whiteners[rows]
        return np.asarray(np.einsum("npk,npk->np", white, white) / 2 + self.floors[rows, None])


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


@dataclass(frozen=True)
class Dynamics:
    """The direction of attention is a matrix times the last one, plus noise.

    Rows are pairs of intentions: the earlier times their number, plus the later.
    """

    matrices: Floats
    """[L * L, 3, 3]"""
    noise: Gaussians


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
