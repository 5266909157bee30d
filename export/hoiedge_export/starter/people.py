"""Photos of one person as training examples, roughened to look like people in video.

The landmarks are MediaPipe Pose's, in its order; head boxes and directions are derived from them.
"""

import gzip
import zipfile
from dataclasses import dataclass
from pathlib import Path

import cv2
import msgspec
import numpy as np

from hoiedge.core.arrays import Array, Floats, Image
from hoiedge.core.boxes import centres, sizes
from hoiedge.errors import InputError
from hoiedge.gaze.crops import crop, windows
from hoiedge_export.starter.person_network import CROP

_NOSE, _EYES, _EARS = 0, [2, 5], [7, 8]
# Shoulders, elbows, wrists and hips, left first, as in `hoiedge.results.JOINTS`.
_LIMBS = [11, 12, 13, 14, 15, 16, 23, 24]
_FINGERS, _WRISTS, _ELBOWS = [19, 20], [15, 16], [13, 14]
_LEGS = [25, 26, 27, 28]
_MIRRORED = [0, 4, 5, 6, 1, 2, 3, 8, 7, *(k + 1 if k % 2 else k - 1 for k in range(9, 33))]
_HEAD_METRES = 0.23
_ARMS_SHARE = 0.1


class Person(msgspec.Struct):
    """A line of `people_crops` or `stanford40`."""

    image: str
    action: str
    box: tuple[float, float, float, float]
    landmarks: list[tuple[float, float, float]] | None = None
    world: list[tuple[float, float, float]] | None = None
    split: str = "train"


def read_people(folder: Path) -> tuple[list[Person], zipfile.ZipFile]:
    try:
        text = gzip.decompress((folder / "labels.jsonl.gz").read_bytes())
        people = msgspec.json.Decoder(Person).decode_lines(text)
        return people, zipfile.ZipFile(folder / "images.zip")
    except (OSError, msgspec.DecodeError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot read the people in {folder}: {error}") from error


@dataclass(frozen=True)
class PersonView:
    crop: Image
    points: Floats
    """[16, 2] in fractions of the crop, in the order of `POINTS`."""
    visible: Array
    """[16]"""
    head_size: float
    """The head's height as a fraction of the crop's."""
    direction: Floats
    skeleton: Floats
    """[9, 3] in metres."""
    action: int


class People:
    def __init__(self, *folders: Path) -> None:
        """The training split. Where two folders hold one photo, the later one's is taken."""
        found: dict[str, tuple[Person, zipfile.ZipFile]] = {}
        for people, archive in map(read_people, folders):
            found |= {Path(p.image).stem: (p, archive) for p in people if p.landmarks}
        kept = [found[name] for name in sorted(found) if found[name][0].split == "train"]
        self.lines, self._archives = [line for line, _ in kept], [archive for _, archive in kept]
        self.actions = sorted({line.action for line in self.lines})

    def _image(self, row: int) -> Image:
        data = np.frombuffer(self._archives[row].read(self.lines[row].image), np.uint8)
        return np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR))

    def view(self, row: int, rng: np.random.Generator | None = None) -> PersonView:
        """Person `row`, as photographed or, given `rng`, altered at random."""
        line, image = self.lines[row], self._image(row)
        box, marks, world = np.array(line.box), np.array(line.landmarks), np.array(line.world)
        head = _head_pixels(marks[:, :2], world)
        if rng:
            if rng.random() < 0.5:
                image, marks, world = (
                    image[:, ::-1],
                    marks[_MIRRORED],
                    world[_MIRRORED] * (-1, 1, 1),
                )
                marks[:, 0] = image.shape[1] - marks[:, 0]
                box[[0, 2]] = image.shape[1] - box[[2, 0]]
            backdrop = self._image(int(rng.integers(len(self.lines))))
            arms = _arms_alone(image, marks, head, rng) if rng.random() < _ARMS_SHARE else None
            image, box, marks = arms or _reframe(image, box, marks, backdrop, rng)
            image = _degrade(image, float(sizes(box).max()), rng)

        eyes, ears = marks[_EYES].mean(0), marks[_EARS].mean(0)
        points = np.vstack(
            [0.35 * eyes + 0.65 * ears, marks[_LIMBS], marks[_FINGERS], eyes, marks[_LEGS]]
        )
        window = windows(box[None], CROP)[0]
        places = (points[:, :2] - window[:2]) / sizes(window)
        within = (
            (points[:, :2] >= 0)
            & (points[:, :2] < image.shape[1::-1])
            & (places > 0)
            & (places < 1)
        )
        face = world[[_NOSE, *_EYES]].mean(0) - world[_EARS].mean(0)
        return PersonView(
            crop(image, window, CROP.size),
            places,
            within.all(1) & (points[:, 2] > 0.5),
            head / sizes(window)[1],
            face / np.linalg.norm(face),
            np.vstack([world[_EARS].mean(0), world[_LIMBS]]),
            self.actions.index(line.action),
        )


