"""Fitting the weights that fuse the cues of a verb, and those that smooth it over time.

Three kinds of truth are used: verbs of labelled pairs; verbs that a scene's action rules out; and
sets of rows of which its action requires at least one to be true.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from hoiedge.core.stage import Observation
from hoiedge.relations.keyframe import Keyframe
from hoiedge.relations.pairs import find_pairs
from hoiedge.relations.window import Members, Window, WindowIndex
from hoiedge.results import Entity
from hoiedge_export.starter.activities import ACTIVITIES
from hoiedge_export.starter.box_verbs import BoxVerbs
from hoiedge_export.starter.minimise import minimise
from hoiedge_export.starter.observing import Observer, degraded, subjects
from hoiedge_export.starter.offered import arguments
from hoiedge_export.starter.reach_network import WINDOW
from hoiedge_export.starter.scenes import Scene, matching
from hoiedge_export.starter.spatial_graph import Spatial, VerbWeights
from hoiedge_export.starter.temporal_graph import IN_MOTION, Smoothing

PENALTIES = {"shared": 0.3, "by_part": 2.0, "by_verb": 3.0, "by_triplet": 2.0}
UNKNOWN, FALSE, TRUE, RULED_OUT, PHANTOM = range(5)
"""What is known of a row. `FALSE` and `TRUE` hold given that the object is real."""


@dataclass(frozen=True)
class Rows:
    """A keyframe's R combinations of a pair and a predicate that goes with it."""

    members: Members
    geometry: Tensor
    places: Tensor
    """[R, 2]: the pair and the predicate."""
    cues: Tensor
    """[R, conditions, cues]"""
    triplets: Tensor
    probed: Tensor
    gates: Tensor
    truth: Tensor
    required: Tensor
    """Whether the row is one of those that could make the scene's action true."""
    of_actor: Tensor


@torch.no_grad()
def rows_of(
    observer: Observer, spatial: Spatial, scene: Scene, frame: int, seen: Observation
) -> Rows | None:
    pairs, _ = find_pairs(seen.entities, observer.appearance.max_pairs)
    wanted = {person.id for person in subjects(scene, frame, seen)}
    if not (wanted and len(pairs)):
        return None
    keyframe, offered = observer.offered(seen, seen.entities, pairs)
    views = [spatial.cues(**inputs) for inputs in degraded(arguments(Spatial.cues, offered))]
    kept = torch.tensor([subject in wanted for subject, _ in keyframe.pair_keys])
    used = (views[0].gates > 0) & kept[:, None]
    truth = _truth(spatial.verbs, scene, frame, keyframe, used.nonzero().tolist())
    return Rows(
        Members.of(keyframe.pair_keys, ()),
        views[0].geometry,
        used.nonzero(),
        torch.stack([view.cues[used] for view in views], 1),
        views[0].triplets[used],
        views[0].conditions[used] % 2,
        views[0].gates[used],
        *torch.tensor(truth, dtype=torch.int64).reshape(-1, 3).T,
    )


def _truth(
    verbs: BoxVerbs, scene: Scene, frame: int, keyframe: Keyframe, places: list[list[int]]
) -> list[tuple[int, bool, bool]]:
    entities = keyframe.entities
    actor, activity = scene.actor(entities), ACTIVITIES.get(scene.activity or "")
    required = set().union(*activity.required()) if activity else set()
    labels = {
        (matching(entities, label.person), matching(entities, label.box, 0.6)): label
        for label in scene.labels
        if label.frame == frame
    }

    def known(person: Entity, verb: str, thing: Entity) -> int:
        if scene.given:
            done = scene.verbs_between(person, thing)
            if done is not None and verb in done:
                return TRUE
            if done is None or (verb, thing.label) not in verbs.in_vcoco:
                return UNKNOWN
            return RULED_OUT if scene.row_of(thing) is None else FALSE
        if label := labels.get((person, thing)):
            if label.label != thing.label:
                return PHANTOM
            return TRUE if verb in label.verbs else UNKNOWN if verb in label.unsure else FALSE
        if person is actor and activity and activity.rules_out(verb, thing.label):
            return RULED_OUT
        return UNKNOWN

    rows = []
    for pair, column in places:
        (person, thing), verb = (
            (entities[k] for k in keyframe.pairs[pair]),
            verbs.predicates[column],
        )
        own = person is actor
        rows.append((known(person, verb, thing), own and (verb, thing.label) in required, own))
    return rows


