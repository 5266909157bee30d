"""Drawn clips of a person between two things, labelled by motion and by gaze.

`approach` holds for a thing that is nearer than a second ago. Things step to and fro at
random, so that one frame says little. `watch` holds for the thing on the side
that a pupil of two pixels points to, which the gaze graph below can see and a small backbone not.
"""

import cv2
import numpy as np
import torch

from hoiedge.bundles.manifest import GazeSpec, Graph, Manifest, Predictor, RelationSpec
from hoiedge.bundles.writer import new_bundle
from hoiedge_export.paper.backbone import Backbone
from hoiedge_export.paper.weights import seeded_model
from hoiedge_export.tracing import trace
from tests.support import write_lines, write_video

SIZE = 192, 96
RATE = 2
GAPS = 0, 12, 26, 42, 60
THINGS = {2: ("crate", -1, (40, 90, 200)), 3: ("valve", 1, (200, 120, 40))}


def _draw(entities, looks):
    image = np.full((*SIZE[::-1], 3), 128, np.uint8)
    for entity in entities:
        colour = THINGS[entity["id"]][2] if entity["id"] in THINGS else (60, 160, 60)
        cv2.rectangle(image, entity["box"][:2], entity["box"][2:], colour, -1)
    left, top, right, _ = entities[0]["head"]
    pupil = left + 1 if looks < 0 else right - 3
    image[top + 3 : top + 5, pupil : pupil + 2] += 40
    return image


def write_clip(path, rng, seconds):
    """Returns its labels, a line a second."""
    places = {id: int(rng.integers(len(GAPS))) for id in THINGS}
    sides = dict(zip(THINGS, rng.permutation([-1, 1]).tolist(), strict=True))
    images, lines = [], []
    for time in range(seconds):
        looks = int(rng.choice([-1, 1]))
        entities = [
            {"id": 1, "label": "person", "box": [82, 16, 110, 88], "head": [90, 18, 102, 30]}
        ]
        true = []
        for id, (label, _, _) in THINGS.items():
            before = places[id]
            places[id] = int(rng.choice([k for k in range(len(GAPS)) if abs(k - before) == 1]))
            left = 110 + GAPS[places[id]] if sides[id] > 0 else 64 - GAPS[places[id]]
            entities.append({"id": id, "label": label, "box": [left, 50, left + 18, 70]})
            true += [("approach", id)] * (time > 0 and places[id] < before)
            true += [("watch", id)] * (looks == sides[id])
        interactions = [{"subject": 1, "predicate": name, "object": id} for name, id in true]
        lines.append(
            {"source": path.name, "time": time, "entities": entities, "interactions": interactions}
        )
        images += [_draw(entities, looks)] * RATE
    write_video(path, images, RATE, "ffv1", pix_fmt="bgr0")
    return lines


def write_split(path, clips, seconds, seed):
    rng = np.random.default_rng(seed)
    videos = [path.with_name(f"{path.stem}{k}.mkv") for k in range(clips)]
    return write_lines(path, [line for video in videos for line in write_clip(video, rng, seconds)])


class _Pupils(torch.nn.Module):
    """A cone from the head, to the side of it that is brighter."""

    def __init__(self, sharpness):
        super().__init__()
        self.sharpness = sharpness

    def forward(self, head_views):
        side = (head_views[:, :, 112:] - head_views[:, :, :112]).mean((1, 2, 3)).sign()
        x, y = torch.arange(64.0) - 31.5, torch.arange(64.0)[:, None] - 15.5
        return (side[:, None, None] * x / (x * x + y * y).sqrt() * self.sharpness).exp()


def write_base(folder, sharpness=4):
    """A bundle with only a gaze graph to give."""
    graph = trace(
        _Pupils(sharpness),
        {"head_views": (torch.rand(2, 224, 224, 3), ["people"])},
        {"heatmaps": ["people"]},
    )
    with new_bundle(folder) as writer:
        manifest = Manifest(
            name="pupils",
            weights="trained",
            provenance={},
            keyframe_rate=1,
            detector=None,
            gaze=GazeSpec("gaze"),
            relations=RelationSpec((), (), 1, 0.5, 1, (Predictor((0,), "", ""),)),
            graphs={"gaze": Graph((writer.add("gaze", graph),), {"people": (1, 1, 8)}, "people")},
        )
        writer.finish(manifest)
    return folder


def write_backbone(path):
    """A seeded ResNet-10."""
    backbone = seeded_model(lambda: Backbone((1, 1, 1, 1), bottleneck=False))
    torch.save(backbone.resnet.state_dict(), path)
    return path
