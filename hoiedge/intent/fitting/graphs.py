"""Counts each task's intentions and transitions."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hoiedge.core.arrays import Floats, Ints
from hoiedge.intent.graphs import TaskGraph


@dataclass(frozen=True)
class Performance:
    """One performance of a task, as runs of one intention."""

    task: int
    """-1 if unknown: the performance then counts only towards what all tasks share."""
    intentions: Ints
    durations: Floats


def performance_of(task: int, times: Floats, labels: Ints) -> Performance:
    """Labels are -1 where unknown; such a stretch is shared between its neighbours."""
    known = np.flatnonzero(labels >= 0)
    if not len(known):
        return Performance(task, known, np.zeros(0))
    changes = np.flatnonzero(np.diff(labels[known]))
    borders = (times[known[changes]] + times[known[changes + 1]]) / 2
    edges = np.array([times[known[0]], *borders, times[known[-1]]])
    return Performance(task, labels[known[[0, *changes + 1]]], np.diff(edges))


def fit_graphs(
    performances: Sequence[Performance], tasks: int, intentions: int
) -> tuple[TaskGraph, ...]:
    """Each task's counts are smoothed by those of all tasks, so no order is ruled out.

    A task that was never labelled with intentions may have any.
    """
    first, last, runs, seconds = np.zeros((4, tasks + 1, intentions))
    following = np.zeros((tasks + 1, intentions, intentions))
    for performance in performances:
        first[performance.task, performance.intentions[:1]] += 1
        last[performance.task, performance.intentions[-1:]] += 1
        np.add.at(runs[performance.task], performance.intentions, 1)
        np.add.at(seconds[performance.task], performance.intentions, performance.durations)
        for before, after in pairwise(performance.intentions):
            following[performance.task, before, after] += 1
    usual = (seconds.sum(0) + seconds.sum() / runs.sum()) / (runs.sum(0) + 1)
    graphs = []
    for task in range(tasks):
        own = np.flatnonzero(runs[task]) if runs[task].any() else np.arange(intentions)
        square = np.ix_(own, own)
        anywhere = _shares(following.sum(0)[square] + _shares(1 - np.eye(len(own))))
        graphs.append(
            TaskGraph(
                intentions=own,
                # A stream may pick a person up in the middle of a task.
                first=_shares(first[task, own] + 1),
                following=_shares(following[task][square] + anywhere),
                durations=((seconds[task] + usual) / (runs[task] + 1))[own].clip(1e-2),
                final=(last[task, own] > following[task][square].max(1)) | (len(own) == 1),
            )
        )
    return tuple(graphs)


def _shares(counts: Floats) -> Floats:
    return np.asarray(counts / counts.sum(-1, keepdims=True).clip(1e-12))
