"""Gaze following through whichever graph the bundle has.

The graph names its inputs from `Views`, from the caller's `extra`, and `state` if it is recurrent.
It returns `heatmaps` [N, 64, 64], and may return `in_frame` [N] (a probability), `next_state`, and
`points` [N, 2] in pixels, which take the place of the hottest cells.

`state` is [N, width], with zeros for a person who is new. Until the graph has first returned a
state its width is unknown, so it gets one column and must take the rest as zeros.
"""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hoiedge.arrays import Floats, Image
from hoiedge.backends.engine import Engine, Tensor
from hoiedge.backends.offer import require
from hoiedge.gaze.views import Views, pixel_box
from hoiedge.results import PERSON, Box, Entity, Gaze

States = dict[int, Floats]
"""One stream's recurrent state per track ID."""


def heads_to_follow(image: Image, entities: Sequence[Entity]) -> dict[int, Box]:
    """By row in `entities`, the heads in view that have no gaze yet: the graph's batch."""
    return {
        row: entity.head
        for row, entity in enumerate(entities)
        if entity.label == PERSON and entity.head and not entity.gaze
        if pixel_box(entity.head, image)
    }


def gaze_from(heatmap: Floats, image: Image, in_frame: float | None = None) -> Gaze | None:
    """The gaze at the centre of the hottest cell. A flat map points nowhere."""
    if not np.ptp(heatmap) > 0:
        return None
    rows, columns = heatmap.shape
    row, column = divmod(int(heatmap.argmax()), columns)
    height, width = image.shape[:2]
    point = (column + 0.5) * width / columns, (row + 0.5) * height / rows
    return Gaze(point, heatmap=heatmap, in_frame=in_frame)


class Follower:
    """Shared by all streams; each brings its own states."""

    def __init__(self, engine: Engine, extra: Sequence[str] = ()) -> None:
        """`extra` names the further tensors that the caller will offer to `step`."""
        require("gaze", "input", engine.inputs, {*Views.names(), "state", *extra})
        self._recurrent = "state" in engine.inputs
        outputs = ("heatmaps", "next_state") if self._recurrent else ("heatmaps",)
        require("gaze", "output", outputs, set(engine.outputs))
        self._engine = engine

    def step(
        self,
        image: Image,
        entities: Sequence[Entity],
        states: States,
        extra: Mapping[str, Tensor] | None = None,
    ) -> tuple[Entity, ...]:
        """The entities with gaze filled in, from one run over all of `heads_to_follow`.

        Tensors in `extra` that have a row per person must be in that order.
        """
        for gone in states.keys() - {entity.id for entity in entities}:
            del states[gone]
        heads = heads_to_follow(image, entities)
        if not heads:
            return tuple(entities)
        ids = [entities[row].id for row in heads]
        offers: list[Any] = [extra or {}, Views(image, list(heads.values()))]
        if self._recurrent:
            fresh = np.zeros(max(map(len, states.values()), default=1), np.float32)
            offers.append({"state": np.stack([states.get(id, fresh) for id in ids])})
        outputs = self._engine.run(ChainMap(*offers))
        if self._recurrent:
            # Copies, so that one lasting track does not keep a whole batch alive.
            states.update(zip(ids, map(np.copy, outputs["next_state"]), strict=True))
        followed = list(entities)
        for k, row in enumerate(heads):
            in_frame = float(outputs["in_frame"][k]) if "in_frame" in outputs else None
            gaze = gaze_from(outputs["heatmaps"][k], image, in_frame)
            if gaze and "points" in outputs:
                gaze = replace(gaze, point=tuple(outputs["points"][k].tolist()))
            followed[row] = replace(entities[row], gaze=gaze)
        return tuple(followed)
