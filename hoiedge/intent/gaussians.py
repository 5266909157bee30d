"""Families of 3D Gaussians, and the dynamics of attention."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hoiedge.core.arrays import Floats, Ints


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


@dataclass(frozen=True)
class Dynamics:
    """The direction of attention is a matrix times the last one, plus noise.

    Rows are pairs of intentions: the earlier times their number, plus the later.
    """

    matrices: Floats
    """[L * L, 3, 3]"""
    noise: Gaussians
