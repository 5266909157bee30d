"""Examples that teach how far `watch` follows the gaze, and how far what people usually watch.

The fusion learns the latter from labels of verbs. Only GazeFollow says where people really look.
"""

from pathlib import Path

import torch
from torch import Tensor

from hoiedge.evaluation.gaze import read_labels
from hoiedge.relations.pairs import find_pairs
from hoiedge_export.starter.identifier_graph import Identifier
from hoiedge_export.starter.observing import Observer
from hoiedge_export.starter.offered import arguments
from hoiedge_export.starter.scenes import Scene
from hoiedge_export.starter.spatial_graph import Spatial
from hoiedge_export.starter.watching import is_watched, watch_targets


@torch.no_grad()
def watch_examples(
    observer: Observer, identifier: Identifier, spatial: Spatial, folder: Path
) -> tuple[Tensor, Tensor]:
    """The blend's inputs for each labelled person with each entity, and the truth."""
    cues, truth, column = [], [], spatial.verbs.predicates.index("watch")
    for label in read_labels(folder):
        scene = Scene(folder / "images" / label.image, 0, box=label.box)
        ((_, seen),) = observer.keyframes(scene, identifier)
        pairs, _ = find_pairs(seen.entities, observer.appearance.max_pairs)
        if len(pairs) and (person := scene.actor(seen.entities)):
            keyframe, offered = observer.offered(seen, seen.entities, pairs)
            inputs = arguments(Spatial.cues, offered)
            found, things = spatial.cues(**inputs), inputs["pairs"][:, 1]
            own = torch.tensor([subject == person.id for subject, _ in keyframe.pair_keys])
            own &= found.gates[:, column] > 0
            targets = watch_targets(inputs["boxes"][things], inputs["classes"][things])
            cues.append(spatial.watch_cues(found, spatial.weights(*found[:3]).sigmoid())[own])
            truth.append(is_watched(targets / inputs["size"].tile(2), label.gaze)[own])
    return torch.cat(cues), torch.cat(truth)
