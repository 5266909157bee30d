"""Training of the contact network on V-COCO's true poses, which include idle people."""

import gzip
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hoiedge.core.arrays import Array, Floats
from hoiedge.core.boxes import areas, centres, iou, sizes
from hoiedge.evaluation.precision import eleven_point_ap
from hoiedge.results import PERSON, Box
from hoiedge_export.starter.contact_network import CONTACTS, ContactNetwork
from hoiedge_export.starter.photos import read_lines
from hoiedge_export.training.loop import Schedule, fit

SCHEDULE = Schedule(epochs=50, learning_rate=3e-3, weight_decay=0.1)
_VERBS = {
    "hand": "hold_obj cut_instr hit_instr eat_instr drink_instr talk_on_phone_instr",
    "head": "drink_instr talk_on_phone_instr eat_instr",
    "seat": "sit_instr ride_instr",
    "back": "lay_instr",
    "feet": "skateboard_instr ski_instr snowboard_instr surf_instr jump_instr kick_obj",
    "torso": "carry_obj",
}
_MIRRORED = [0, *(k + 1 if k % 2 else k - 1 for k in range(1, 13))]
_HELD_OUT, _BATCH = 10, 256


class _Pose(msgspec.Struct):
    box: Box
    keypoints: list[tuple[float, float, int]]


class _Poses(msgspec.Struct):
    image: str
    people: list[_Pose]


@dataclass(frozen=True)
class Contacts:
    joints: Floats
    """[P, 13, 3]; the last is COCO's visibility: 0 unknown, 1 hidden, 2 seen."""
    people: Floats
    things: Floats
    truth: Floats
    """[P, `CONTACTS`]"""

    def __getitem__(self, rows: Array) -> "Contacts":
        return Contacts(self.joints[rows], self.people[rows], self.things[rows], self.truth[rows])


def read_contacts(data: Path) -> tuple[Contacts, Array]:
    """Every posed person with every object of their photo, and the photos' numbers."""
    text = gzip.decompress((data / "vcoco" / "poses.jsonl.gz").read_bytes())
    poses = {line.image: line.people for line in msgspec.json.Decoder(_Poses).decode_lines(text)}
    rows = []
    for number, line in enumerate(read_lines(data, "vcoco", "train")):
        for pose in poses.get(line.image, ()):
            points, overlaps = (
                np.array(pose.keypoints),
                iou(np.array(line.boxes), np.array(pose.box)),
            )
            if (points[:, 2] > 0).sum() < 4:
                continue
            face = points[:5][points[:5, 2] > 0]
            joints = np.vstack([[*face[:, :2].mean(0), 2] if len(face) else [0, 0, 0], points[5:]])
            own = overlaps.argmax() if overlaps.max() > 0.7 else -1
            for row, label in enumerate(line.labels):
                verbs = {verb for a, verb, b in line.relations if (a, b) == (own, row)}
                truth = [not verbs.isdisjoint(_VERBS[name].split()) for name in CONTACTS]
                truth[1] |= verbs >= {"eat_obj", "hold_obj"}
                if label != PERSON:
                    rows.append((joints, pose.box, line.boxes[row], truth, number))
    *columns, photos = (np.array(column, np.float32) for column in zip(*rows, strict=True))
    return Contacts(*columns), photos


def _as_seen(found: Contacts, rng: np.random.Generator) -> tuple[Tensor, ...]:
    """With the person network's noise, and with idle objects, which the photos hardly have."""
    count, scale = len(found.truth), np.sqrt(areas(found.people))[:, None]
    things, truth = found.things.copy(), found.truth.copy()
    # Somebody else's object in the same place, or one's own a little way off.
    draw, other = rng.random(count), rng.permutation(count)
    anchor = np.tile(centres(found.people), 2)
    borrowed = ((found.things - anchor) / scale)[other] * scale + anchor
    step = rng.normal(0, 0.45, (count, 2)) * scale
    moved = found.things + np.tile(step, 2)
    for idle, places in ((draw < 0.15, borrowed), (draw > 0.8, moved)):
        idle &= iou(places, found.things) < 0.15
        things[idle], truth[idle] = places[idle], 0
    people, things = (
        boxes + rng.normal(0, 0.03, (count, 4)) * np.tile(sizes(boxes), 2)
        for boxes in (found.people, things)
    )
    noise = rng.standard_t(3, (count, 13, 2)) * rng.uniform(0.01, 0.04, (count, 1, 1))
    points = found.joints[..., :2] + noise * scale[..., None]
    seen = rng.random((count, 13)) < np.array([0, 0.45, 0.92])[found.joints[..., 2].astype(int)]
    given = np.isin(np.arange(13), (0, 5, 6))  # users may give a head and hands alone
    seen &= given | (rng.random((count, 1)) >= 0.08)
    seen[rng.random(count) < 0.05] = False
    mirrored = rng.random(count) < 0.5
    points[mirrored, :, 0] *= -1
    for boxes in (people, things):
        boxes[mirrored] = boxes[mirrored][:, [2, 1, 0, 3]] * (-1, 1, -1, 1)
    joints = np.concatenate([points, np.ones((count, 13, 1))], 2) * seen[..., None]
    swapped = mirrored ^ (rng.random(count) < 0.15)
    joints[swapped] = joints[swapped][:, _MIRRORED]
    return tuple(torch.tensor(part).float() for part in (joints, people, things, truth))


def train_contact(data: Path, schedule: Schedule = SCHEDULE) -> ContactNetwork:
    found, photos = read_contacts(data)
    training = found[photos % _HELD_OUT > 0]
    *inputs, truth = _as_seen(found[photos % _HELD_OUT == 0], np.random.default_rng(0))
    torch.manual_seed(schedule.seed)
    network = ContactNetwork()

    def epoch(rng: np.random.Generator) -> list[tuple[Tensor, ...]]:
        parts = _as_seen(training[rng.permutation(len(training.truth))], rng)
        return list(zip(*(torch.split(part, _BATCH) for part in parts), strict=True))

    def loss(batch: tuple[Tensor, ...]) -> Tensor:
        return functional.binary_cross_entropy_with_logits(network(*batch[:3]), batch[3])

    def validate() -> dict[str, float]:
        columns = zip(CONTACTS, network(*inputs).numpy().T, truth.numpy().T, strict=True)
        return {f"{name} AP": eleven_point_ap(s, t, int(t.sum())) for name, s, t in columns}

    fit(network, schedule, epoch, loss, validate)
    return network