def _head_pixels(marks: Array, world: Array) -> float:
    """From the body's scale; or from the face's, since a child's head is larger for its body."""
    upper = [_NOSE, *_EARS, 11, 12, 23, 24]
    by_body = _HEAD_METRES * np.sqrt(marks[upper].var(0).sum() / world[upper, :2].var(0).sum())
    across = np.linalg.norm(marks[_EARS[0]] - marks[_EARS[1]])
    along = np.linalg.norm(marks[_NOSE] - marks[_EARS].mean(0))
    by_face = np.hypot(1.6 * across, 2.1 * along)
    return float(max(by_face, (by_body + by_face) / 2))


def _arms_alone(
    image: Image, marks: Array, head: float, rng: np.random.Generator
) -> tuple[Image, Array, Array] | None:
    """One forearm or both, turned any way, as a camera above a bench sees them."""
    sides = [k for k in (0, 1) if marks[_WRISTS[k], 2] > 0.8 and rng.random() < 0.8]
    if not sides:
        return None
    parts = marks[[joints[k] for joints in (_FINGERS, _WRISTS, _ELBOWS) for k in sides], :2]
    margin = head * rng.uniform(0.25, 0.6, 4) * (-1, -1, 1, 1)
    frame = (np.r_[parts.min(0), parts.max(0)] + margin).clip(0, image.shape[1::-1] * 2)
    left, top, right, bottom = frame.astype(int)
    face = marks[[_NOSE, *_EARS], :2].mean(0)
    if sizes(frame).min() < 24 or ((face > frame[:2]) & (face < frame[2:])).all():
        return None
    image, marks = image[top:bottom, left:right], marks - (left, top, 0)
    for _ in range(rng.integers(4)):
        marks = np.c_[marks[:, 1], image.shape[1] - marks[:, 0], marks[:, 2]]
        image = np.rot90(image)
    return np.ascontiguousarray(image), np.array([0.0, 0, *image.shape[1::-1]]), marks


def _reframe(
    image: Image, box: Array, marks: Array, backdrop: Image, rng: np.random.Generator
) -> tuple[Image, Array, Array]:
    """A wider scene or a cut-off one, and a box as loose as a tracker's."""
    height, width = image.shape[:2]
    draw = rng.random()
    if draw < 0.3:
        frame = np.array([0.0, 0, width, height])
        if draw < 0.17:  # the head is above the frame, and often little but the arms is left
            neck = marks[[11, 12], 1].mean()
            frame[1] = neck + rng.uniform(-0.3, 1.2) * abs(neck - marks[_NOSE, 1])
        if rng.random() < 0.6:
            frame[3] = frame[1] + rng.uniform(0.45, 1) * (box[3] - frame[1])
        if rng.random() < 0.5:
            side = 2 * int(rng.integers(2))
            frame[side] = box[side] + rng.uniform(0, 0.4) * (box[2 - side] - box[side])
        frame = frame.clip(0, (width, height) * 2).round()
        cut = np.hstack([np.maximum(box[:2], frame[:2]), np.minimum(box[2:], frame[2:])])
        if sizes(cut).min() > 16:
            left, top, right, bottom = frame.astype(int)
            image, box, marks = (
                image[top:bottom, left:right],
                cut - np.tile(frame[:2], 2),
                marks - (left, top, 0),
            )
    elif draw < 0.75:  # other people and things around, as in a wider shot
        scene = np.tile(cv2.resize(backdrop, (width, height)), (2, 2, 1))
        left, top = width // 2, height // 2
        scene[top : top + height, left : left + width] = image
        image, box, marks = scene, box + (left, top) * 2, marks + np.array([left, top, 0])
    extent = sizes(box) * np.exp(rng.normal(-0.03, (0.13, 0.06)))
    middle = centres(box) + rng.normal(0, (0.05, 0.02)) * extent
    return image, np.hstack([middle - extent / 2, middle + extent / 2]), marks


def _degrade(image: Image, person_pixels: float, rng: np.random.Generator) -> Image:
    """Far away, smeared by motion, badly lit or grey."""
    size = image.shape[1::-1]
    if rng.random() < 0.35:
        factor = min(1.0, rng.uniform(45, 130) / person_pixels)
        small = [max(2, round(side * factor)) for side in size]
        image = cv2.resize(cv2.resize(image, small, interpolation=cv2.INTER_AREA), size)
    if rng.random() < 0.15:
        image = cv2.blur(image, (int(rng.integers(1, 7)), int(rng.integers(1, 4))))
    if rng.random() < 0.07:
        image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    return cv2.convertScaleAbs(image, alpha=rng.uniform(0.6, 1.2), beta=rng.uniform(0, 20))
