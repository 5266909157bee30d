"""The work behind `hoiedge train`: from labels to a bundle."""

import hashlib
import logging
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch

from hoiedge.bundles.bundle import Bundle
from hoiedge.bundles.starter import starter_folder
from hoiedge.core.files import sha256
from hoiedge.core.pixels import Frame
from hoiedge.errors import DeviceError, InputError, UsageError
from hoiedge.evaluation.footage import frames_of
from hoiedge.evaluation.report import horizon_name
from hoiedge.formats.datasets.faults import Faults
from hoiedge.formats.datasets.labelled import Dataset
from hoiedge_export.assembly import Perception
from hoiedge_export.calibration import CALIBRATION_FRAMES, sample_frames
from hoiedge_export.detectors.pack import match_classes
from hoiedge_export.paper.backbone import Backbone
from hoiedge_export.paper.config import Config
from hoiedge_export.paper.export import export_paper
from hoiedge_export.paper.weights import Weights, load_backbone
from hoiedge_export.training.features import CachedClip, FeatureCache, footage
from hoiedge_export.training.learning import Learner
from hoiedge_export.training.recipe import Recipe, with_vocabularies
from hoiedge_export.training.runs import FOOTAGE, FORMAT, GAZE, Run, RunSettings
from hoiedge_export.training.start import EarlierModel, backbone_file, carry_over, new_model
from hoiedge_export.training.windows import LabelledWindow, examples_of

log = logging.getLogger("hoiedge.train")

_SIDED = re.compile(r"(?<![a-z])(left|right|(counter|anti)?clockwise)(?![a-z])")


def choose_device(name: str) -> torch.device:
    if name not in ("auto", "cpu", "cuda"):
        raise UsageError(f"training runs on auto, cpu or cuda, not {name!r}")
    if name == "cuda" and not torch.cuda.is_available():
        raise DeviceError("PyTorch finds no GPU; install its CUDA build, or use --device cpu")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