class _Truth:
    """The rows of many scenes, end to end."""

    def __init__(self, scenes: Sequence[Sequence[Rows]]) -> None:
        self.keyframes = [rows for scene in scenes for rows in scene]
        self.truth, self.required = self.joined("truth"), self.joined("required") > 0
        self.required &= (self.truth == UNKNOWN) | (self.truth == TRUE)
        counts = torch.tensor([sum(len(rows.truth) for rows in scene) for scene in scenes])
        self.scenes = torch.arange(len(scenes)).repeat_interleave(counts)

    def joined(self, name: str) -> Tensor:
        return torch.cat([getattr(rows, name) for rows in self.keyframes])

    def loss(self, if_real: Tensor, chances: Tensor, rows: Tensor) -> Tensor:
        """Of probabilities [rows, views], without and with the doubt about the object."""
        truth, required = self.truth[rows], self.required[rows]
        sets = torch.unique(self.scenes[rows][required], return_inverse=True)[1]
        best = torch.zeros(len(torch.unique(sets)), chances.shape[1]).scatter_reduce(
            0, sets[:, None].expand(-1, chances.shape[1]), chances[required], "amax"
        )
        likelihoods = [
            if_real[truth == TRUE],
            1 - if_real[truth == FALSE],
            1 - chances[(truth == RULED_OUT) | (truth == PHANTOM)],
            # An action's name is sometimes wrong of the moment, or its object is not detected.
            best + 0.02,
        ]
        return -(torch.cat(likelihoods) + 1e-4).log().mean(1).sum()


def fit_fusion(scenes: Sequence[Sequence[Rows]], verbs: BoxVerbs) -> VerbWeights:
    known, weights = _Truth(scenes), VerbWeights(verbs)
    rows = ((known.truth != UNKNOWN) | known.required).nonzero()[:, 0]
    cues, triplets, probed, gates = (
        known.joined(name)[rows] for name in ("cues", "triplets", "probed", "gates")
    )
    # Each row is also taken without the probe, to fit the weights of verbs that it does not know.
    conditions = 2 * torch.arange(cues.shape[1]).expand(len(rows), -1)
    conditions = torch.cat([conditions + probed[:, None], conditions], 1)
    cues = torch.cat([cues, cues * (torch.arange(cues.shape[2]) > 0)], 1)

    def loss() -> Tensor:
        chances = weights(cues, triplets[:, None], conditions).sigmoid()
        penalty = sum(PENALTIES[k] * w.square().sum() for k, w in weights.named_parameters())
        return known.loss(chances, chances * gates[:, None], rows) * cues.shape[1] + penalty

    torch.nn.init.constant_(weights.shared[..., -1], -3)
    minimise(weights.parameters(), loss, 150)
    return weights.requires_grad_(False)


def windows_of(scene: Sequence[Rows], weights: VerbWeights, predicates: int) -> list[Tensor]:
    """What `Smoothing` takes for each row of a clip, then the rows' predicates."""
    tokens, parts = [], []
    for count, rows in enumerate(scene, 1):
        chances = weights(rows.cues[:, 0], rows.triplets, rows.probed).sigmoid() * rows.gates
        verbs = torch.zeros(len(rows.geometry), predicates).index_put(tuple(rows.places.T), chances)
        tokens.append({"pair_tokens": torch.cat([verbs, rows.geometry], 1).numpy()})
        index = WindowIndex([earlier.members for earlier in scene[:count]][-WINDOW:], WINDOW)
        pairs, columns = rows.places.numpy().T
        window = Window(index, tokens[-WINDOW:]).pair_window
        observed = np.tile(index.observed, (len(pairs), 1))
        parts.append((window[pairs], index.pair_present[pairs], observed, columns[:, None]))
    return [torch.from_numpy(np.concatenate(part)) for part in zip(*parts, strict=True)]


def _frozen(rows: Rows, verbs: BoxVerbs) -> list[Rows]:
    """A clip in which nothing moves, so that nothing is thrown, kicked or caught."""
    brief = torch.tensor(
        [verbs.predicates[k] in IN_MOTION for k in rows.places[:, 1]], dtype=torch.bool
    )
    unknown = replace(rows, truth=rows.truth * UNKNOWN, required=rows.required * 0)
    return [unknown, replace(unknown, truth=brief * RULED_OUT)]


def fit_smoothing(
    clips: Sequence[Sequence[Rows]], weights: VerbWeights, verbs: BoxVerbs
) -> Smoothing:
    clips = [*clips, *(_frozen(clip[0], verbs) for clip in clips)]
    known, smoothing = _Truth(clips), Smoothing(verbs)
    rows = ((known.truth != UNKNOWN) | known.required).nonzero()[:, 0]
    windows = [windows_of(clip, weights, len(verbs.predicates)) for clip in clips]
    *inputs, columns = (torch.cat(part)[rows] for part in zip(*windows, strict=True))

    def loss() -> Tensor:
        chances = smoothing(*inputs).gather(1, columns)
        penalty = 0.2 * sum(weight.square().sum() for weight in smoothing.parameters())
        return known.loss(chances, chances, rows) + penalty

    minimise(smoothing.parameters(), loss)
    return smoothing.requires_grad_(False)
