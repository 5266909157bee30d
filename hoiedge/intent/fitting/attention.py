"""Learns the terms that concern attention and objects."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hoiedge.core.arrays import Floats
from hoiedge.core.labels import Vocabulary
from hoiedge.intent.energy import PatchEncoder, regress
from hoiedge.intent.features import FrameFeatures
from hoiedge.intent.fitting.episodes import Episode
from hoiedge.intent.fitting.gaussians import fit_dynamics, fit_gaussians
from hoiedge.intent.fitting.network import balanced, fit_classifier, fit_regressor
from hoiedge.intent.frames import Frame
from hoiedge.intent.gaussians import Dynamics, Gaussians
from hoiedge.intent.model import IntentModel, Links
from hoiedge.intent.network import Network
from hoiedge.intent.scene import SPACING, DepthScene, SightLines, from_gaze

_ROUNDING = SPACING / math.sqrt(12)
"""Radians by which the nearest proposal misses the truth, and so the least noise in any term."""
_RELATED = 0.4
"""An intention is about a class that is the focus in this share of its frames."""
_MOST_PATCHES = 3000
_LEAST_EXAMPLES = 10


@dataclass(frozen=True)
class AttentionSample:
    episode: Episode
    row: int
    intention: int
    """-1 where it is not labelled."""

    @property
    def frame(self) -> Frame:
        return self.episode.frames[self.row]

    @property
    def features(self) -> FrameFeatures:
        return self.episode.features[self.row]

    @cached_property
    def sight(self) -> SightLines | None:
        return attended(self.frame, self.features)


def attended(frame: Frame, features: FrameFeatures) -> SightLines | None:
    """Where the person looks, by the label or else by the frame's gaze."""
    if frame.attention is not None and frame.gaze is None:
        sight = DepthScene(frame).labelled(features.eye)
        return sight if sight and np.isfinite(sight.directions).all() else None
    return from_gaze(frame, features)


def fit_links(model: IntentModel, examples: Sequence[AttentionSample]) -> Links | None:
    """An intention is about the classes in its name or, failing that, those usually in focus."""
    classes = Vocabulary(model.classes)
    links = []
    scores = [entity.score for example in examples for entity in example.frame.objects or ()]
    if not scores:
        return None
    usual = -float(np.log(np.clip(scores, 1e-6, 1)).mean())
    for intention, name in enumerate(model.intentions):
        own = [e for e in examples if e.intention == intention and e.frame.objects is not None]
        focus = Counter(_focus(example) for example in own)
        often = {c for c, frames in focus.items() if c and frames >= _RELATED * len(own)}
        seen = Counter(c for e in own for c in {thing.label for thing in e.frame.objects or ()})
        related = sorted((_named(name, classes) & set(seen)) or often)
        for label in related:
            absent = np.clip(1 - seen[label] / len(own), 0.02, 0.5)
            links.append((intention, model.classes.index(label), usual - math.log(absent)))
        if not related:
            links.append((intention, -1, usual))
    intentions, rows, unseen = map(np.array, zip(*links, strict=True))
    return Links(intentions, rows, unseen, None)


def _named(intention: str, classes: Vocabulary) -> set[str]:
    words = intention.split("_")
    phrases = ("_".join(words[k : k + n]) for n in (1, 2, 3) for k in range(len(words)))
    return {classes.names[row] for row in map(classes.find, phrases) if row is not None}


def _focus(example: AttentionSample) -> str | None:
    """The class of the object nearest to the attention, or to a hand if that is unknown."""
    sight, objects = example.sight, example.frame.objects
    if sight is None or not objects:
        return example.features.nearest
    distances = _distances(sight)
    return objects[int(distances.argmin())].label if np.isfinite(distances).any() else None


def _distances(sight: SightLines) -> Floats:
    distances = np.linalg.norm(sight.places - sight.points, axis=1)
    return np.asarray(np.where(np.isnan(distances), np.inf, distances))


def fit_attention(
    model: IntentModel,
    examples: Sequence[AttentionSample],
    weight: float,
    describe: PatchEncoder | None,
) -> IntentModel:
    """The model with those terms added that the examples' attention allows."""
    sighted = [(example, example.sight) for example in examples if example.sight]
    known = [(example, sight) for example, sight in sighted if example.intention >= 0]
    count = len(model.intentions)
    regressor, deviations = _fit_direction(sighted, count, weight)
    model = replace(model, regressor=regressor, deviations=deviations)
    if len(known) < _LEAST_EXAMPLES:
        return model
    return replace(
        model,
        links=model.links and replace(model.links, offsets=_fit_offsets(model, known, weight)),
        dynamics=_fit_dynamics(model, known, weight),
        patch=describe and _fit_patch(known, count, weight, describe),
    )


