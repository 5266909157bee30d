"""Makes photos of interactions look like video, where most people and things are idle.

The datasets box little but what takes part in an interaction. A model trained on them alone
concludes that whoever is near a cup holds it.
"""

from collections.abc import Sequence

import numpy as np

from hoiedge.core.arrays import Array
from hoiedge.core.boxes import areas, centres, sizes
from hoiedge_export.starter.photos import Photo

_CLUTTERED_SHARE = 0.6


class Clutter:
    def __init__(self, photos: Sequence[Photo]) -> None:
        self._photos = list(photos)
        # Per class, the width and height that it really has beside a person of unit area.
        shapes: dict[int, list[Array]] = {}
        for photo in photos:
            relative = sizes(photo.boxes) / _scale(photo)
            for kind, shape in zip(photo.classes.tolist(), relative, strict=True):
                shapes.setdefault(kind, []).append(shape)
        self._shapes = {kind: np.array(found) for kind, found in shapes.items()}
        self._things = sorted(self._shapes.keys() - {0})

    def __call__(self, photo: Photo, rng: np.random.Generator) -> Photo:
        if rng.random() < _CLUTTERED_SHARE:
            photo = self._add_idlers(photo, rng)
        if rng.random() < 0.1:
            photo = self._join(photo, self._photos[rng.integers(len(self._photos))], rng)
        boxes = photo.boxes + rng.normal(0, 0.025, photo.boxes.shape) * np.tile(
            sizes(photo.boxes), 2
        )
        if rng.random() < 0.5:
            boxes = boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1)
        return Photo(photo.dataset, boxes.astype(np.float32), photo.classes, photo.relations)

    def _add_idlers(self, photo: Photo, rng: np.random.Generator) -> Photo:
        people = np.flatnonzero(photo.classes == 0)
        anchor = photo.boxes[people[rng.integers(len(people))]]
        scale = np.sqrt(areas(anchor))
        boxes, classes, relations = [photo.boxes], [photo.classes], photo.relations
        if rng.random() < 0.15:  # nobody does anything
            boxes, classes, relations = (
                [photo.boxes[people]],
                [photo.classes[people]],
                relations[:0],
            )
        for _ in range(rng.integers(1, 3)):
            draw = rng.random()
            if draw < 0.3:  # bystanders
                kind, count = 0, int(rng.integers(1, 3))
            else:  # more of what is there, or something else; now and then a shelf of it
                same = photo.classes[rng.integers(len(photo.classes))] if draw < 0.55 else 0
                kind = int(same) or self._things[rng.integers(len(self._things))]
                count = int(rng.integers(3, 9) if rng.random() < 0.25 else rng.integers(1, 3))
            known = self._shapes[kind]
            shape = known[rng.integers(len(known), size=count)]
            spread = rng.normal(0, (0.9, 0.25 if kind == 0 else 0.6), (count, 2))
            if count > 2:
                shape = shape[0] * rng.uniform(0.75, 1.25, (count, 2))
                spread = spread[0] * 0.7 + rng.normal(0, (1.8, 0.8), (count, 2)) * shape.clip(
                    0, 0.4
                )
            # What is idle is more often behind the person than in front, and so smaller.
            half = shape * scale * rng.uniform(0.5, 1.15) / 2
            middle = centres(anchor) + spread * scale
            boxes.append(np.hstack([middle - half, middle + half]))
            classes.append(np.full(count, kind))
        return Photo(photo.dataset, np.concatenate(boxes), np.concatenate(classes), relations)

    def _join(self, photo: Photo, other: Photo, rng: np.random.Generator) -> Photo:
        """Two scenes side by side: everybody is busy, but not with the neighbour's things."""
        if other.dataset != photo.dataset:
            return photo
        moved = other.boxes * _scale(photo) / _scale(other) * rng.uniform(0.6, 1.3)
        step = np.array([rng.choice((-1, 1)) * rng.uniform(0.5, 2), rng.normal(0, 0.2)])
        shift = centres(photo.boxes[0]) - centres(moved[0]) + step * _scale(photo)
        first = len(photo.boxes)
        return Photo(
            photo.dataset,
            np.concatenate([photo.boxes, moved + np.tile(shift, 2)]),
            np.concatenate([photo.classes, other.classes]),
            np.concatenate([photo.relations, other.relations + np.array([first, 0, first])]),
        )


def _scale(photo: Photo) -> float:
    return float(np.sqrt(areas(photo.boxes[photo.classes == 0]).max().clip(1)))
