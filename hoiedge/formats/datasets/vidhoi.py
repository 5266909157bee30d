"""VidHOI's `*_frame_annots.json`: a list with an entry per triplet, on one frame a second."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Annotated

import msgspec

from hoiedge.core.checks import checked_entities
from hoiedge.core.files import read_text
from hoiedge.core.labels import tidy
from hoiedge.errors import InputError
from hoiedge.formats.datasets.faults import Faults
from hoiedge.formats.datasets.labelled import Clip, Moment, Triplet
from hoiedge.formats.datasets.vidor import Corners, Rate
from hoiedge.formats.lines import check_pairs
from hoiedge.results import PERSON, Entity


class _Entry(msgspec.Struct, gc=False):
    video_folder: str
    video_id: str
    frame_id: Annotated[str, msgspec.Meta(pattern=r"^[0-9]{1,12}\Z")]
    person_id: int
    object_id: int
    person_box: Corners
    object_box: Corners
    object_class: int
    action_class: int
    video_fps: Rate | None = None


@dataclass
class _Frame:
    place: str
    fps: float | None
    entities: dict[int, Entity] = field(default_factory=dict)
    triplets: set[Triplet] = field(default_factory=set)

    def add(self, entry: _Entry, classes: list[str], predicates: list[str]) -> None:
        label = _named("object_class", entry.object_class, classes)
        predicate = _named("action_class", entry.action_class, predicates)
        both = (
            Entity(entry.person_id, PERSON, entry.person_box.box()),
            Entity(entry.object_id, label, entry.object_box.box()),
        )
        check_pairs(both, {(entry.person_id, entry.object_id)})
        for entity in checked_entities(e for e in both if self.entities.get(e.id) != e):
            if self.entities.setdefault(entity.id, entity) != entity:
                raise InputError(f"an earlier entry gives the ID {entity.id} another box or class")
        self.triplets.add((entry.person_id, predicate, entry.object_id))


def _named(key: str, index: int, names: list[str]) -> str:
    if not 0 <= index < len(names):
        raise InputError(f"unknown {key} {index}; there are {len(names)}, counted from 0")
    return names[index]


def _vocabulary(path: Path) -> list[str]:
    if not path.exists():
        raise InputError(f"a JSON list is read as VidHOI's labels, which need {path} beside them")
    try:
        return list(map(tidy, msgspec.json.decode(read_text(path), type=list[str])))
    except msgspec.DecodeError as error:
        raise InputError(f"{path} should be a list of names: {error}") from error


def read_vidhoi(path: Path, text: str, pictures: Path | None, faults: Faults) -> list[Clip]:
    classes = _vocabulary(path.with_name("obj_categories.json"))
    predicates = _vocabulary(path.with_name("pred_categories.json"))
    videos: defaultdict[tuple[str, str], dict[str, _Frame]] = defaultdict(dict)
    decoder = msgspec.json.Decoder(_Entry, strict=False)
    with faults.at(str(path)):
        # The file is one line, so an entry's number is its place.
        for number, raw in enumerate(msgspec.json.decode(text, type=list[msgspec.Raw]), 1):
            with faults.at(place := f"{path}, entry {number}"):
                entry = decoder.decode(raw)
                frames = videos[entry.video_folder, entry.video_id]
                frame = frames.get(entry.frame_id) or _Frame(place, entry.video_fps)
                frame.add(entry, classes, predicates)
                frames[entry.frame_id] = frame
    root = pictures or path.parent
    return [_clip(root, *key, frames) for key, frames in videos.items()]


def _clip(root: Path, folder: str, video: str, frames: dict[str, _Frame]) -> Clip:
    ids = sorted(frames, key=int)
    step = min((int(b) - int(a) for a, b in pairwise(ids)), default=1)
    moments = (
        Moment(
            frames[id].place,
            # Its frames are a whole number apart, and stand for seconds even at 29.97 a second.
            int(id) / max(1, round(frames[id].fps or step)),
            tuple(frames[id].entities.values()),
            frozenset(frames[id].triplets),
            picture=root / folder / video / f"{video}_{id}.jpg",
        )
        for id in ids
    )
    return Clip(f"{folder}/{video}", None, tuple(moments))
