"""Action Genome's two pickles: one person per frame, and what they do to each object."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import msgspec

from hoiedge.core.checks import checked_entities
from hoiedge.core.labels import tidy
from hoiedge.errors import InputError
from hoiedge.formats.datasets.faults import Faults
from hoiedge.formats.datasets.labelled import Clip, Moment, Triplet
from hoiedge.formats.datasets.pickles import read_pickle
from hoiedge.results import PERSON, Box, Entity

PEOPLE, OBJECTS = "person_bbox.pkl", "object_bbox_and_relationship.pkl"
ATTENTION = ("looking_at", "not_looking_at", "unsure")


class _Person(msgspec.Struct):
    bbox: list[Box]
    bbox_size: tuple[int, int] | None = None


class _Metadata(msgspec.Struct):
    set: str


class _Object(msgspec.Struct):
    label: str = msgspec.field(name="class")
    visible: bool
    bbox: Box | None = None
    """Left, top, width, height."""
    attention_relationship: list[str] | None = None
    spatial_relationship: list[str] | None = None
    contacting_relationship: list[str] | None = None
    metadata: _Metadata | None = None

    def predicates(self) -> list[str]:
        kinds = self.attention_relationship, self.spatial_relationship, self.contacting_relationship
        return [tidy(name) for names in kinds for name in names or ()]


def _by_frame(path: Path) -> dict[str, Any]:
    try:
        return msgspec.convert(read_pickle(path), dict[str, Any])
    except msgspec.ValidationError as error:
        raise InputError(f"{path} is not Action Genome's: {error}") from error


def read_action_genome(
    folder: Path, pictures: Path | None, split: str, faults: Faults
) -> list[Clip]:
    """A frame without a person's box or a visible object is left out, as in published results.

    Frames are irregular and have no times, so each counts as a second. Nor are there tracks: an
    object is followed by its class.
    """
    people, objects = _by_frame(folder / PEOPLE), _by_frame(folder / OBJECTS)
    root = pictures or (folder.parent if folder.name == "annotations" else folder) / "frames"
    videos: defaultdict[str, list[Moment]] = defaultdict(list)
    ids: dict[tuple[str, int], int] = {}
    for key in sorted(objects):
        with faults.at(place := f"{folder / OBJECTS}, frame {key}"):
            things = msgspec.convert(objects[key], list[_Object], strict=False)
            if any(thing.metadata and thing.metadata.set != split for thing in things):
                continue
            if key not in people:
                raise InputError(f"the frame is missing from {PEOPLE}")
            person = msgspec.convert(people[key], _Person, strict=False)
            if person.bbox and (visible := [thing for thing in things if thing.visible]):
                entities, triplets = _labels(person.bbox[0], visible, ids)
                moments = videos[key.split("/")[0]]
                time, size = float(len(moments)), person.bbox_size
                moments.append(Moment(place, time, entities, triplets, size, picture=root / key))
    return [Clip(name, None, tuple(moments)) for name, moments in videos.items()]


def _labels(
    person: Box, things: list[_Object], ids: dict[tuple[str, int], int]
) -> tuple[tuple[Entity, ...], frozenset[Triplet]]:
    entities, triplets = [Entity(0, PERSON, person)], set[Triplet]()
    for thing in things:
        label = tidy(thing.label)
        if thing.bbox is None:
            raise InputError(f"the {label} is visible but has no box")
        left, top, width, height = thing.bbox
        id = ids.setdefault((label, sum(e.label == label for e in entities)), len(ids) + 1)
        entities.append(Entity(id, label, (left, top, left + width, top + height)))
        triplets.update((0, name, id) for name in thing.predicates())
    return checked_entities(entities), frozenset(triplets)
