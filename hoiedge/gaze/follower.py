"""Gaze following through whichever graph the bundle has.

The graph names its inputs from `Views`, from `Cues`, and `state` if it is recurrent.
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

from hoiedge.backends.offer import require
from hoiedge.core.arrays import Floats, Image
from hoiedge.core.engine import Engine
from hoiedge.core.stage import Request, Work
from hoiedge.gaze.body import Body
from hoiedge.gaze.cues import Cues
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

    needs_bodies = False
    """Whether the graph reads more of the person network than the head's box."""

    def __init__(self, engine: Engine, has_bodies: bool = False) -> None:
        cues = Cues.names() if has_bodies else []
        require("gaze", "input", engine.inputs, {*Views.names(), "state", *cues})
        self.needs_bodies = not {*cues}.isdisjoint(engine.inputs)
        self._recurrent = "state" in engine.inputs
        outputs = ("heatmaps", "next_state") if self._recurrent else ("heatmaps",)
        require("gaze", "output", outputs, set(engine.outputs))
        self._engine = engine

    def step(
        self,
        image: Image,
        entities: Sequence[Entity],
        states: States,
        bodies: Mapping[int, Body] | None = None,
    ) -> Work[tuple[Entity, ...]]:
        """The entities with gaze filled in, from one run of the graph. `bodies` is by track ID."""
        for gone in states.keys() - {entity.id for entity in entities}:
            del states[gone]
        known = {
            row: bodies[entity.id]
            for row, entity in enumerate(entities)
            if bodies and entity.id in bodies and bodies[entity.id].has_head
        }
        heads = heads_to_follow(image, entities)
        heads = {row: head for row, head in heads.items() if row in known or not self.needs_bodies}
        if not heads:
            return tuple(entities)
        ids = [entities[row].id for row in heads]
        offers: list[Any] = [Views(image, list(heads.values())), Cues(entities, list(heads), known)]
        if self._recurrent:
            fresh = np.zeros(max(map(len, states.values()), default=1), np.float32)
            offers.append({"state": np.stack([states.get(id, fresh) for id in ids])})
        outputs = yield Request(self._engine, ChainMap(*offers))
        if self._recurrent:
            # Copies, so that one lasting track does not keep a whole batch alive.
            states.update(zip(ids, map(np.copy, outputs["next_state"]), strict=True))
        followed = list(entities)
        for k, row in enumerate(heads):
            in_frame = float(outputs["in_frame"][k]) if "in_frame" in outputs else None
            gaze = gaze_from(outputs["heatmaps"][k], image, in_frame)
            if gaze and "points" in outputs:
                gaze = replace(gaze, point=tuple(outputs["points"][k].tolist()))
            if gaze and row in known:
                gaze = known[row].orient(gaze)
            followed[row] = replace(entities[row], gaze=gaze)
        return tuple(followed)
