"""Which detected head is whose, by the rule of Ni et al. (2023)."""

import numpy as np

from hoiedge.core.arrays import Array, Ints
from hoiedge.core.boxes import areas, intersection, sizes
from hoiedge.kernels import assign

_LEAST_INSIDE = 0.7
_EDGE_WEIGHT = 4.0


def associate_heads(people: Array, heads: Array, scores: Array) -> Ints:
    """[N]: each person's row in `heads`, or -1, given boxes [N, 4] and [H, 4] and scores [H].

    A head is a candidate if most of it is inside the person's box. It costs less the surer it is
    and the nearer it is to an edge of that box, since a person's box ends where their head does.
    """
    bodies = np.asarray(people, np.float64).reshape(-1, 1, 4)
    heads = np.asarray(heads, np.float64).reshape(-1, 4)
    inside = intersection(bodies, heads) / areas(heads).clip(1e-9)
    to_edge = np.abs(heads - bodies).min(-1) / sizes(bodies).min(-1).clip(1e-9)
    cost = 1 - np.asarray(scores) + _EDGE_WEIGHT * to_edge
    rows, columns = assign(np.where(inside >= _LEAST_INSIDE, cost, np.inf))
    owned = np.full(len(bodies), -1, np.int64)
    owned[rows] = columns
    return owned
