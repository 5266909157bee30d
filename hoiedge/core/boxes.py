"""Geometry of xyxy boxes. Arguments are [..., 4] and broadcast against each other."""

from collections.abc import Iterable

import numpy as np

from hoiedge.core.arrays import Array, Floats
from hoiedge.results import Entity


def boxes_of(entities: Iterable[Entity]) -> Floats:
    return np.array([entity.box for entity in entities], np.float32).reshape(-1, 4)


def are_fractions(coordinates: np.typing.ArrayLike) -> bool:
    """Of the picture. They may reach past its edge, but nothing in pixels is as small."""
    values = np.asarray(coordinates)
    return bool(values.size and values.max() <= 2)


def centres(boxes: Array) -> Array:
    return np.asarray((boxes[..., :2] + boxes[..., 2:]) / 2)


def sizes(boxes: Array) -> Array:
    return np.asarray(boxes[..., 2:] - boxes[..., :2])


def areas(boxes: Array) -> Array:
    return np.asarray(sizes(boxes).prod(-1))


def union(a: Array, b: Array) -> Array:
    """The smallest box around both."""
    corners = np.minimum(a[..., :2], b[..., :2]), np.maximum(a[..., 2:], b[..., 2:])
    return np.concatenate(corners, -1)


def _shared_extent(a: Array, b: Array) -> Array:
    """Width and height of the intersection; negative by the distance where they are apart."""
    low, high = np.maximum(a[..., :2], b[..., :2]), np.minimum(a[..., 2:], b[..., 2:])
    extent: Array = high - low
    return extent


def intersection(a: Array, b: Array) -> Array:
    """The area that both cover."""
    return np.asarray(_shared_extent(a, b).clip(0).prod(-1))


def iou(a: Array, b: Array) -> Array:
    shared = intersection(a, b)
    return np.asarray(shared / np.maximum(areas(a) + areas(b) - shared, 1e-9))


def gap(a: Array, b: Array) -> Array:
    """The distance between the nearest edges; 0 where the boxes touch or overlap."""
    return np.asarray(np.linalg.norm(_shared_extent(a, b).clip(None, 0), axis=-1))
