"""Fitting how a user's phrases are judged, on Stanford 40's and JHMDB's training splits."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice
from pathlib import Path

import numpy as np
import torch

from hoiedge.bundles.starter import starter_bundle
from hoiedge.core.arrays import Array, Floats
from hoiedge.core.stage import Observation, complete
from hoiedge.phrases.bank import Bank, Contest, logit_rows, of_person, of_thing, with_article
from hoiedge.phrases.objects import MOST_REGIONS, ObjectModel
from hoiedge.phrases.regions import HAND, regions_at_hands
from hoiedge.phrases.text_encoder import embed_texts
from hoiedge.relations.encoder import Encoder
from hoiedge.results import Entity
from hoiedge_export.starter import phrases, weights
from hoiedge_export.starter.activities import ACTIVITIES
from hoiedge_export.starter.minimise import logistic
from hoiedge_export.starter.observing import Observer
from hoiedge_export.starter.scenes import Scene, jhmdb, matching, stanford40
from hoiedge_export.starter.siglip import TEMPERATURE, TEXT
from hoiedge_export.starter.temporal_graph import PORTABLE

PHOTOS_PER_ACTION = 25
# Each was the best of a few values on the training splits.
CENTRING, SYNONYM, NOISE_RANK, EXAMPLE_WEIGHTS = 0.5, 0.925, 128, (200, 0.3, -3)
PREVALENCE = 0.05
"""The share of people who are taken to do, or to have, what the user asks for."""
MISSED = 0.1
"""The share of true objects that each of the two gates may keep out."""
THINGS = {
    "cleaning_the_floor": "broom",
    "fishing": "fishing rod",
    "looking_through_a_microscope": "microscope",
    "looking_through_a_telescope": "telescope",
    "playing_violin": "violin",
    "rowing_a_boat": "oar",
    "smoking": "cigarette",
    "taking_photos": "camera",
    "writing_on_a_book": "pen",
}
"""What each action is done with. The guitar, the bow and the cart are kept back for scoring."""


@dataclass(frozen=True)
class Sighting:
    scene: Scene
    person: Entity
    seen: Observation


def sightings(data: Path, work: Path) -> tuple[list[Sighting], Encoder]:
    observer, found = Observer(starter_bundle(), work), []
    by_action = groupby(stanford40(data, work, "train"), lambda scene: scene.action)
    photos = [scene for _, scenes in by_action for scene in islice(scenes, PHOTOS_PER_ACTION)]
    for scene in (*photos, *jhmdb(data, work, "train")):
        for _, seen in observer.keyframes(scene, weights.identifier()):
            if person := scene.actor(seen.entities):
                found.append(Sighting(scene, person, seen))
    return found, observer.appearance.encoder


def fit_bank(found: Sequence[Sighting], encoder: Encoder) -> Bank:
    words = {name: rows.float().numpy().T for name, rows in weights.phrases().named_buffers()}
    people = np.array([one.seen.traits_of(one.person.id).embedding for one in found])
    actions = np.array([one.scene.activity for one in found])
    is_photo = np.array([one.scene.box is not None for one in found])
    others = map(phrases.noun, phrases.listed(phrases.OTHER_THINGS))
    with_others = embed_texts(TEXT, [of_person(f"with {noun}") for noun in others])
    mean, unfitted = people[is_photo].mean(0), np.zeros(0, np.float32)
    bank = Bank(
        activities=np.concatenate([words[k] for k in ("activities", "everyday", "postures")]),
        things=np.concatenate([words["things"][1:], words["others"]]),
        having=np.concatenate([words["having"][1:], with_others]),
        mean=mean,
        origin=CENTRING * mean,
        noise=_noise(people, actions),
        temperature=np.array(TEMPERATURE, np.float32),
        synonym=np.array(SYNONYM, np.float32),
        activity_weights=unfitted,
        object_weights=unfitted,
        object_gates=unfitted,
        held=np.zeros((), np.float32),
        example_weights=np.array(EXAMPLE_WEIGHTS, np.float32),
    )
    photos = [one for one in found if one.scene.box]
    gates, object_weights = _fit_objects(bank, photos, people[is_photo], encoder)
    bank = replace(bank, object_weights=object_weights, object_gates=gates)
    return replace(
        bank,
        activity_weights=_fit_activities(bank, people[is_photo], actions[is_photo]),
        held=_fit_held(bank, photos, encoder),
    )


def _noise(people: Floats, actions: Array) -> Floats:
    """Rows R such that 1 - R'R is the inverse covariance within an action, shrunk and scaled."""
    residuals = np.concatenate(
        [people[actions == a] - people[actions == a].mean(0) for a in set(actions)]
    )
    variances, axes = np.linalg.eigh(residuals.T @ residuals)
    shares = variances / (variances + variances.mean())
    return np.asarray((axes * np.sqrt(shares.clip(0))).T[-NOISE_RANK:], np.float32)


