"""What the frozen networks make of each keyframe, worked out once and kept on disk.

A keyframe's file holds the tensors that `hoiedge.relations.keyframe` offers at run time. Its name
depends on the footage, the boxes and the networks, but not on the interactions, so mending those
costs nothing.
"""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from rich.console import Console
from rich.progress import track
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from hoiedge.backends.loader import Engines
from hoiedge.backends.select import open_backend
from hoiedge.bundles.bundle import Bundle
from hoiedge.core.arrays import Array, Image
from hoiedge.core.clocks import Stopwatch, longest_pause
from hoiedge.core.files import atomic, cache_folder
from hoiedge.core.labels import Vocabulary
from hoiedge.core.stage import Observation, complete
from hoiedge.errors import InputError
from hoiedge.evaluation.footage import frames_of
from hoiedge.formats.datasets.faults import Faults
from hoiedge.formats.datasets.labelled import Clip, Moment
from hoiedge.gaze.stage import GazeModels, GazeStage
from hoiedge.relations.keyframe import Keyframe
from hoiedge.relations.pairs import find_pairs
from hoiedge.results import Entity
from hoiedge_export.paper.backbone import Backbone
from hoiedge_export.paper.graphs import MAX_PAIRS

log = logging.getLogger("hoiedge.train")

FORMAT = 1
_REGIONS_AT_ONCE = 128
_MIRRORED = "mirrored/"
_OFFERED = ("entity_regions", "pair_regions", "pairs", "people", "masks", "heatmaps")


@dataclass(frozen=True)
class CachedKeyframe:
    """A labelled keyframe."""

    moment: Moment
    path: Path
    history: int
    """The keyframes before it since the stream began, or began anew after a pause."""

    def read(self, mirrored: bool = False, *names: str) -> dict[str, Array]:
        """Those tensors, or all. `ids` are the entities'; a keyframe without a pair has no more."""
        prefix = _MIRRORED if mirrored else ""
        try:
            with safe_open(self.path, "numpy") as file:
                if not len(ids := file.get_tensor("ids")):
                    return {"ids": ids}
                wanted = names or (*_OFFERED, "region_features")
                return {"ids": ids, **{name: file.get_tensor(prefix + name) for name in wanted}}
        except (OSError, SafetensorError) as error:
            raise InputError(f"{self.path} is damaged; delete it, and train again") from error


@dataclass(frozen=True)
class CachedClip:
    clip: Clip
    keyframes: tuple[CachedKeyframe, ...]


def _mirrored(entity: Entity, width: int) -> Entity:
    left, top, right, bottom = entity.box
    gaze = entity.gaze
    if gaze and gaze.heatmap is not None:
        gaze = replace(gaze, heatmap=gaze.heatmap[:, ::-1])
    return replace(entity, box=(width - right, top, width - left, bottom), gaze=gaze)


