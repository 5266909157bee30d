"""The starter's own training code, on made-up data with a known rule."""

import gzip
import json
import zipfile

import cv2
import numpy as np
import pytest
import torch
import transformers

from hoiedge.backends.onnx_runtime import CpuEngine
from hoiedge_export.layers import normalise
from hoiedge_export.starter.dino import DINO, Dino
from hoiedge_export.starter.people import People
from hoiedge_export.starter.person_network import CROP
from hoiedge_export.starter.photos import Line
from hoiedge_export.starter.placement import train_placement
from hoiedge_export.starter.reach_network import geometry
from hoiedge_export.starter.siglip import SIGLIP
from hoiedge_export.starter.slip import slips
from hoiedge_export.starter.train_verbs import Recipe, batches_of, mean_ap, train_verbs
from hoiedge_export.training.loop import Schedule
from tests.support import texture


def write_gzip(path, lines):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(gzip.compress("\n".join(map(json.dumps, lines)).encode()))


def photo(rng, suffix=""):
    """A ball at the feet is kicked, and one at the chest is held."""
    x, y = rng.uniform(0, 80), rng.uniform(40, 280)
    verb = ("kick" if y > 170 else "hold") + suffix
    boxes = [[0, 0, 100, 300], [x, y, x + 30, y + 30]]
    return {"boxes": boxes, "labels": ["person", "ball"], "relations": [[0, verb, 1]]}


def test_the_verb_network_learns_a_rule_from_boxes(tmp_path):
    rng = np.random.default_rng(0)
    write_gzip(tmp_path / "hico_det/train.jsonl.gz", [photo(rng) for _ in range(600)])
    write_gzip(tmp_path / "vcoco/train.jsonl.gz", [photo(rng, "_obj") for _ in range(60)])
    network, verbs = train_verbs(tmp_path, Recipe(Schedule(4, 3e-3)))
    unseen = verbs.photos([Line(**photo(rng)) for _ in range(200)], 0)
    assert mean_ap(network, verbs, list(batches_of(unseen, 9))) > 0.9
    assert {name: len(rows) for name, rows in verbs.folded().items()} == {"hold": 2, "kick": 2}


def test_placement_learns_where_each_class_is_however_rare(tmp_path):
    rng, classes = np.random.default_rng(0), ["person", "hat", "shoe"]

    def worn(name):
        x, y = rng.uniform(0, 70), rng.uniform(-10, 20) + 260 * (name == "shoe")
        boxes = [[0, 0, 100, 300], [x, y, x + 30, y + 30]]
        return {"boxes": boxes, "labels": ["person", name], "relations": [[0, "wear", 1]]}

    write_gzip(tmp_path / "hico_det/train.jsonl.gz", [worn("hat") for _ in range(1500)])
    write_gzip(tmp_path / "vcoco/train.jsonl.gz", [worn("shoe") for _ in range(30)])
    network = train_placement(tmp_path, classes)
    boxes = torch.tensor([worn(name)["boxes"] for name in ["hat", "shoe"] * 20]).float()
    assert network(*boxes.unbind(1))[:, 1:].argmax(1).tolist() == [0, 1] * 20


def test_a_slip_is_the_same_wherever_and_however_large_and_whichever_hand_is_which():
    rng = np.random.default_rng(0)
    corners, hands = rng.uniform(0, 300, (200, 2, 2)), rng.uniform(0, 300, (200, 2, 2, 2))

    def slip(scale=1, shift=0, order=(0, 1), hands=hands):
        boxes = np.concatenate([corners, corners + 20], 2) * scale + shift
        seen = np.concatenate([hands * scale + shift, np.ones((200, 2, 2, 1))], 3)
        seen[:, 0] = seen[:, 0, order]
        parts = boxes, boxes * 0, seen, np.full((200, 2), 50 * scale), np.zeros(2)
        return slips(geometry(*(torch.tensor(part).float() for part in parts)))

    assert slip().mean() > 1
    torch.testing.assert_close(slip(3, 500, (1, 0)), slip(), atol=1e-3, rtol=0)
    gripping = np.stack([corners + 15, hands[:, :, 1] + 1000], 2)
    assert slip(hands=gripping).max() < 1e-3


def test_our_dino_is_the_one_in_transformers():
    images = torch.from_numpy(texture(np.random.default_rng(0), *CROP.size[::-1])[None])
    theirs = transformers.AutoModel.from_pretrained(DINO.repository, revision=DINO.revision)
    with torch.no_grad():
        expected = theirs(normalise(images), output_hidden_states=True).hidden_states[3]
        assert torch.allclose(Dino(3, CROP.size)(images), expected, atol=2e-3)


def test_the_bundles_encoder_is_the_vision_tower_in_transformers(pipeline):
    crops = texture(np.random.default_rng(0), 224, 224)[None]
    theirs = transformers.SiglipVisionModel(transformers.SiglipVisionConfig()).eval()
    prefix = "" if "head.probe" in theirs.state_dict() else "vision_model."
    tensors = SIGLIP.tensors().items()
    theirs.load_state_dict({prefix + k.partition(".")[2]: torch.tensor(v) for k, v in tensors})
    with torch.no_grad():
        pooled = theirs(normalise(torch.from_numpy(crops), [0.5] * 3, [0.5] * 3)).pooler_output
    for precision, least in (("fp32", 0.9999), ("int8", 0.95)):
        path = pipeline.bundle.path(pipeline.bundle.variant("encoder", "cpu", precision))
        ours = torch.from_numpy(CpuEngine(path).run({"crops": crops})["embeddings"])
        assert torch.cosine_similarity(ours, pooled) > least


def test_augmented_labels_stay_on_the_pixels(tmp_path):
    rng = np.random.default_rng(0)
    marks = np.c_[rng.uniform((60, 90), (140, 200), (33, 2)), np.ones(33)]
    marks[:11, :2], marks[11:13, 1], marks[15, :2] = (
        rng.uniform((90, 45), (105, 60), (11, 2)),
        80,
        (70, 150),
    )
    image = cv2.circle(np.zeros((260, 200, 3), np.uint8), (70, 150), 12, (255, 255, 255), -1)
    with zipfile.ZipFile(tmp_path / "images.zip", "w") as archive:
        archive.writestr("a.png", cv2.imencode(".png", image)[1].tobytes())
    line = {"image": "a.png", "action": "waving", "box": [40, 30, 160, 230]}
    world = rng.normal(0, 0.2, (33, 3)).tolist()
    write_gzip(
        tmp_path / "labels.jsonl.gz", [{**line, "landmarks": marks.tolist(), "world": world}]
    )
    people, sides = People(tmp_path), []
    plain = people.view(0)
    for _ in range(60):
        view = people.view(0, rng)
        mirrored = np.sign(view.direction[0]) != np.sign(plain.direction[0])
        if view.visible[wrist := 6 if mirrored else 5]:
            x, y = (view.points[wrist] * CROP.size).astype(int)
            assert view.crop[y, x].min() > 113
            sides.append(mirrored)
    assert np.mean(sides) == pytest.approx(0.5, abs=0.25)
