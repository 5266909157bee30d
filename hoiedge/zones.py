"""Named polygons, and who or what is in them."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from hoiedge.core.arrays import Floats
from hoiedge.core.boxes import are_fractions
from hoiedge.core.files import read_text
from hoiedge.errors import InputError, UsageError
from hoiedge.results import PERSON, Entity, Point

_MAX_CORNERS = 1000


@dataclass(frozen=True)
class Zone:
    """A person is in it by their feet, an object by its centre. The border belongs to it."""

    name: str
    corners: Sequence[Point]
    """In pixels; or, if none is above 2, in fractions of the picture, which suit any size."""

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip() or not self.name.isprintable():
            raise UsageError(f"{self.name!r} is not a name for a zone")
        try:
            corners = np.array(self.corners, np.float32)
        except (TypeError, ValueError):
            corners = np.zeros((0, 2), np.float32)
        shaped = corners.shape[1:] == (2,) and 3 <= len(corners) <= _MAX_CORNERS
        if not shaped or not (np.abs(corners) < 1e6).all():
            raise UsageError(f"the zone {self.name} needs 3 to {_MAX_CORNERS} corners, each (x, y)")
        if np.linalg.matrix_rank(corners - corners[0]) < 2:
            raise UsageError(f"the corners of the zone {self.name} lie on one line")
        if not are_fractions(corners) and np.ptp(corners, axis=0).min() <= 2:
            raise UsageError(
                f"the zone {self.name} is too thin to be in pixels and too large to be in "
                "fractions of the picture; give all its corners in one or the other"
            )
        object.__setattr__(self, "corners", tuple(map(tuple, corners.tolist())))

    def outline(self, size: tuple[int, int]) -> Floats:
        """[corners, 2] in the pixels of a picture of that width and height."""
        corners = np.array(self.corners, np.float32)
        return corners * np.array(size, np.float32) if are_fractions(corners) else corners


def checked_zones(zones: Iterable[Zone]) -> tuple[Zone, ...]:
    zones = tuple(zones)
    if not all(isinstance(zone, Zone) for zone in zones):
        raise UsageError("zones must be a list of hoiedge.Zone(name, corners)")
    return zones


def read_zones(path: Path) -> tuple[Zone, ...]:
    """A name that is repeated covers each of its polygons."""
    try:
        pairs = json.loads(read_text(path), object_pairs_hook=tuple)
        if not isinstance(pairs, tuple):
            raise UsageError("expected names, each with its corners")
        return tuple(Zone(name, corners) for name, corners in pairs)
    except (ValueError, RecursionError) as error:
        example = '{"door": [[0, 0], [200, 0], [200, 400]]}'
        raise InputError(f"{path}: {error}; zones are written as {example}") from error


@lru_cache(1024)
def _outline_in_picture(zone: Zone, size: tuple[int, int]) -> Floats:
    outline, mask = zone.outline(size), np.zeros((256, 256), np.uint8)
    cv2.fillPoly(mask, [np.floor(outline / size * len(mask)).astype(np.int32)], 1)
    if not mask.any():
        raise InputError(
            f"the zone {zone.name} lies outside the picture of {size[0]}x{size[1]}; "
            "corners in fractions of the picture suit any size"
        )
    return outline


def locate(
    entities: Sequence[Entity], zones: Sequence[Zone], size: tuple[int, int]
) -> tuple[Entity, ...]:
    """The entities, each with the names of the zones that it is in, sorted."""
    outlines = [(zone.name, _outline_in_picture(zone, size)) for zone in zones]

    def names(entity: Entity) -> tuple[str, ...]:
        left, top, right, bottom = entity.box
        y = bottom if entity.label == PERSON else (top + bottom) / 2
        # Somebody cut off by the picture's edge stands in the zone that reaches that edge.
        place = min(max((left + right) / 2, 0), size[0]), min(max(y, 0), size[1])
        inside = (name for name, edge in outlines if cv2.pointPolygonTest(edge, place, False) >= 0)
        return tuple(sorted(set(inside)))

    return tuple(replace(entity, zones=names(entity)) for entity in entities)