def _fit_activities(bank: Bank, people: Floats, actions: Array) -> Floats:
    """Each action is asked alone: against the whole bank, and against one without these actions."""
    names = sorted(set(actions))
    texts = embed_texts(TEXT, [of_person(name.replace("_", " ")) for name in names])
    margins = [
        Contest(logit_rows(bank, texts), logit_rows(bank, rivals), texts @ rivals.T < bank.synonym)
        .margins(people)
        .ravel()
        for rivals in (bank.activities, bank.activities[len(ACTIVITIES) :])
    ]
    truth = np.tile((actions[:, None] == names).ravel(), 2)
    return _logistic([np.concatenate(margins)], truth, len(names))


def _fit_objects(
    bank: Bank, photos: Sequence[Sighting], people: Floats, encoder: Encoder
) -> tuple[Floats, Floats]:
    nouns = map(with_article, THINGS.values())
    rows = {n: embed_texts(TEXT, [of_thing(n), of_person(f"with {n}")]) for n in nouns}
    model = ObjectModel(bank, rows, encoder)
    of_people = model.people.margins(people)
    truth = np.array([[one.scene.action == action for action in THINGS] for one in photos])
    gate = np.quantile(of_people[truth], MISSED)
    of_regions = np.full_like(of_people, np.nan)
    for row in np.flatnonzero((of_people > gate).any(1)).tolist():
        one = photos[row]
        if regions := regions_at_hands(one.person, one.seen)[:MOST_REGIONS]:
            crops = [complete(encoder.embed(one.seen.image, region)) for region in regions]
            of_regions[row] = model.regions.margins(np.array(crops)).max(0)
    looked = (of_people > gate) & np.isfinite(of_regions)
    gates = np.array([gate, np.quantile(of_regions[looked & truth], MISSED)], np.float32)
    actions = len({one.scene.action for one in photos})
    return gates, _logistic([of_people[looked], of_regions[looked]], truth[looked], actions)


def _fit_held(bank: Bank, photos: Sequence[Sighting], encoder: Encoder) -> Floats:
    """The detector's own classes are searched for by name, since their pairs have labels."""
    classes = weights.box_verbs().classes[1:]
    rows = np.stack([bank.things, bank.having], 1)
    model, held = ObjectModel(bank, dict(zip(classes, rows, strict=False)), encoder), []
    for one in photos:
        seen, embedding = one.seen, one.seen.traits_of(one.person.id).embedding
        own = [p for p in one.scene.labels if matching(seen.entities, p.person) == one.person]
        there = {p.label for p in own if p.label in PORTABLE and "hold" not in p.unsure}
        grips = [region for region in regions_at_hands(one.person, seen) if region.label == HAND]
        if there and grips and embedding is not None:
            crops = np.array([complete(encoder.embed(seen.image, grip)) for grip in grips])
            margins = model.people.margins(embedding[None])[0], model.regions.margins(crops)
            for row in np.flatnonzero(model.scores(*margins).any(0)):
                if classes[row] in there:
                    held.append(any(p.label == classes[row] and "hold" in p.verbs for p in own))
    return np.array(np.mean(held), np.float32)


def _logistic(cues: Iterable[Array], truth: Array, actions: int) -> Floats:
    """A weight for each cue, then the offset, moved from 1 in `actions` to `PREVALENCE`."""
    layer = logistic(torch.tensor(np.column_stack([*cues])).float(), torch.tensor(truth))
    offset = layer.bias + math.log((actions - 1) * PREVALENCE / (1 - PREVALENCE))
    return torch.cat([layer.weight[0], offset]).numpy()