@dataclass(frozen=True)
class Training:
    training: Dataset
    validation: Dataset | None
    recipe: Recipe
    target: Path
    perception: Perception
    precisions: Collection[str]
    earlier: EarlierModel | None = None
    device: str = "auto"
    skip_bad: bool = False

    def run(self) -> None:
        device = choose_device(self.device)
        recipe, base = self._fitted_to_labels(), self.perception.base
        file = backbone_file(recipe.backbone)
        backbone, digest = load_backbone(file), sha256(file)
        backbone.short_side = recipe.short_side
        config = self._config(backbone, digest)
        detector = self.perception.detector or (base and base.manifest.detector)
        if unreached := match_classes(detector.labels if detector else (), config.classes)[1]:
            log.warning(
                "the detector does not find %s: run the model with --tracks, "
                "or train with a --detector that does",
                ", ".join(unreached),
            )

        gaze = base if recipe.gaze else None
        cache = FeatureCache(backbone, digest, gaze, device)
        faults, rate = Faults(self.skip_bad), recipe.keyframe_rate
        clips = cache.fill(self.training.clips, rate, recipe.flip, faults)
        held_out = cache.fill(self.validation.clips, rate, False, faults) if self.validation else []
        faults.report()
        run = Run.beside(self.target)
        begun = run.begun()
        # A later starter may find gaze where the one that began the run found none, or the reverse.
        if recipe.gaze and not (begun.recipe.gaze if begun and begun.starter else _has_gaze(clips)):
            log.warning("no gaze was found in these clips, so the model will do without")
            recipe = replace(recipe, gaze=False)
        videos = {horizon: _videos(clips, recipe, horizon) for horizon in recipe.horizons}
        if empty := [horizon for horizon, own in videos.items() if not own]:
            raise _nothing_to_learn(empty[0])

        digests = {
            "backbone": digest,
            "labels": _digest((m.time, sorted(m.triplets)) for m in self.training.moments),
            FOOTAGE: _digest(
                _digest(footage(c.clip, [k.moment for k in c.keyframes])) for c in clips
            ),
            GAZE: _gaze_digest(gaze),
            "start": self.earlier.digest if self.earlier else "",
        }
        features = _digest(k.path.parts[-2:] for c in clips for k in c.keyframes)
        starter = gaze is not None and gaze.folder == starter_folder()
        run.begin(RunSettings(FORMAT, recipe, config, digests, starter), features)
        for horizon, own in videos.items():
            count = sum(map(len, own))
            log.info("training for %s on %s: %d windows", horizon_name(horizon), device, count)
            model = new_model(config, recipe.seed)
            if self.earlier:
                carry_over(self.earlier.nearest(horizon), model)
            checked = [example for video in _videos(held_out, recipe, horizon) for example in video]
            draw = partial(run.draw, horizon)
            learner = Learner(model.to(device), recipe, own)
            draw(learner.fit(checked, run.checkpoint(horizon), draw), last=True)
            del model, learner

        log.info("exporting; the curves and the checkpoints are in %s", run.folder)
        models = {horizon: partial(run.model, horizon) for horizon in recipe.horizons}
        provenance = {"backbone": digest, "trained_on": f"{len(clips)} clips"}
        name = self.target.resolve().name
        weights = Weights(lambda: backbone, models, None, "trained", provenance, name, rate)
        some = clips[:: -(-len(clips) // CALIBRATION_FRAMES)] if "int8" in self.precisions else ()
        frames = sample_frames([_keyframes(clip) for clip in some])
        perception = (
            self.perception if recipe.gaze else replace(self.perception, gaze=None, bodies=False)
        )
        export_paper(weights, self.target, perception, frames, self.precisions, report=log.debug)

    def _fitted_to_labels(self) -> Recipe:
        recipe, labels = self.recipe, self.training
        for horizon in recipe.horizons:
            if horizon and not labels.timed:
                raise UsageError("these labels have no times, so only the horizon 0 can be learnt")
            if not any(c.ahead(m, horizon) for c in labels.clips for m in c.moments):
                raise _nothing_to_learn(horizon)
        sided = [name for name in (*labels.classes(), *labels.predicates()) if _SIDED.search(name)]
        if recipe.flip and sided:
            log.info("no horizontal flips, which would change the meaning of %s", sided[0])
            recipe = replace(recipe, flip=False)
        return replace(recipe, gaze=recipe.gaze and self.perception.gaze is not None)

    def _config(self, backbone: Backbone, digest: str) -> Config:
        shape = self.recipe.shape(backbone.width)
        if earlier := self.earlier:
            shape = earlier.config
            if (self.recipe.width, self.recipe.window) != (shape.width, shape.window):
                raise UsageError(f"fine-tuning keeps --width {shape.width} --window {shape.window}")
            if earlier.backbone not in (None, digest) or backbone.width != shape.visual_width:
                raise UsageError("fine-tuning needs the backbone that the model was trained with")
        labels = self.training
        classes = labels.classes()
        if self.validation and (strangers := set(self.validation.classes()) - set(classes)):
            first = next(
                moment
                for moment in self.validation.moments
                if any(entity.label in strangers for entity in moment.entities)
            )
            log.warning("%s: no training clip has %s", first.place, ", ".join(sorted(strangers)))
            classes = (*classes, *sorted(strangers))
        return with_vocabularies(shape, classes, labels.predicates(), labels.exclusive)


def _nothing_to_learn(horizon: float) -> InputError:
    return InputError(
        f"no labelled pair is labelled again {horizon:g} s later; label more, or change --horizons"
    )


def _digest(items: Iterable[object]) -> str:
    return hashlib.sha256(repr(list(items)).encode()).hexdigest()


def _gaze_digest(bundle: Bundle | None) -> str:
    """Of its graphs' files alone, since a later format may add fields to the manifest."""
    if not (bundle and (spec := bundle.manifest.gaze)):
        return ""
    return _digest(v.sha256 for role in spec.roles for v in bundle.graph(role).variants)


def _videos(
    clips: Sequence[CachedClip], recipe: Recipe, horizon: float
) -> list[list[LabelledWindow]]:
    return [own for clip in clips if (own := examples_of(clip, recipe.window, horizon))]


def _has_gaze(clips: Sequence[CachedClip]) -> bool:
    cached = (keyframe.read(False, "heatmaps") for clip in clips for keyframe in clip.keyframes)
    return any("heatmaps" in tensors and tensors["heatmaps"].any() for tensors in cached)


def _keyframes(clip: CachedClip) -> Iterator[Frame]:
    if moments := [keyframe.moment for keyframe in clip.keyframes]:
        yield from (frame for frame, moment in frames_of(clip.clip, moments, Faults()) if moment)
