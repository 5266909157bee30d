"""Learns what each task's recordings are like, and how much a new one may differ."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hoiedge.core.arrays import Floats, Ints
from hoiedge.intent.novelty import Centroids, Novelty, RunningMeans

_HANDLING_KEPT, _BODY_KEPT = 0.985, 0.999
"""The share of known tasks' time within each limit. The body tells less, so it may cost less."""
_LEAST_SCALE = 0.1
_MOST_FOLDS = 10


def fit_novelty(
    summaries: Sequence[RunningMeans], tasks: Ints, weights: Floats, groups: Ints
) -> Novelty:
    """Each recording's weights add up to 1, and every task has a recording.

    The limits are measured on one of `groups` at a time, with centroids from the others.
    """
    count = int(tasks.max()) + 1
    presence = np.nan_to_num(
        _means(np.array([s.presence for s in summaries]), tasks, weights, count)
    )
    watched = np.array([summary.weight for summary in summaries])
    most_weight = _quantile(watched, weights, 0.75)
    watched = watched.clip(max=most_weight)
    folds = groups % _MOST_FOLDS
    # The fewer recordings there are, the less they show of how much a task varies.
    margin = 1 + 1 / float(weights.sum())

    def calibrated(features: Floats, kept: float) -> Centroids | None:
        whole = _centroids(features, tasks, weights, count)
        if not len(whole.columns):
            return None
        distances = np.empty(len(tasks))
        for fold in np.unique(folds):
            rest = folds != fold
            # A task that no other group performs can only be compared with itself.
            rest |= ~np.isin(tasks, tasks[rest])
            centroids = _centroids(features[rest], tasks[rest], weights[rest], count)
            for task in np.unique(tasks[folds == fold]):
                rows = (folds == fold) & (tasks == task)
                own = replace(centroids, centres=centroids.centres[[task]])
                distances[rows] = watched[rows] * own.distances(features[rows])[:, 0]
        return replace(whole, limit=margin * _quantile(distances, weights, kept))

    return Novelty(
        presence,
        calibrated(np.array([summary.handling for summary in summaries]), _HANDLING_KEPT),
        calibrated(np.array([summary.body for summary in summaries]), _BODY_KEPT),
        most_weight,
    )


def _centroids(features: Floats, tasks: Ints, weights: Floats, count: int) -> Centroids:
    """With one scale for all tasks, since each has few recordings."""
    together = np.zeros_like(tasks)
    overall = _means(features, together, weights, 1)[0]
    centres = _means(features, tasks, weights, count)
    centres = np.where(np.isnan(centres), overall, centres)
    variances = _means((features - centres[tasks]) ** 2, together, weights, 1)[0]
    columns = np.flatnonzero(np.isfinite(overall))
    return Centroids(columns, centres[:, columns], np.sqrt(variances[columns] + _LEAST_SCALE**2))


def _means(features: Floats, tasks: Ints, weights: Floats, count: int) -> Floats:
    """[count, features]: weighted means by task; NaN where a task never had a feature."""
    shares = (np.arange(count)[:, None] == tasks) * weights
    mass = shares @ np.isfinite(features)
    return np.asarray(shares @ np.nan_to_num(features) / np.where(mass > 0, mass, np.nan))


def _quantile(values: Floats, weights: Floats, share: float) -> float:
    order = values.argsort()
    return float(np.interp(share, weights[order].cumsum() / weights.sum(), values[order]))