def footage(clip: Clip, moments: Sequence[Moment]) -> tuple[object, object]:
    """What tells these keyframes from any others: their files' stamps, and their boxes."""
    files = [moment.picture for moment in moments] if clip.source is None else [clip.source]
    if clip.source and clip.source.is_dir():
        files += sorted(clip.source.iterdir())
    stamps = [(f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in files if f]
    boxes = [
        (m.time, m.frame, [(e.id, e.label, e.box, e.head, e.hands) for e in m.entities])
        for m in moments
    ]
    return stamps, boxes


class FeatureCache:
    def __init__(
        self, backbone: Backbone, digest: str, gaze: Bundle | None, device: torch.device
    ) -> None:
        """`digest` identifies the backbone's weights; `gaze` is the bundle whose gaze is used."""
        self.folder = cache_folder() / "features"
        self._backbone, self._base, self._device = backbone, gaze, device
        spec = gaze and gaze.manifest.gaze
        graphs = (spec, [gaze.graph(role) for role in spec.roles]) if gaze and spec else None
        self._networks = FORMAT, digest, backbone.short_side, graphs

    @cached_property
    def _gaze(self) -> GazeModels:
        if self._base is None:
            return GazeModels()
        wanted = "cpu" if self._device.type == "cpu" else "auto"
        return GazeModels.load(Engines(self._base, open_backend(wanted, None, self._base.manifest)))

    def fill(
        self, clips: Sequence[Clip], rate: float, flip: bool, faults: Faults
    ) -> list[CachedClip]:
        """Keyframes whose frames are missing go to `faults`, and are left out."""
        planned = [self._plan(clip, rate, flip) for clip in clips]
        lacking = [c for c in planned if not all(k.path.exists() for k in c.keyframes)]
        if lacking:
            count = sum(len(clip.keyframes) for clip in lacking)
            log.info("caching the features of %d keyframes in %s", count, self.folder)
            self._backbone.to(self._device)
            console = Console(stderr=True)
            for clip in track(
                lacking, "features", console=console, disable=not console.is_terminal
            ):
                self._compute(clip, flip, faults)
            self._backbone.cpu()
        return [
            _in_runs(c.clip, [(k.moment, k.path) for k in c.keyframes if k.path.exists()], rate)
            for c in planned
        ]

    def _plan(self, clip: Clip, rate: float, flip: bool) -> CachedClip:
        moments = clip.keyframes(rate)
        stamps, boxes = footage(clip, moments)
        key = hashlib.sha256(repr((self._networks, rate, flip, stamps, boxes)).encode()).hexdigest()
        paths = (self.folder / key[:32] / f"{k}.safetensors" for k in range(len(moments)))
        return _in_runs(clip, list(zip(moments, paths, strict=True)), rate)

    def _compute(self, clip: CachedClip, flip: bool, faults: Faults) -> None:
        by_time = {keyframe.moment.time: keyframe for keyframe in clip.keyframes}
        stage = None
        for frame, moment in frames_of(clip.clip, [k.moment for k in clip.keyframes], faults):
            if moment is None:
                continue
            keyframe = by_time[moment.time]
            if stage is None or not keyframe.history:
                stage = GazeStage(self._gaze, Stopwatch())
            # Gaze has a memory, so it steps through the keyframes that are cached already, too.
            seen = Observation(frame.image, moment.time, entities=moment.entities)
            entities = complete(stage.step(seen)).entities
            if keyframe.path.exists():
                continue
            tensors = self._tensors(frame.image, entities)
            if flip:
                turned = [_mirrored(entity, frame.image.shape[1]) for entity in entities]
                mirror = self._tensors(frame.image[:, ::-1], turned)
                tensors |= {_MIRRORED + name: tensor for name, tensor in mirror.items()}
            with atomic(keyframe.path) as draft:
                draft.write_bytes(save(tensors, {"format": str(FORMAT)}))

    @torch.no_grad()
    def _tensors(self, image: Image, entities: Sequence[Entity]) -> dict[str, Array]:
        keyframe = Keyframe(image, entities, find_pairs(entities, MAX_PAIRS)[0], Vocabulary(()))
        ids = {"ids": np.array([entity.id for entity in keyframe.entities], np.int64)}
        if not keyframe.pair_keys:
            return ids
        net, device = self._backbone, self._device
        maps = net.trunk(net.prepare(torch.tensor(keyframe.frame)).to(device))
        boxes = net.scale_boxes(torch.tensor(keyframe.regions), torch.tensor(keyframe.size))
        vectors = [net(maps, [part.to(device)]) for part in torch.split(boxes, _REGIONS_AT_ONCE)]
        tensors = {name: keyframe[name] for name in _OFFERED}
        tensors["region_features"] = torch.cat(vectors).cpu().numpy()
        return ids | {
            name: np.ascontiguousarray(tensor, np.float16 if tensor.dtype.kind == "f" else None)
            for name, tensor in tensors.items()
        }


def _in_runs(clip: Clip, files: Sequence[tuple[Moment, Path]], rate: float) -> CachedClip:
    keyframes: list[CachedKeyframe] = []
    for moment, path in files:
        goes_on = keyframes and moment.time - keyframes[-1].moment.time <= longest_pause(rate)
        keyframes.append(CachedKeyframe(moment, path, keyframes[-1].history + 1 if goes_on else 0))
    return CachedClip(clip, tuple(keyframes))
