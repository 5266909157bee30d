"""The starter's spatial and temporal graphs."""

from collections.abc import Sequence

import onnx
import torch
from torch import Tensor, nn

from hoiedge.results import HEATMAP_SIZE
from hoiedge_export.starter.evidence import BodyEvidence, log_odds, watch_features, watch_targets
from hoiedge_export.starter.photos import Verbs
from hoiedge_export.starter.reach_network import (
    GEOMETRY,
    WINDOW,
    ReachNetwork,
    geometry,
    held_ahead,
)
from hoiedge_export.starter.verb_network import VerbNetwork
from hoiedge_export.tracing import trace

THRESHOLD = 0.4
_FADE = 0.5
"""Each keyframe's weight in the smoothing, against the one after it."""
_STILL_HELD = (0.87, 0.66)
"""The share of what is held in CAD-120 that still is after 1 and 3 s."""
# The anticipation network knows no classes, and learnt from things that one picks up from a table.
_HANDY = {
    *("apple", "banana", "baseball_bat", "book", "bottle", "bowl", "broccoli", "cake", "carrot"),
    *("cell_phone", "cup", "donut", "fork", "frisbee", "hair_drier", "hot_dog", "knife", "mouse"),
    *("orange", "pizza", "remote", "sandwich", "scissors", "spoon", "teddy_bear", "tennis_racket"),
    *("toothbrush", "vase", "wine_glass"),
}


class BoxVerbs(nn.Module):
    """Each pair's probability of each output predicate, from boxes and classes alone."""

    def __init__(self, network: VerbNetwork, verbs: Verbs) -> None:
        super().__init__()
        self.network = network
        groups = verbs.folded()
        self.classes, self.predicates = tuple(verbs.classes), tuple(groups)
        longest = max(map(len, groups.values()))
        self._members = torch.tensor([(group * longest)[:longest] for group in groups.values()])
        self._allowed = torch.from_numpy(verbs.allowed()).float()

    def forward(self, boxes: Tensor, classes: Tensor, pairs: Tensor) -> Tensor:
        kinds = classes[pairs[:, 1]]
        logits = self.network(boxes[pairs][None], kinds[None], pairs[None])[0]
        verbs: Tensor = logits.sigmoid() * self._allowed[kinds]
        return verbs[:, self._members].amax(2)


class Spatial(nn.Module):
    """A pair's token is its probability of each predicate on this keyframe, and its geometry."""

    def __init__(self, box_verbs: BoxVerbs, watch: nn.Linear, actions: Sequence[str]) -> None:
        super().__init__()
        self.box_verbs, self.watch = box_verbs, watch
        self.evidence = BodyEvidence(box_verbs.predicates, box_verbs.classes, actions)
        self._actions = len(actions)
        self._watch_column = box_verbs.predicates.index("watch")
        self._is_watch = torch.eye(len(box_verbs.predicates))[self._watch_column]

    def forward(
        self,
        size: Tensor,
        boxes: Tensor,
        classes: Tensor,
        pairs: Tensor,
        pair_people: Tensor,
        heatmaps: Tensor,
        in_frame: Tensor,
        *bodies: Tensor,
    ) -> Tensor:
        prior = self.box_verbs(boxes, classes, pairs)
        paired, kinds = boxes[pairs], classes[pairs[:, 1]]
        head, hands, examined, actions = (part[pair_people] for part in bodies)
        verbs = (
            log_odds(prior) + self.evidence(paired, kinds, head, hands, examined, actions)
        ).sigmoid()
        targets = watch_targets(paired[:, 1], kinds) / torch.cat([size, size])
        cues = watch_features(heatmaps[pair_people], targets, prior[:, self._watch_column])
        watching = self.watch(cues).sigmoid() * in_frame[pair_people, None]
        verbs = verbs + (watching - verbs) * self._is_watch
        return torch.cat([verbs, geometry(paired[:, 1], head, hands)], 1)

    def to_onnx(self) -> onnx.ModelProto:
        inputs: dict[str, tuple[Tensor, list[str]]] = {
            "size": (torch.ones(2), []),
            "boxes": (torch.rand(4, 4), ["entities"]),
            "classes": (torch.tensor([0, 0, 1, 2]), ["entities"]),
            "pairs": (torch.tensor([[0, 2], [0, 3], [1, 2]]), ["pairs"]),
            "pair_people": (torch.tensor([0, 0, 1]), ["pairs"]),
            "heatmaps": (torch.rand(2, HEATMAP_SIZE, HEATMAP_SIZE), ["people"]),
            "in_frame": (torch.ones(2), ["people"]),
            "heads": (torch.rand(2, 4), ["people"]),
            "hands": (torch.rand(2, 2, 3), ["people"]),
            "examined": (torch.ones(2), ["people"]),
            "actions": (torch.rand(2, self._actions), ["people"]),
        }
        return trace(self, inputs, {"pair_tokens": ["pairs"]})


class Temporal(nn.Module):
    """The present, smoothed; and `hold` at each horizon ahead. Nothing else is anticipated."""

    def __init__(self, reach: ReachNetwork, box_verbs: BoxVerbs) -> None:
        super().__init__()
        self.reach = reach
        self._predicates = len(box_verbs.predicates)
        self._hold = box_verbs.predicates.index("hold")
        self._is_hold = torch.eye(self._predicates)[self._hold]
        self._handy = torch.tensor([float(name in _HANDY) for name in box_verbs.classes])

    def forward(
        self, pair_window: Tensor, pair_present: Tensor, pairs: Tensor, classes: Tensor
    ) -> Tensor:
        verbs, tracks = torch.split(pair_window, [self._predicates, GEOMETRY], 2)
        weights = (pair_present * _FADE ** torch.arange(WINDOW - 1, -1, -1))[..., None]
        now = (verbs * weights).sum(1) / weights.sum(1)

        handy = self._handy[classes[pairs[:, 1]]]
        linked = (pairs[:, :1] == pairs[:, 0]).float() * handy
        _, taken, kept = self.reach(tracks[None], linked[None])
        # Sharpened about the threshold, so that the future follows from the present as reported.
        held = ((now[:, self._hold, None] - THRESHOLD) * 15).sigmoid()
        reached = held_ahead(held, taken[0], kept[0])
        latest = tracks[:, -1]
        judged = (latest[:, 7] > latest[:, 5]).float() * torch.maximum(latest[:, 10], latest[:, 13])
        # Without a head and a hand to go by, what is held is likely to stay so.
        lasting = now[:, self._hold, None] * torch.tensor(_STILL_HELD)
        ahead = judged[:, None] * reached + (1 - judged[:, None]) * lasting
        said = handy[:, None, None] * self._is_hold
        return torch.cat([now[:, None], ahead[..., None] * said + said - 1], 1)

    def to_onnx(self) -> onnx.ModelProto:
        inputs = {
            "pair_window": (torch.rand(2, WINDOW, self._predicates + GEOMETRY), ["pairs"]),
            "pair_present": (torch.ones(2, WINDOW), ["pairs"]),
            "pairs": (torch.tensor([[0, 1], [0, 2]]), ["pairs"]),
            "classes": (torch.tensor([0, 1, 2]), ["entities"]),
        }
        return trace(self, inputs, {"probabilities": ["pairs"]})
