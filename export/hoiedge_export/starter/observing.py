"""Training scenes as the runtime's own stages see them."""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from hoiedge.backends.loader import Engines
from hoiedge.backends.onnx_runtime import CpuBackend
from hoiedge.bundles.bundle import Bundle
from hoiedge.core.arrays import Array, Ints
from hoiedge.core.boxes import sizes
from hoiedge.core.clocks import Stopwatch
from hoiedge.core.engine import Tensor
from hoiedge.core.labels import Vocabulary
from hoiedge.core.stage import BODY_JOINTS, Observation, Stage, complete
from hoiedge.detection.detector import Detector
from hoiedge.gaze.stage import GazeModels, GazeStage
from hoiedge.relations.cues import EntityCues
from hoiedge.relations.keyframe import Keyframe
from hoiedge.relations.objects import AppearanceModels, ObjectCheck
from hoiedge.results import PERSON, Entity
from hoiedge.settings import Settings
from hoiedge.tracking.schedule import Schedule
from hoiedge.tracking.stage import DetectedTracks, GivenTracks
from hoiedge_export.starter.engine_cache import CachingBackend
from hoiedge_export.starter.identifier_graph import Identifier
from hoiedge_export.starter.offered import arguments
from hoiedge_export.starter.scenes import Scene, matching


@dataclass
class _TorchIdentifier:
    module: Identifier
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ("class_probabilities", "contacts")

    @torch.no_grad()
    def run(self, offered: Mapping[str, Tensor]) -> dict[str, Tensor]:
        values = self.module(*arguments(self.module.cues, offered).values())
        return {name: value.numpy() for name, value in zip(self.outputs, values, strict=True)}


class Observer:
    """Only the people of whom something is known are shown to the encoder."""

    def __init__(self, bundle: Bundle, work: Path) -> None:
        engines = Engines(bundle, CachingBackend(CpuBackend(torch.get_num_threads()), work))
        manifest, appearance = bundle.manifest, AppearanceModels.load(engines)
        assert manifest.detector and appearance
        self._detector = Detector.load(engines, manifest.detector)
        self._gaze, self.appearance = GazeModels.load(engines), appearance
        self._settings = Settings.resolve(manifest, "cpu")
        self.vocabulary: Vocabulary = appearance.vocabulary

    def keyframes(
        self, scene: Scene, identifier: Identifier | None = None
    ) -> Iterator[tuple[int, Observation]]:
        """With their frame numbers. Without `identifier`, objects are as the detector left them."""
        schedule, stopwatch = Schedule(self._settings), Stopwatch()
        tracks: Stage = DetectedTracks(self._detector, schedule, stopwatch, candidates=True)
        if scene.embedded_only and scene.box:
            tracks = GivenTracks((Entity(1, PERSON, scene.box),))
        gaze, objects = GazeStage(self._gaze, stopwatch), None
        if identifier:
            models = replace(self.appearance, identifier=_TorchIdentifier(identifier))
            objects = ObjectCheck(models, self._settings.detector_rate, stopwatch)
        for frame in scene.frames():
            keyframe = schedule.advance(frame.image.shape[1::-1], frame.time, defer=False)
            seen = complete(tracks.step(Observation(frame.image, frame.time, keyframe)))
            if keyframe:
                seen = complete(gaze.step(seen))
                seen = self.embedded(seen, subjects(scene, frame.index, seen))
                yield frame.index, complete(objects.step(seen)) if objects else seen

    def embedded(self, seen: Observation, entities: Sequence[Entity]) -> Observation:
        traits = dict(seen.traits)
        for entity in entities:
            embedding = complete(self.appearance.encoder.embed(seen.image, entity))
            traits[entity.id] = replace(seen.traits_of(entity.id), embedding=embedding)
        return replace(seen, traits=traits)

    def offered(
        self, seen: Observation, entities: Sequence[Entity], pairs: Ints
    ) -> tuple[Keyframe, Mapping[str, Array]]:
        keyframe = Keyframe(seen.image, entities, pairs, self.vocabulary, seen.traits, seen.camera)
        offers: list[Any] = [keyframe, EntityCues(keyframe, widths=self.appearance.spec.widths)]
        return keyframe, ChainMap(*offers)


def subjects(scene: Scene, frame: int, seen: Observation) -> list[Entity]:
    people = [entity for entity in seen.entities if entity.label == PERSON]
    if scene.given:
        return [
            p for p in people if scene.row_of(p) is not None and sizes(np.array(p.box)).max() > 96
        ]
    labelled = [matching(people, label.person) for label in scene.labels if label.frame == frame]
    return [person for person in people if person in (scene.actor(people), *labelled)]


def degraded(inputs: dict[str, torch.Tensor]) -> list[dict[str, torch.Tensor]]:
    """A graph's inputs as they are, for people unseen by the encoder, and by the person network."""
    embeddings = inputs["embeddings"].index_fill(0, inputs["people"], 0)
    unchecked = {**inputs, "embeddings": embeddings}
    # A head and hands may have been given, without the rest.
    given = torch.isin(torch.arange(BODY_JOINTS), torch.tensor([0, 5, 6]))[:, None]
    kept = given & (inputs["boxes"].sum() % 2 < 1)  # in half of the pictures
    unseen = {"body_features": inputs["body_features"] * 0, "joints": inputs["joints"] * kept}
    return [inputs, unchecked, unchecked | unseen]
