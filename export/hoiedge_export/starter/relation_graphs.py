"""The starter's spatial and temporal graphs for the present."""

import onnx
import torch
from torch import Tensor, nn

from hoiedge_export.starter.photos import Verbs
from hoiedge_export.starter.verb_network import VerbNetwork
from hoiedge_export.tracing import trace

WINDOW = 6
_FADE = 0.5
"""Each keyframe's weight in the smoothing, against the one after it."""


class Spatial(nn.Module):
    """A pair's token is its probability of each predicate on this keyframe alone."""

    def __init__(self, network: VerbNetwork, verbs: Verbs) -> None:
        super().__init__()
        self.network = network
        groups = verbs.folded()
        self.predicates = tuple(groups)
        longest = max(map(len, groups.values()))
        self.members = torch.tensor([(group * longest)[:longest] for group in groups.values()])
        self.allowed = torch.from_numpy(verbs.allowed()).float()

    def forward(self, boxes: Tensor, classes: Tensor, pairs: Tensor) -> Tensor:
        kinds = classes[pairs[:, 1]]
        logits = self.network(boxes[pairs][None], kinds[None], pairs[None])[0]
        verbs: Tensor = logits.sigmoid() * self.allowed[kinds]
        return verbs[:, self.members].amax(2)

    def to_onnx(self) -> onnx.ModelProto:
        inputs = {
            "boxes": (torch.rand(3, 4), ["entities"]),
            "classes": (torch.tensor([0, 1, 2]), ["entities"]),
            "pairs": (torch.tensor([[0, 1], [0, 2]]), ["pairs"]),
        }
        return trace(self, inputs, {"pair_tokens": ["pairs"]})


class Smoothing(nn.Module):
    def forward(self, pair_window: Tensor, pair_present: Tensor) -> Tensor:
        weights = (pair_present * _FADE ** torch.arange(WINDOW - 1, -1, -1))[..., None]
        return (pair_window * weights).sum(1, keepdim=True) / weights.sum(1, keepdim=True)

    def to_onnx(self, predicates: int) -> onnx.ModelProto:
        inputs = {
            "pair_window": (torch.rand(2, WINDOW, predicates), ["pairs"]),
            "pair_present": (torch.ones(2, WINDOW), ["pairs"]),
        }
        return trace(self, inputs, {"probabilities": ["pairs"]})
