"""What is known of the subjects' bodies, as tensors for the spatial graphs."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from hoiedge.backends.offer import Offer
from hoiedge.core.arrays import Floats
from hoiedge.relations.keyframe import Keyframe


class Bodies(Offer):
    """The N people of a keyframe. What is unknown is zeros."""

    def __init__(self, keyframe: Keyframe, actions: Sequence[str]) -> None:
        self._people = [keyframe.entities[row] for row in keyframe.people]
        self._actions = actions

    @cached_property
    def heads(self) -> Floats:
        """[N, 4] in pixels."""
        return np.array([person.head or (0, 0, 0, 0) for person in self._people], np.float32)

    @cached_property
    def hands(self) -> Floats:
        """[N, 2, 3]: x, y and 1 for the left and the right wrist."""
        rows = [[(*hand, 1) if hand else (0, 0, 0) for hand in p.hands] for p in self._people]
        return np.array(rows, np.float32)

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
    def actions(self) -> Floats:
        """[N, actions], in the order of the manifest."""
        known = (person.actions or {} for person in self._people)
        return np.array([[k.get(name, 0) for name in self._actions] for k in known], np.float32)
