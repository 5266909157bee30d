"""From weights to a bundle in which every graph has been checked against PyTorch."""

import logging
from collections import ChainMap
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from hoiedge import __version__
from hoiedge.bundles.manifest import (
    DEVICES,
    Manifest,
    Precision,
    Predictor,
    RelationSpec,
    Resize,
    Tiling,
)
from hoiedge.bundles.writer import new_bundle
from hoiedge.change.feature_map import FEATURE_MAP, FeatureMap
from hoiedge.core.arrays import Array, Image
from hoiedge.core.boxes import centres
from hoiedge.core.engine import Engine
from hoiedge.core.stage import complete
from hoiedge.detection.detector import prepare
from hoiedge.errors import InputError, UsageError
from hoiedge.relations.keyframe import Keyframe
from hoiedge.relations.window import Members, Window, WindowIndex
from hoiedge_export.assembly import GazeModel, Perception, assemble
from hoiedge_export.paper import graphs, samples
from hoiedge_export.paper.backbone import STRIDE, Backbone
from hoiedge_export.paper.config import Config
from hoiedge_export.paper.gaze_export import export_gaze
from hoiedge_export.paper.reference import Reference
from hoiedge_export.paper.transformer import Transformer
from hoiedge_export.paper.variants import (
    INT8_CPU,
    INT8_TILED,
    Difference,
    EagerEngine,
    Form,
    Variants,
    choose_forms,
    relative_error,
)
from hoiedge_export.paper.vision_graphs import PlainRegions
from hoiedge_export.paper.weights import Weights

log = logging.getLogger("hoiedge.export")

# A feature map, yet to be pooled, may stray further than the other tensors.
_UNPOOLED = 2.5
_PROBABILITY: dict[Precision, float] = {"fp32": 1e-4, "fp16": 0.02}
# INT8's limit is this share of what black frames do. A fixed bound would pass a blind model.
_OF_BLINDNESS = 0.2
_TILING = Tiling(STRIDE, margin=2, reach=2)

Offers = list[ChainMap[str, Any]]
"""Per keyframe: the outputs of the graphs so far, then the keyframe's own tensors."""


def export_paper(
    weights: Weights,
    target: Path,
    perception: Perception | None,
    calibration: Sequence[Image] = (),
    precisions: Collection[str] = ("fp32",),
    devices: Collection[str] = DEVICES,
    report: Callable[[Difference], object] = log.info,
) -> None:
    """Write a bundle, or nothing if a graph is off. Without `perception`, it needs given tracks."""
    if "int8" in precisions and not calibration:
        raise UsageError("int8 needs video to calibrate on; name some with --calibration")
    with new_bundle(target) as writer, torch.no_grad():
        backbone = weights.backbone()
        config = _common_config(weights, backbone)
        variants = Variants(writer, choose_forms(precisions, devices), report)
        frames = calibration if "int8" in precisions else ()
        perception = perception or Perception()
        if weights.gaze:
            chong = export_gaze(weights.gaze(), variants, frames)
            perception = replace(perception, gaze=GazeModel(lambda _: chong))
        export = _CheckedExport(variants, config, frames)
        export.features(backbone)
        predictors, done = [], dict[object, Predictor]()
        for horizon, load in weights.transformers.items():
            predictor = Predictor((horizon,), f"spatial_{horizon:g}", f"temporal_{horizon:g}")
            if (same := done.setdefault(load, predictor)) is predictor:
                export.transformer(load(), predictor)
            variants.graphs[predictor.spatial] = variants.graphs[same.spatial]
            variants.graphs[predictor.temporal] = variants.graphs[same.temporal]
            predictors.append(predictor)
        if INT8_CPU in variants.forms and not variants.can_tile:
            log.info("these weights lose too much in parts, so every pass will be a whole one")
        relations = RelationSpec(
            classes=config.classes,
            predicates=config.predicates,
            window=config.window,
            predictors=tuple(predictors),
            threshold=0.3,
            max_pairs=graphs.MAX_PAIRS,
            features=("backbone", "regions"),
            resize=_resize(backbone),
            tiling=_TILING if variants.can_tile else None,
        )
        model = Manifest(
            name=weights.name,
            weights=weights.kind,
            provenance={"exported_by": f"hoiedge {__version__}", **weights.provenance},
            keyframe_rate=weights.keyframe_rate,
            detector=None,
            relations=relations,
            graphs=variants.graphs,
        )
        assemble(writer, model, perception, calibration)


def _common_config(weights: Weights, backbone: Backbone) -> Config:
    """Also reads every checkpoint, so that a bad one is found before the long work starts."""
    first, *rest = (load().config for load in set(weights.transformers.values()))
    for config in (first, *rest):
        if (config.classes, config.window) != (first.classes, first.window):
            raise InputError("the horizons' checkpoints differ in classes or window; export apart")
        if config.visual_width != backbone.width:
            raise InputError(
                f"the transformer takes vectors of {config.visual_width} and the backbone gives "
                f"{backbone.width}; use the backbone that it was trained with"
            )
    return first


def _resize(backbone: Backbone) -> Resize:
    return Resize("short_side", (backbone.long_side, backbone.short_side))


