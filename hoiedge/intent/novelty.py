"""Whether what a person has done lately is like the training recordings of a task.

The classifiers only rank the tasks that they know, so by themselves they always name one.
"""

from dataclasses import dataclass

import numpy as np

from hoiedge.core.arrays import Array, Floats, Ints
from hoiedge.core.labels import Vocabulary
from hoiedge.intent.features import FeatureReader, FrameFeatures
from hoiedge.intent.frames import Frame
from hoiedge.intent.handling import ARRANGEMENT, PER_OBJECT, PRESENT, RESHAPED, TOUCHED_OR_MOVED
from hoiedge.intent.network import Network

_HALF_WEIGHT = 5.0
"""Seconds of watching after which a distance counts half. Means over less time are noisy."""
_USUAL_OBJECTS = 0.8
"""A task needs objects if, on average, this many of their classes are in view."""
_LEAST_PRESENCE = 0.1
"""The share of a task's usual objects below which they count as absent."""


@dataclass(frozen=True, slots=True)
class RunningMeans:
    """Of one person. What was not observed is NaN."""

    presence: Floats
    """[classes]: the share of the time that each was in view."""
    handling: Floats
    body: Floats
    weight: float


def summarise(frame: Frame, features: FrameFeatures, classes: Vocabulary) -> RunningMeans:
    general, objects = np.split(features.history.vector(classes), [len(features.history.general)])
    body, arrangement, log_watched = np.split(general, [-1 - ARRANGEMENT, -1])
    table = objects.reshape(len(classes.names), PER_OBJECT)
    presence = table[:, PRESENT]
    if np.isnan(features.head[2]):
        # Until a head gives the scale, objects are not followed; that does not make them absent.
        table = np.full_like(table, np.nan)
        in_view = {classes.find(entity.label) for entity in frame.objects or ()}
        presence = presence + [row in in_view for row in range(len(table))]
    # The root makes a little handling stand out from none. The sums hold for any class of object.
    handled = np.sqrt(table[:, TOUCHED_OR_MOVED].clip(0) + 0.01)
    handling = [handled.ravel(), handled.sum(0), table[:, RESHAPED].sum(0), arrangement]
    watched = float(np.expm1(log_watched[0]))
    weight = (watched / (watched + _HALF_WEIGHT)) ** 0.5
    return RunningMeans(presence, np.concatenate(handling), body, weight)


@dataclass(frozen=True)
class Centroids:
    """Each task's mean of some features, and how far from it that task's recordings lie."""

    columns: Ints
    centres: Floats
    """[tasks, columns]"""
    scale: Floats
    limit: float = np.inf

    def distances(self, features: Floats) -> Floats:
        """[..., tasks]: the mean absolute standard score. What was not observed counts as 0."""
        scores = abs(features[..., None, self.columns] - self.centres) / self.scale
        return np.asarray(np.nansum(scores, -1) / max(len(self.columns), 1))


@dataclass(frozen=True)
class Novelty:
    presence: Floats
    """[tasks, classes]: the share of each task's time that each class was in view."""
    handling: Centroids | None = None
    body: Centroids | None = None
    most_weight: float = 1.0
    """That of the training recordings: watching for longer than they last must not be stricter."""

    def unlike(self, summary: RunningMeans) -> Array:
        """[tasks]: whether the person's recent past is unlike each."""
        usual = self.presence
        found = usual @ summary.presence  # NaN, and so never too little, where no detector ran
        unlike = (usual.sum(1) >= _USUAL_OBJECTS) & (found < _LEAST_PRESENCE * (usual**2).sum(1))
        weight = min(summary.weight, self.most_weight)
        for centroids, features in ((self.handling, summary.handling), (self.body, summary.body)):
            if centroids:
                unlike |= weight * centroids.distances(features) > centroids.limit
        return np.asarray(unlike)


def novelty_from_motion(motion: Network | None, tasks: int, classes: int) -> Novelty:
    """For a model saved without a `Novelty`: its motion term tells which objects were in view."""
    general = len(FeatureReader().read(Frame(0)).motion.general)
    means = np.full(general + classes * PER_OBJECT, np.nan)
    if motion:
        means[motion.columns] = motion.mean
    table = means[general:].reshape(classes, PER_OBJECT)
    # A network drops what never varied, such as the presence of a class that was always in view.
    always = np.isfinite(table).any(1)
    presence = np.where(np.isnan(table[:, PRESENT]), always, table[:, PRESENT])
    return Novelty(np.tile(presence, (tasks, 1)))
