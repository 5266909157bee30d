"""The parity files as the product's types, and checkpoints in the authors' layout."""

from collections import ChainMap
from dataclasses import dataclass, replace

import numpy as np
import torch

from hoiedge.core.labels import Vocabulary
from hoiedge.relations.keyframe import Keyframe
from hoiedge.relations.model import RelationModel
from hoiedge.relations.pairs import find_pairs
from hoiedge.results import Entity, Gaze
from hoiedge_export.paper.backbone import Backbone
from hoiedge_export.paper.config import VIDHOI
from hoiedge_export.paper.transformer import Transformer
from hoiedge_export.paper.weights import seeded_model
from tests.support import ROOT

PARITY = ROOT / "tests" / "data" / "parity"


@dataclass(frozen=True)
class Case:
    image: np.ndarray
    entities: list[Entity]
    expected: dict
    """Probabilities by the IDs of subject and object."""
    vectors: dict
    """The backbone's, where they are given: by an entity's ID, and by a pair's."""


def read_cases(name):
    archive = np.load(PARITY / name)
    blank = np.zeros((*archive["frame_size"][::-1], 3), np.uint8)
    for prefix in sorted({key.split("/")[0] for key in archive if "/" in key}, key=int):
        part = {k.split("/")[1]: archive[k] for k in archive if k.startswith(f"{prefix}/")}
        ids, pairs = part["ids"].tolist(), list(map(tuple, part["pairs"].tolist()))
        gazes = {
            id: Gaze((0, 0), heatmap=heatmap.astype(np.float32))
            for id, heatmap in zip(part["gaze_ids"].tolist(), part["gaze"], strict=True)
        }
        entities = [
            Entity(id, VIDHOI.classes[label], tuple(box), gaze=gazes.get(id))
            for id, label, box in zip(ids, part["labels"], part["boxes"].tolist(), strict=True)
        ]
        vectors = {}
        if "box_features" in part:
            vectors.update(zip(ids, part["box_features"], strict=True))
            vectors.update(zip(pairs, part["union_features"], strict=True))
        expected = dict(zip(pairs, part["expected"], strict=True))
        yield Case(part.get("frame_bgr", blank), entities, expected, vectors)


def keyframe_of(image, entities, classes=VIDHOI.classes):
    return Keyframe(image, entities, find_pairs(entities, 10_000)[0], Vocabulary(classes))


def visual_of(keyframe, vectors):
    keys = [entity.id for entity in keyframe.entities] + keyframe.pair_keys
    return np.array([vectors[key] for key in keys], np.float32)


class GivenFeatures(RelationModel):
    """A loaded model with `visual` in place of its backbone's work."""

    visual = None

    def __init__(self, model):
        vars(self).update(vars(model))

    def features(self, keyframe, stopwatch, cache):
        yield from ()
        rows, count = np.arange(len(self.visual)), len(keyframe.entities)
        given = {"entity_regions": rows[:count], "pair_regions": rows[count:]}
        return ChainMap({"region_features": self.visual, **given}, keyframe)


def small(config=VIDHOI, **changes):
    widths = {"entity_width": 32, "union_width": 16, "mask_width": 16, "word_width": 8}
    return replace(config, **widths, gaze_width=16, hidden_width=48, visual_width=512, **changes)


def small_checkpoints(folder, config, horizons=(0,)):
    """A ResNet-10, and for each horizon a different narrow transformer."""
    (folder / "sttrangaze").mkdir(parents=True)
    (folder / "backbone").mkdir()
    backbone = seeded_model(lambda: Backbone((1, 1, 1, 1), bottleneck=False))
    torch.save(backbone.resnet.state_dict(), folder / "backbone" / "resnet10.pth")
    for horizon in horizons:
        state = seeded_model(lambda: Transformer(config)).state_dict()
        state["spatial_head.bias"] += horizon
        torch.save(state, folder / "sttrangaze" / f"f{horizon}_final.pt")
    return folder