def _in_parts(engine: Engine, offers: Offers) -> list[Array]:
    """As `_run`, after a frame that differed in the quarter of the picture around a person."""
    for offer in offers:
        image, feature_map = offer["image"][0], FeatureMap(engine, _TILING)
        size = np.array(image.shape[1::-1])
        middle = centres(offer["boxes"][offer["people"][0]]) / offer["size"]
        left, top = corner = ((middle - 0.25).clip(0, 0.5) * size).astype(int)
        right, bottom = corner + size // 2
        before = image.copy()
        before[top:bottom, left:right] = image[::-1, ::-1][top:bottom, left:right]
        complete(feature_map.update(before, 0))
        offer[FEATURE_MAP] = complete(feature_map.update(image, 1))
    return [offer[FEATURE_MAP] for offer in offers]


def _offers(keyframes: Sequence[Keyframe]) -> Offers:
    made: list[Any] = [[{}, keyframe] for keyframe in keyframes]
    return [ChainMap(*maps) for maps in made]


def _run(engine: Engine, offers: Offers) -> list[Array]:
    """Add the graph's outputs to each offer, and return them all."""
    seen: dict[tuple[int, ...], dict[str, Array]] = {}
    for offer in offers:
        # Keyframes share frames, and so the backbone's work.
        if (key := tuple(id(offer[name]) for name in engine.inputs)) not in seen:
            seen[key] = engine.run(offer)
        offer.update(seen[key])
    return [offer[name] for offer in offers for name in engine.outputs]


def _add_windows(offers: Offers, keyframes: Sequence[Keyframe], length: int) -> None:
    members = [
        Members.of(keyframe.pair_keys, [keyframe.entities[k].id for k in keyframe.people])
        for keyframe in keyframes
    ]
    for end, offer in enumerate(offers, 1):
        start = max(0, end - length)
        index = WindowIndex(members[start:end], length)
        offer.update({**index, **Window(index, [o.maps[0] for o in offers[start:end]])})


class _CheckedExport:
    """Each form's graphs feed one another, so its last difference is from pixels to predicates."""

    def __init__(self, variants: Variants, config: Config, frames: Sequence[Image]) -> None:
        self._variants = variants
        self._config = config
        calibration, self._frames = samples.split_frames(frames)
        self._calibration_keyframes = samples.keyframes(calibration, config.classes, 0)
        self._keyframes = samples.keyframes(self._frames, config.classes, 1)
        self._calibration = _offers(self._calibration_keyframes)
        self._expected = _offers(self._keyframes)
        self._blind = _offers(self._keyframes)
        self._found = {form: _offers(self._keyframes) for form in (*variants.forms, INT8_TILED)}

    def _write(
        self, role: str, graph: graphs.TorchGraph, calibration: Offers
    ) -> Iterator[tuple[Form, Engine]]:
        for form, engine in self._variants.write(role, graph, self._expected[0], calibration):
            yield form, engine
            if form == INT8_CPU:
                yield INT8_TILED, engine

    def _export(
        self, role: str, graph: graphs.TorchGraph, expected: list[Array], slack: float = 1
    ) -> None:
        distinct = {tuple(id(o[name]) for name in graph.inputs): o for o in self._calibration}
        for form, engine in self._write(role, graph, [*distinct.values()]):
            run = _in_parts if form.tiled and role == "backbone" else _run
            error = relative_error(run(engine, self._found[form]), expected)
            self._variants.check_relative(role, form, error, slack)

    def features(self, backbone: Backbone) -> None:
        features = graphs.feature_graphs(backbone)
        black = {frame.shape: np.zeros_like(frame) for frame in self._frames}
        for offer in self._blind:
            offer["frame"] = black[offer["frame"].shape]
        images: dict[int, Image] = {}
        for offers in (self._calibration, self._expected, *self._found.values()):
            for offer in offers:
                if (key := id(offer["frame"])) not in images:
                    images[key] = prepare(offer["frame"], _resize(backbone))[0]
                offer["image"] = images[key]
        trunk = EagerEngine(features["backbone"])
        pool = EagerEngine(replace(features["regions"], module=PlainRegions(backbone)))
        for offers in (self._calibration, self._blind) if self._calibration else ():
            _run(trunk, offers)
            _run(pool, offers)
        self._export("backbone", features["backbone"], _run(trunk, self._expected), _UNPOOLED)
        self._export("regions", features["regions"], _run(pool, self._expected))

    def _reference(self, model: Transformer, offers: Offers) -> Array:
        reference = Reference(None, [model], cached=True)
        scores = []
        for keyframe, offer in zip(self._keyframes, offers, strict=True):
            rows = np.concatenate([keyframe.entity_regions, keyframe.pair_regions])
            scores.append(reference.step(keyframe, offer["region_features"][rows]))
        return np.concatenate(scores)

    def transformer(self, model: Transformer, predictor: Predictor) -> None:
        graph, length = graphs.spatial_graph(model), self._config.window
        _run(EagerEngine(graph), self._calibration)
        self._export(predictor.spatial, graph, _run(EagerEngine(graph), self._expected))
        _add_windows(self._calibration, self._calibration_keyframes, length)
        _add_windows(self._expected, self._keyframes, length)
        expected = self._reference(model, self._expected)
        graph = graphs.temporal_graph(model)
        for form, engine in self._write(predictor.temporal, graph, self._calibration):
            _add_windows(self._found[form], self._keyframes, length)
            errors = np.abs(np.concatenate(_run(engine, self._found[form])) - expected)
            if form.precision == "int8":
                blindness = np.abs(self._reference(model, self._blind) - expected).mean()
                figures = "mean difference", errors.mean(), _OF_BLINDNESS * blindness
            else:
                figures = "largest difference", errors.max(), _PROBABILITY[form.precision]
            self._variants.check(Difference(predictor.temporal, form, *figures))
