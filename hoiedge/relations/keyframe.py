"""The tensors that a keyframe offers to the feature and spatial graphs."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from hoiedge.backends.offer import Offer
from hoiedge.core.arrays import Floats, Image, Ints
from hoiedge.core.boxes import boxes_of, union
from hoiedge.core.labels import Vocabulary
from hoiedge.core.stage import Traits
from hoiedge.results import HEATMAP_SIZE, Entity, Point

MASK_SIZE = 27

PairKey = tuple[int, int]
"""The track IDs of a subject and an object."""


def spot(x: float, y: float) -> Floats:
    """A heatmap around a point given in fractions of the picture, as gaze models learn it."""
    cells = (np.arange(HEATMAP_SIZE, dtype=np.float32) + 0.5) / HEATMAP_SIZE
    squares = (cells - x) ** 2 + (cells[:, None] - y) ** 2
    return np.asarray(np.exp(-squares / (2 * (3 / HEATMAP_SIZE) ** 2)), np.float32)


class Keyframe(Offer):
    """E entities, P pairs of them, and the N people who are those pairs' subjects.

    Only entities that are in a pair are offered.
    """

    def __init__(
        self,
        image: Image,
        entities: Sequence[Entity],
        pairs: Ints,
        vocabulary: Vocabulary,
        traits: Mapping[int, Traits] | None = None,
        camera: Point = (0, 0),
    ) -> None:
        self.traits = traits or {}
        self._camera = camera
        used, rows = np.unique(pairs, return_inverse=True)
        self.entities = [entities[row] for row in used.tolist()]
        self._pairs = rows.reshape(-1, 2).astype(np.int64)
        self._image = image
        self._vocabulary = vocabulary
        self.pair_keys: list[PairKey] = [
            (self.entities[a].id, self.entities[b].id) for a, b in self._pairs.tolist()
        ]

    @cached_property
    def frame(self) -> Image:
        """[height, width, 3], BGR."""
        return np.ascontiguousarray(self._image)

    @cached_property
    def size(self) -> Floats:
        """[2]: the frame's width and height."""
        return np.array(self._image.shape[1::-1], np.float32)

    @cached_property
    def camera(self) -> Floats:
        """[2]: how far the scenery has moved in the picture since the stream's start, in pixels."""
        return np.array(self._camera, np.float32)

    @cached_property
    def boxes(self) -> Floats:
        """[E, 4] in pixels."""
        return boxes_of(self.entities)

    @cached_property
    def classes(self) -> Ints:
        """[E]: rows of the model's vocabulary; the row after its last for a class that it lacks."""
        rows = (self._vocabulary.find(e.label) for e in self.entities)
        other = len(self._vocabulary.names)
        return np.array([other if row is None else row for row in rows], np.int64)

    @cached_property
    def pairs(self) -> Ints:
        """[P, 2]: the entity rows of subject and object."""
        return self._pairs

    @cached_property
    def people(self) -> Ints:
        """[N]: the subjects' entity rows, ascending."""
        return np.unique(self._pairs[:, 0])

    @cached_property
    def pair_people(self) -> Ints:
        """[P]: each subject's row in `people`."""
        return np.searchsorted(self.people, self._pairs[:, 0]).astype(np.int64)

    @cached_property
    def heatmaps(self) -> Floats:
        """[N, 64, 64], each scaled to 0..1; zeros where the gaze is unknown or the map is flat."""
        maps = np.zeros((len(self.people), HEATMAP_SIZE, HEATMAP_SIZE), np.float32)
        for target, row in zip(maps, self.people, strict=True):
            if gaze := self.entities[row].gaze:
                heat = spot(*gaze.point / self.size) if gaze.heatmap is None else gaze.heatmap
                if (span := np.ptp(heat)) > 0:
                    target[:] = (heat - heat.min()) / span
        return maps

    @cached_property
    def masks(self) -> Floats:
        """[P, 2, 27, 27]: how much of each cell over the union box is covered, less a half.

        The subject's mask comes first, then the object's.
        """
        # Pair, member, corner, axis. The published model cuts boxes at 0, but not at the far edges.
        boxes = self.boxes.clip(0)[self._pairs].reshape(-1, 2, 2, 2)
        origin = boxes[:, :, :1].min(1, keepdims=True)
        extent = boxes[:, :, 1:].max(1, keepdims=True) - origin
        edges = ((boxes - origin) * MASK_SIZE / extent.clip(1e-6))[..., None]
        cells = np.arange(MASK_SIZE, dtype=np.float32)
        cover = (cells + 1 - edges[:, :, 0]).clip(0, 1) * (edges[:, :, 1] - cells).clip(0, 1)
        return np.asarray(cover[:, :, 1, :, None] * cover[:, :, 0, None, :] - 0.5, np.float32)

    @cached_property
    def _regions(self) -> tuple[Floats, Ints]:
        # The union of (a, b) is that of (b, a), and is a's own box where b lies within it.
        every = np.concatenate([self.boxes, union(*self.boxes[self._pairs.T])])
        distinct, rows = np.unique(every, axis=0, return_inverse=True)
        return distinct, rows.ravel().astype(np.int64)

    @cached_property
    def regions(self) -> Floats:
        """[R, 4] in pixels: the distinct boxes among the entities' and the pairs' unions."""
        return self._regions[0]

    @cached_property
    def entity_regions(self) -> Ints:
        """[E]: each entity's row in `regions`."""
        return self._regions[1][: len(self.entities)]

    @cached_property
    def pair_regions(self) -> Ints:
        """[P]: each pair's union box as a row of `regions`."""
        return self._regions[1][len(self.entities) :]
