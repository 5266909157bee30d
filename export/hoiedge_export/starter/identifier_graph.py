"""The graph that says what a detection near a person really is, if it is anything."""

import onnx
import torch
from torch import Tensor, nn

from hoiedge_export.starter.activities import ACTIVITIES
from hoiedge_export.starter.appearance import CONDITIONS, Phrases, Probes, log_sum, squashed
from hoiedge_export.starter.box_verbs import BoxVerbs
from hoiedge_export.starter.contact_network import ContactNetwork
from hoiedge_export.starter.offered import trace_offered
from hoiedge_export.starter.placement import Placement
from hoiedge_export.starter.watching import log_odds

CUES = 21


class IdentityWeights(nn.Module):
    """A softmax over the classes and "none of them", linear in the cues.

    There are weights for each way that the person was seen, with and without the object's crop,
    and for the detector's class and the others.
    """

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.shared = nn.Parameter(torch.zeros(2, CUES))
        self.by_condition = nn.Parameter(torch.zeros(2 * CONDITIONS, 2, CUES))
        self.by_class = nn.Parameter(torch.zeros(classes))
        self._own = torch.eye(classes)

    def forward(self, cues: Tensor, kinds: Tensor, conditions: Tensor) -> Tensor:
        """Logits [P, classes] from cues [P, classes, `CUES`]. Class 0, the person, is "none"."""
        own, other = (cues @ (self.shared + self.by_condition[conditions]).transpose(1, 2)).unbind(
            2
        )
        is_own = self._own[kinds]
        return (is_own * (own + self.by_class) + (1 - is_own) * other) * (1 - self._own[0])


class Identifier(nn.Module):
    def __init__(
        self,
        verbs: BoxVerbs,
        contact: ContactNetwork,
        placement: Placement,
        words: Phrases,
        probes: Probes,
        weights: IdentityWeights,
    ) -> None:
        super().__init__()
        self.contact, self.words, self.probes, self.weights = contact, words, probes, weights
        self.placement = placement
        involved = [{name for _, name in a.suggested()} for a in ACTIVITIES.values()]
        self._involved = torch.tensor(
            [[float(c in names) for c in verbs.classes] for names in involved]
        )
        things = words.get_buffer("things").float()
        likeness = (things.T @ things).fill_diagonal_(0)
        self._likeness = (likeness - likeness.mean()) / likeness.std()
        self._own = torch.eye(len(verbs.classes))
        self._is_object = 1 - self._own[0]

    def cues(
        self,
        boxes: Tensor,
        classes: Tensor,
        pairs: Tensor,
        people: Tensor,
        pair_people: Tensor,
        joints: Tensor,
        body_features: Tensor,
        embeddings: Tensor,
        strengths: Tensor,
    ) -> tuple[Tensor, ...]:
        """The inputs of the weights; then the probability of any contact [P], and that the person's
        activity needs each class [P, classes]."""
        person, thing = boxes[pairs].unbind(1)
        kinds, crops = classes[pairs[:, 1]], embeddings[pairs[:, 1]]
        touching = self.contact(joints[pair_people], person, thing)
        look = self.probes(self.words, embeddings[people], body_features)
        conditions = look.conditions[pair_people]
        seen = (conditions < 2).float()[:, None]
        cropped = (crops.abs().sum(1, keepdim=True) > 0).float()

        having = self.words(look.embeddings, "having")
        expected = log_odds(look.activities @ self._involved, 1e-4) + 6
        of_person = [
            having - look.baseline,
            having - log_sum(having) + 5,
            expected * self._involved.amax(0),
        ]
        named = self.words(crops, "things")
        of_crop = [named - log_sum(self.words(crops, "others")), named - log_sum(named) + 4]
        shown = torch.cat([named, self.words(crops, "others")], 1).softmax(1)[:, : named.shape[1]]
        shown = shown * cropped
        strength = strengths[pairs[:, 1], None].clamp(-2, 4)
        areas = [
            (box[:, 2:] - box[:, :2]).clamp(min=1).log().mean(1, keepdim=True)
            for box in (thing, person)
        ]
        needed = (look.activities @ self._involved)[pair_people] * seen
        fitting = squashed(2 * self.placement(person, thing) + 8)
        # Phantoms come in swarms. What an activity needs, and was not found, may be misnamed.
        claims, sure = self._own[classes], (2 * strengths[:, None]).sigmoid()
        best, claim = (claims * sure).amax(0), sure[pairs[:, 1]]
        cues = [
            *(squashed(cue)[pair_people] * seen for cue in of_person),
            *(squashed(cue) * cropped for cue in of_crop),
            shown * 2,
            (shown * needed).sqrt() * 4,
            self._likeness[kinds],
            self._involved.amax(0) * seen,
            strength,
            (strength - 1).relu(),
            touching[:, :1].sigmoid(),
            touching[:, 2:].amax(1, keepdim=True).sigmoid(),
            (areas[0] - areas[1]).clamp(-3, 1) / 2,
            (areas[0] - 4).clamp(-2, 1) / 2,
            fitting,
            (1 + (claims * (1 - sure)).sum(0)).log(),
            needed * fitting,
            needed * claim * 2,
            needed * (1 - best) * 2,
            strength * 0 + 1,
        ]
        stacked = torch.stack([cue + named * 0 for cue in cues], 2)
        conditions = 2 * conditions + cropped[:, 0].long()
        return stacked, kinds, conditions, touching.amax(1).sigmoid(), needed

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        *cues, contacts, needed = self.cues(*inputs)
        chances = self.weights(*cues).softmax(1) * self._is_object
        # A ball in play concerns the player, though it touches nobody.
        in_use = (chances * needed).sum(1) / chances.sum(1).clamp(min=1e-6)
        return chances, torch.maximum(contacts, in_use)

    def to_onnx(self) -> onnx.ModelProto:
        return trace_offered(
            self, self.cues, {"class_probabilities": ["pairs"], "contacts": ["pairs"]}
        )