WithSightLines = Sequence[tuple[AttentionSample, SightLines]]


def _fit_direction(
    sighted: WithSightLines, intentions: int, weight: float
) -> tuple[Network | None, Gaussians | None]:
    usable = [(e, s) for e, s in sighted if s.measured and np.isfinite(e.features.axes).all()]
    if len(usable) < _LEAST_EXAMPLES:
        return None, None
    pointers = np.array([example.features.pointers for example, _ in usable])
    axes = np.array([example.features.axes for example, _ in usable])
    directions = np.array([sight.directions[0] for _, sight in usable])
    targets = np.einsum("ni,nij->nj", directions, axes)
    weights = np.full(len(usable), weight)
    # The Gaussians must be as wide as the errors on new frames, so each half predicts the other.
    first = np.arange(len(usable)) < len(usable) / 2
    regressor, *halves = (
        fit_regressor(pointers[rows], targets[rows], weights[rows], 0.5, (32, 32))
        for rows in (first | ~first, ~first, first)
    )
    errors = directions.copy()
    for rows, half in zip((first, ~first), halves, strict=True):
        if half is None:
            return None, None
        errors[rows] -= regress(half, pointers[rows], axes[rows])
    members = np.array([example.intention for example, _ in usable]) % (intentions + 1)
    family = fit_gaussians(errors, members, weights, intentions + 1, _ROUNDING)
    return regressor, Gaussians(family.means[:-1], family.covariances[:-1])


def _fit_offsets(model: IntentModel, known: WithSightLines, weight: float) -> Gaussians | None:
    """Of each link's object nearest to the attention, and last of all objects whatever."""
    assert model.links is not None
    offsets, members, everything = [], [], []
    for example, sight in known:
        distances = _distances(sight)
        placed = np.flatnonzero(np.isfinite(distances))
        everything += list(sight.places[placed] - sight.points)
        objects = example.frame.objects or ()
        nearest = {
            model.classes.index(objects[k].label): k for k in placed[np.argsort(-distances[placed])]
        }
        for link in np.flatnonzero(model.links.intentions == example.intention):
            if (row := nearest.get(model.links.classes[link])) is not None:
                offsets.append(sight.places[row] - sight.points[0])
                members.append(link)
    if len(offsets) < _LEAST_EXAMPLES:
        return None
    related, unrelated = (
        fit_gaussians(np.array(points), rows, np.full(len(rows), weight), count, _ROUNDING)
        for points, rows, count in (
            (offsets, np.array(members), len(model.links.classes)),
            (everything, np.zeros(len(everything), int), 1),
        )
    )
    return Gaussians(
        np.vstack([related.means, unrelated.means]),
        np.vstack([related.covariances, unrelated.covariances]),
    )


def _fit_dynamics(model: IntentModel, known: WithSightLines, weight: float) -> Dynamics | None:
    count, moves = len(model.intentions), []
    for example, sight in known:
        if example.row == 0:
            continue
        frame = example.episode.frames[example.row - 1]
        before = attended(frame, example.episode.features[example.row - 1])
        if before and frame.intention and example.frame.time - frame.time < 1.5 * model.period:
            pair = model.intentions.index(frame.intention) * count + example.intention
            moves.append((before.directions[0], sight.directions[0], pair))
    if len(moves) < _LEAST_EXAMPLES:
        return None
    earlier, later, pairs = map(np.array, zip(*moves, strict=True))
    weights = np.full(len(pairs), weight)
    return fit_dynamics(earlier, later, pairs, weights, count, math.sqrt(2) * _ROUNDING)


def _fit_patch(
    known: WithSightLines, intentions: int, weight: float, describe: PatchEncoder
) -> Network | None:
    """Each attended patch, and as a class of its own one from elsewhere near the person."""
    usable = [(e, s) for e, s in known if e.frame.color and np.isfinite(s.pixels).all()]
    if len(usable) < _LEAST_EXAMPLES:
        return None
    random = np.random.default_rng(0)
    patches, targets = [], []
    for row in np.sort(random.permutation(len(usable))[:_MOST_PATCHES]):
        example, sight = usable[row]
        size = np.array(example.frame.size)
        angle = random.uniform(0, math.tau)
        away = random.uniform(0.06, 0.3) * size[0] * np.array([math.cos(angle), math.sin(angle)])
        pixels = np.vstack([sight.pixels, (sight.pixels + away).clip(0, size - 1)])
        patches += list(describe(example.frame, pixels))
        targets += [example.intention, intentions]
    labels = np.array(targets)
    return fit_classifier(
        np.array(patches), labels, balanced(labels, weight), intentions + 1, penalty=10
    )
