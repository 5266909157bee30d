"""Stanford 40, JHMDB and V-COCO's pictures as scenes: footage, with what is known of it."""

import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from zlib import crc32

import cv2
import msgspec
import numpy as np

from hoiedge.core.arrays import Array
from hoiedge.core.boxes import areas, boxes_of, iou
from hoiedge.core.files import atomic
from hoiedge.core.pixels import Frame
from hoiedge.results import PERSON, Box, Entity
from hoiedge.sources.recorded import read_frames
from hoiedge_export.starter.activities import ACTIVITIES, JHMDB_NAMES
from hoiedge_export.starter.people import Person, read_people
from hoiedge_export.starter.photos import PREDICATE_OF, Line, read_lines

FOLDS = 5
PAIR_LABELS = Path(__file__).with_name("pair_labels.jsonl")
_HIPS, _KNEES, _SHOULDERS = [23, 24], [25, 26], [11, 12]


class PairLabel(msgspec.Struct, omit_defaults=True):
    """A detection at a person in a training picture, judged by a model that looked at it."""

    file: str
    person: Box
    box: Box
    claimed: str
    """The detector's class."""
    label: str | None
    """The true one; None for anything else, or nothing."""
    frame: int = 0
    verbs: tuple[str, ...] = ()
    unsure: tuple[str, ...] = ()


class _Clip(msgspec.Struct):
    clip: str
    split: str
    action: str
    video: int


@dataclass(frozen=True)
class Scene:
    path: Path
    fold: int
    action: str | None = None
    box: Box | None = None
    """Of the person who does the action; without it, they are the largest."""
    seated: bool | None = None
    labels: Sequence[PairLabel] = ()
    given: Line | None = None
    """V-COCO's true boxes and verbs, for a picture that must be stretched to `size`."""
    size: tuple[int, int] | None = None
    embedded_only: bool = False
    """Whether the person is taken from `box`, and nothing is detected."""

    @property
    def activity(self) -> str | None:
        return self.action and JHMDB_NAMES.get(self.action, self.action)

    def frames(self) -> Iterator[Frame]:
        for frame in read_frames(self.path, threads=1):
            yield Frame(0, 0, cv2.resize(frame.image, self.size)) if self.size else frame

    def row_of(self, entity: Entity, least: float = 0.5) -> int | None:
        """Which of V-COCO's boxes of the same class a detection is."""
        assert self.given
        overlaps = iou(np.array(self.given.boxes), np.array(entity.box))
        overlaps *= np.array(self.given.labels) == entity.label
        return int(overlaps.argmax()) if overlaps.max() > least else None

    def verbs_between(self, person: Entity, thing: Entity) -> set[str] | None:
        """By V-COCO's labels; None for a box that only partly is a labelled one."""
        assert self.given
        rows = self.row_of(person), self.row_of(thing)
        if rows[1] is None and self.row_of(thing, 0.05) is not None:
            return None
        return {PREDICATE_OF[verb] for a, verb, b in self.given.relations if (a, b) == rows}

    def actor(self, entities: Sequence[Entity]) -> Entity | None:
        people = [entity for entity in entities if entity.label == PERSON]
        if self.box:
            return matching(people, self.box, 0.3)
        return people[int(areas(boxes_of(people)).argmax())] if people else None


def matching(entities: Sequence[Entity], box: Box, least: float = 0.7) -> Entity | None:
    overlaps = iou(boxes_of(entities), np.array(box))
    return entities[int(overlaps.argmax())] if overlaps.max(initial=0) > least else None


def stanford40(data: Path, work: Path, split: str) -> list[Scene]:
    folder, labels = _unpacked(data / "stanford40" / "images.zip", work), _pair_labels()
    return [
        Scene(folder / p.image, _fold(p.image), p.action, p.box, _is_seated(p), labels[p.image])
        for p in read_people(data / "stanford40")[0]
        if p.split == split
    ]


def jhmdb(data: Path, work: Path, split: str) -> list[Scene]:
    folder, labels = _unpacked(data / "jhmdb" / "clips.zip", work), _pair_labels()
    clips = msgspec.json.Decoder(_Clip).decode_lines((data / "jhmdb" / "labels.jsonl").read_bytes())
    return [
        Scene(
            folder / clip.clip,
            _fold(str(clip.video)),
            clip.action,
            seated=ACTIVITIES[JHMDB_NAMES.get(clip.action, clip.action)].seated,
            labels=labels[clip.clip],
        )
        for clip in clips
        if clip.split == split
    ]


def vcoco(data: Path, work: Path, split: str) -> list[Scene]:
    folder = _unpacked(data / "vcoco" / "images.zip", work)
    text = (data / "vcoco" / "image_sizes.json").read_bytes()
    sizes = msgspec.json.decode(text, type=dict[str, tuple[int, int]])
    return [
        Scene(folder / line.image, _fold(line.image), given=line, size=sizes[line.image])
        for line in read_lines(data, "vcoco", split)
        if line.image in sizes
    ]


def _unpacked(archive: Path, work: Path) -> Path:
    folder = work / archive.parent.name
    if not folder.exists():
        with atomic(folder) as draft, zipfile.ZipFile(archive) as files:
            files.extractall(draft)
    return folder


def _fold(name: str) -> int:
    return crc32(name.encode()) % FOLDS


def _pair_labels() -> dict[str, list[PairLabel]]:
    by_file = defaultdict(list)
    for label in msgspec.json.Decoder(PairLabel).decode_lines(PAIR_LABELS.read_bytes()):
        by_file[label.file].append(label)
    return by_file


def _is_seated(person: Person) -> bool | None:
    """From the thighs where both are seen and leave no doubt, or else from the action."""
    usual = ACTIVITIES[person.action].seated
    if (
        usual is not None
        or not person.landmarks
        or min(person.landmarks[k][2] for k in _KNEES) < 0.7
    ):
        return usual
    world = np.array(person.world)
    thighs = _steepness(world[_KNEES] - world[_HIPS])
    if thighs.max() < 0.45 and _steepness(world[_HIPS] - world[_SHOULDERS]).min() > 0.7:
        return True
    return False if thighs.min() > 0.85 else None


def _steepness(limbs: Array) -> Array:
    return np.asarray(limbs[:, 1] / np.linalg.norm(limbs, axis=1))
