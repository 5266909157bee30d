"""Chong's model as a bundle's `gaze` graph, checked against PyTorch."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch

from hoiedge.bundles.manifest import Graph
from hoiedge.core.arrays import Array, Image
from hoiedge.core.stage import complete
from hoiedge.gaze.follower import Follower, States
from hoiedge.results import PERSON
from hoiedge_export.paper import graphs, samples
from hoiedge_export.paper.baseline import TorchFollower
from hoiedge_export.paper.chong import Chong
from hoiedge_export.paper.variants import EagerEngine, Variants, relative_error

_CHECKED_STEPS = 3


class _RecordingEngine(EagerEngine):
    """Keeps what it is given, to calibrate on."""

    def __init__(self, graph: graphs.TorchGraph) -> None:
        super().__init__(graph)
        self.given: list[dict[str, Array]] = []

    def run(self, offered: Mapping[str, Array]) -> dict[str, Array]:
        self.given.append({name: offered[name] for name in self.inputs})
        return super().run(offered)


def _follow(follower: Follower, frames: Sequence[Image], steps: int) -> list[Array]:
    """Each heatmap, and then the probabilities of looking into and out of the picture."""
    states: States = {}
    gazes = []
    for frame, entities in samples.tracks(frames, [PERSON, "thing"], 2)[:steps]:
        people = [replace(entity, gaze=None) for entity in entities[:2] if entity.head]
        gazes += [person.gaze for person in complete(follower.step(frame, people, states))]
    heatmaps = [np.zeros(1) if not gaze or gaze.heatmap is None else gaze.heatmap for gaze in gazes]
    inside = np.array([(gaze and gaze.in_frame) or 0 for gaze in gazes])
    return [*heatmaps, np.stack([inside, 1 - inside])]


@torch.no_grad()
def export_gaze(model: Chong, variants: Variants, frames: Sequence[Image] = ()) -> Graph:
    """Write it in each of the forms of `variants`. INT8 needs `frames` to calibrate on."""
    calibration, checked = samples.split_frames(frames)
    graph = graphs.gaze_graph(model)
    recorder = _RecordingEngine(graph)
    _follow(Follower(recorder), checked, 1)
    _follow(Follower(recorder), calibration, len(calibration))
    expected = _follow(TorchFollower(model), checked, _CHECKED_STEPS)
    for form, engine in variants.write("gaze", graph, recorder.given[0], recorder.given[1:]):
        found = _follow(Follower(engine), checked, _CHECKED_STEPS)
        variants.check_relative("gaze", form, relative_error(found, expected))
    return variants.graphs["gaze"]
