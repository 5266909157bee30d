"""What earlier stages have learnt of a keyframe's entities, as tensors for the relation graphs."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from hoiedge.backends.offer import Offer
from hoiedge.core.arrays import Array, Floats
from hoiedge.core.boxes import centres
from hoiedge.core.stage import BODY_JOINTS, Traits
from hoiedge.relations.keyframe import Keyframe

_WRISTS = slice(5, 7)


class EntityCues(Offer):
    """The E entities and N people of a keyframe. What is unknown is zeros."""

    def __init__(
        self, keyframe: Keyframe, actions: Sequence[str] = (), widths: tuple[int, int] = (0, 0)
    ) -> None:
        """`widths` are those of an embedding and of the person network's features."""
        self._keyframe = keyframe
        self._traits = [keyframe.traits.get(e.id, Traits()) for e in keyframe.entities]
        self._people = [keyframe.entities[row] for row in keyframe.people]
        self._bodies = [self._traits[row] for row in keyframe.people]
        self._actions = actions
        self._widths = widths

    @cached_property
    def heads(self) -> Floats:
        """[N, 4] in pixels."""
        return np.array([person.head or (0, 0, 0, 0) for person in self._people], np.float32)

    @cached_property
    def head_sizes(self) -> Floats:
        """[N]: the head's height in pixels, judged from the body where the head is out of view."""
        seen = self.heads[:, 3] - self.heads[:, 1]
        return np.where(seen > 0, seen, [body.head_size for body in self._bodies]).astype(
            np.float32
        )

    @cached_property
    def hands(self) -> Floats:
        """[N, 2, 3]: x, y and 1 for the left and the right wrist."""
        rows = [[(*hand, 1) if hand else (0, 0, 0) for hand in p.hands] for p in self._people]
        return np.array(rows, np.float32)

    @cached_property
    def joints(self) -> Floats:
        """[N, 13, 3]: x, y and 1 per `BODY_JOINTS`. A head and hands that were given stand."""
        joints = _stacked([body.joints for body in self._bodies], BODY_JOINTS, 3)
        joints[:, 0, :2], joints[:, 0, 2] = centres(self.heads), self.heads[:, 3] > self.heads[:, 1]
        joints[:, _WRISTS] = self.hands
        return joints

    @cached_property
    def examined(self) -> Floats:
        """[N]: 1 where the person network has looked: what it did not find is not in view."""
        return np.array([person.skeleton is not None for person in self._people], np.float32)

    @cached_property
    def in_frame(self) -> Floats:
        """[N]: the probability that they look at something in the picture; 0 without a gaze."""
        gazes = (person.gaze for person in self._people)
        return np.array(
            [(1 if g.in_frame is None else g.in_frame) if g else 0 for g in gazes], np.float32
        )

    @cached_property
    def gaze_given(self) -> Floats:
        """[N]: 1 where the gaze is the caller's word, and no estimate with a confidence."""
        return np.array(
            [bool(p.gaze and p.gaze.confidence is None) for p in self._people], np.float32
        )

    @cached_property
    def actions(self) -> Floats:
        """[N, actions], in the order of the manifest."""
        known = (person.actions or {} for person in self._people)
        return np.array([[k.get(name, 0) for name in self._actions] for k in known], np.float32)

    @cached_property
    def body_features(self) -> Floats:
        """[N, width] from the person network."""
        return _stacked([body.features for body in self._bodies], self._widths[1])

    @cached_property
    def embeddings(self) -> Floats:
        """[E, width]: unit vectors from the image encoder."""
        return _stacked([traits.embedding for traits in self._traits], self._widths[0])

    @cached_property
    def strengths(self) -> Floats:
        """[E]: the detector's log-odds, scaled to 0 at its `low` score and 1 at its `high` one."""
        return np.array([traits.strength or 0 for traits in self._traits], np.float32)

    @cached_property
    def certainties(self) -> Floats:
        """[E]: the probability that the entity is what its label says; 1 for given tracks."""
        return np.array([traits.certainty for traits in self._traits], np.float32)


def _stacked(rows: Sequence[Array | None], *shape: int) -> Floats:
    stack = np.zeros((len(rows), *shape), np.float32)
    for target, row in zip(stack, rows, strict=True):
        if row is not None:
            target[:] = row
    return stack
