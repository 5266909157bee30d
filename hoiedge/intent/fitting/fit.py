"""Learns a model from labelled episodes. It needs no PyTorch, and repeats exactly."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hoiedge.core.labels import Vocabulary
from hoiedge.errors import InputError
from hoiedge.intent.energy import PatchEncoder
from hoiedge.intent.fitting.attention import AttentionSample, fit_attention, fit_links
from hoiedge.intent.fitting.episodes import Episode, thinned
from hoiedge.intent.fitting.graphs import fit_graphs, performance_of
from hoiedge.intent.fitting.network import balanced, fit_classifier
from hoiedge.intent.fitting.novelty import fit_novelty
from hoiedge.intent.model import IntentModel
from hoiedge.intent.network import Network
from hoiedge.intent.novelty import Novelty, summarise
from hoiedge.intent.search import weight_of

ANY_TASK = "any"
"""The one task of a model whose labels name none."""
MOST_TASKS, MOST_INTENTIONS = 50, 150
"""The search's tables grow with the tasks, and with the square of a task's intentions."""

_SAMPLING = 0.2
_PENALTIES = {"pose": 3.0, "motion": 3.0, "history": 1.0}


def fit(episodes: Sequence[Episode], describe: PatchEncoder | None = None) -> IntentModel:
    """Each term learns from the frames that have its labels. Without `describe`, no patch term."""
    frames = [frame for episode in episodes for frame in episode.frames]
    intentions = tuple(sorted({frame.intention for frame in frames if frame.intention}))
    tasks = tuple(sorted({episode.task for episode in episodes if episode.task})) or (ANY_TASK,)
    steps = np.concatenate([[], *(np.diff(episode.times) for episode in episodes)])
    if not intentions or not len(steps):
        raise InputError(
            "nothing to learn from: no stretch of frames both shows a person and has an "
            "intention; check that the labels' times are seconds within the recording"
        )
    if len(intentions) > MOST_INTENTIONS or len(tasks) > MOST_TASKS:
        raise InputError(
            f"the labels name {len(intentions)} intentions and {len(tasks)} tasks; "
            f"a model takes at most {MOST_INTENTIONS} and {MOST_TASKS}"
        )
    period = float(np.median(steps))
    classes = Vocabulary(sorted({e.label for frame in frames for e in frame.objects or ()}))
    task_of = [_row(tasks, episode.task) for episode in episodes]
    labels = [episode.labels(intentions) for episode in episodes]
    performances = [
        performance_of(t, e.times, x) for t, e, x in zip(task_of, episodes, labels, strict=True)
    ]
    model = IntentModel(
        tasks,
        intentions,
        classes.names,
        period,
        fit_graphs(performances, len(tasks), len(intentions)),
    )

    examples = []
    for episode, own in zip(episodes, labels, strict=True):
        # A short intention keeps its first frame, however the sampling falls.
        rows = np.union1d(thinned(episode.times, _SAMPLING), np.flatnonzero(np.diff(own)) + 1)
        examples += [AttentionSample(episode, row, own[row]) for row in rows.tolist()]
    weight = weight_of(max(period, _SAMPLING))
    known = [example for example in examples if example.intention >= 0]
    targets = np.array([example.intention for example in known])
    weights = np.full(len(known), weight)
    poses = np.array([example.features.pose for example in known])
    motions = np.array([example.features.motion.vector(classes) for example in known])
    count = len(intentions)
    history, novelty = _fit_tasks(episodes, task_of, classes, len(tasks))
    model = replace(
        model,
        pose=fit_classifier(poses, targets, weights, count, _PENALTIES["pose"]),
        # Pose already brings how common each intention is; a second term must not add it again.
        motion=fit_classifier(
            motions, targets, balanced(targets, weight), count, _PENALTIES["motion"], [64]
        ),
        history=history,
        novelty=novelty,
    )
    return fit_attention(replace(model, links=fit_links(model, known)), examples, weight, describe)


def _row(tasks: tuple[str, ...], task: str | None) -> int:
    if task is None:
        return 0 if tasks == (ANY_TASK,) else -1
    return tasks.index(task)


def _fit_tasks(
    episodes: Sequence[Episode], task_of: Sequence[int], classes: Vocabulary, tasks: int
) -> tuple[Network | None, Novelty]:
    """The history term and the novelty test. An episode's later moments count for more."""
    vectors, summaries, targets, weights, groups = [], [], [], [], []
    subjects = [episode.subject for episode in episodes]
    for number, (episode, task) in enumerate(zip(episodes, task_of, strict=True)):
        if task >= 0:
            rows = np.union1d(thinned(episode.times, 0.5), [len(episode.frames) - 1])
            vectors += [episode.features[row].history.vector(classes) for row in rows]
            summaries += [summarise(episode.frames[k], episode.features[k], classes) for k in rows]
            targets += [task] * len(rows)
            weights += list((rows + 1) / (rows + 1).sum())
            by_subject = episode.subject and len(set(subjects)) > 1
            groups += [subjects.index(episode.subject) if by_subject else number] * len(rows)
    labels, shares = np.array(targets), np.array(weights)
    novelty = fit_novelty(summaries, labels, shares, np.unique(groups, return_inverse=True)[1])
    if tasks == 1:
        return None, novelty
    return fit_classifier(np.array(vectors), labels, shares, tasks, _PENALTIES["history"]), novelty
