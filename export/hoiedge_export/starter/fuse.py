"""Fits the probes, the identifier, the fusion and the smoothing, each on the one before.

The probes nearly learn their training pictures by heart. So each scene is judged by probes that
were fitted without its fold, and the later weights learn how far to trust them on new pictures.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from rich.console import Console
from rich.progress import track
from torch import nn

from hoiedge.bundles.starter import starter_bundle
from hoiedge_export.starter import weights
from hoiedge_export.starter.appearance import Probes
from hoiedge_export.starter.identifier_graph import Identifier, IdentityWeights
from hoiedge_export.starter.observing import Observer
from hoiedge_export.starter.scenes import FOLDS, Scene, jhmdb, stanford40, vcoco
from hoiedge_export.starter.spatial_graph import Spatial, VerbWeights
from hoiedge_export.starter.train_fusion import Rows, fit_fusion, fit_smoothing, rows_of
from hoiedge_export.starter.train_identity import (
    LabelledPairs,
    fit_identity,
    identity_cues,
    labelled_detections,
)
from hoiedge_export.starter.train_probes import Actor, fit_probes


def fit_all(data: Path, work: Path) -> dict[str, nn.Module]:
    observer, verbs, words = (
        Observer(starter_bundle(), work),
        weights.box_verbs(),
        weights.phrases(),
    )
    clips, photos = jhmdb(data, work, "train"), stanford40(data, work, "train")
    # A photo without labelled pairs teaches only the probes, which need no detector.
    others = [replace(photo, embedded_only=True) for photo in photos if not photo.labels]
    photos = [photo for photo in photos if photo.labels]
    actors, detections = first_pass(observer, [*clips, *photos, *others])
    probes = [fit_probes([a for a in actors if a.fold != fold], words) for fold in range(FOLDS)]
    unfitted = identifiers(probes, IdentityWeights(len(verbs.classes)))
    identity = fit_identity([identity_cues(found, unfitted[found.fold]) for found in detections])
    scenes = [*clips, *photos, *vcoco(data, work, "train")]
    rows = second_pass(observer, scenes, identifiers(probes, identity))
    fusion = fit_fusion(rows, verbs)
    return {
        "probes": fit_probes(actors, words),
        "identity": identity,
        "fusion": fusion,
        "smoothing": fit_smoothing([clip for clip in rows[: len(clips)] if clip], fusion, verbs),
    }


def identifiers(probes: Sequence[Probes], identity: IdentityWeights) -> list[Identifier]:
    fixed = weights.box_verbs(), weights.contact(), weights.placement(), weights.phrases()
    return [Identifier(*fixed, own, identity) for own in probes]


def first_pass(
    observer: Observer, scenes: Sequence[Scene]
) -> tuple[list[Actor], list[LabelledPairs]]:
    actors, detections = [], list[LabelledPairs]()
    for scene in _shown(scenes, "people"):
        for frame, seen in observer.keyframes(scene):
            detections += labelled_detections(observer, scene, frame, seen)
            if scene.activity and (actor := scene.actor(seen.entities)):
                traits = seen.traits_of(actor.id)
                if traits.embedding is not None and traits.features is not None:
                    known = scene.fold, scene.activity, scene.seated
                    actors.append(Actor(*known, traits.embedding, traits.features))
    return actors, detections


def second_pass(
    observer: Observer, scenes: Sequence[Scene], by_fold: Sequence[Identifier]
) -> list[list[Rows]]:
    verbs, watch, found = weights.box_verbs(), weights.watch(), []
    graphs = [
        Spatial(verbs, i.contact, watch, i.words, i.probes, VerbWeights(verbs)) for i in by_fold
    ]
    for scene in _shown(scenes, "pairs"):
        keyframes = observer.keyframes(scene, by_fold[scene.fold])
        rows = (rows_of(observer, graphs[scene.fold], scene, *keyframe) for keyframe in keyframes)
        found.append([one for one in rows if one])
    return found


def _shown(scenes: Sequence[Scene], title: str) -> Iterable[Scene]:
    return track(scenes, title, console=Console(stderr=True))
