"""The graph that judges each pair's verbs on one keyframe, from boxes, pose, gaze and pixels."""

from typing import NamedTuple

import onnx
import torch
from torch import Tensor, nn

from hoiedge_export.starter.activities import ACTIVITIES
from hoiedge_export.starter.appearance import CONDITIONS, Phrases, Probes, log_sum, squashed
from hoiedge_export.starter.box_verbs import BoxVerbs, rivals_of
from hoiedge_export.starter.contact_network import CONTACTS, ContactNetwork
from hoiedge_export.starter.offered import trace_offered
from hoiedge_export.starter.reach_network import geometry
from hoiedge_export.starter.watching import log_odds, watch_features, watch_targets

CUES = 16
_PARTS = (*CONTACTS, "eyes", "none")
# Model-labelled: the part of the body that each verb is done with.
_DONE_WITH = {
    "hand": """adjust break catch cook cut cut_with eat_with feed fill hold hug lasso load make
        open peel pet point pour pull push repair shear stick swing tie toast type_on use wash
        write_on""",
    "head": "blow brush_with drink_with eat kiss lick talk_on",
    "seat": "drive ride row sit_at sit_on",
    "back": "lie_on",
    "feet": "flip grind jump kick stand_on",
    "torso": "carry wear",
    "eyes": "read watch",
}
_UNDERFOOT = {"skateboard", "skis", "snowboard", "surfboard"}


def _part(predicate: str, name: str) -> int:
    if name in _UNDERFOOT and predicate in ("ride", "wear"):
        return _PARTS.index("feet")
    return _PARTS.index(next((k for k, v in _DONE_WITH.items() if predicate in v.split()), "none"))


class VerbWeights(nn.Module):
    """Logistic regression on the cues. Most weights are shared, so that rare verbs get them too.

    There is a set for each way that the person was seen, with and without the probe of activities,
    which knows only some of the verbs.
    """

    def __init__(self, verbs: BoxVerbs) -> None:
        super().__init__()
        self.parts = torch.tensor([_part(*triplet) for triplet in verbs.triplets])
        self._verbs = torch.tensor([verbs.predicates.index(verb) for verb, _ in verbs.triplets])
        self.shared = nn.Parameter(torch.zeros(2 * CONDITIONS, 1, CUES))
        self.by_part = nn.Parameter(torch.zeros(2 * CONDITIONS, len(_PARTS), CUES))
        self.by_verb = nn.Parameter(torch.zeros(2 * CONDITIONS, len(verbs.predicates), CUES))
        self.by_triplet = nn.Parameter(torch.zeros(len(verbs.triplets)))

    def forward(
        self, cues: Tensor, triplets: Tensor, conditions: Tensor, is_general: Tensor | int = 0
    ) -> Tensor:
        """Logits [...] from cues [..., `CUES`]. The general class only borrows its triplets."""
        table = self.shared + self.by_part[:, self.parts] + self.by_verb[:, self._verbs]
        weights = table.flatten(0, 1)[conditions * len(self.parts) + triplets]
        return (cues * weights).sum(-1) + self.by_triplet[triplets] * (1 - is_general)


class VerbCues(NamedTuple):
    cues: Tensor
    """[P, predicates, `CUES`]; the first is the probe's."""
    triplets: Tensor
    conditions: Tensor
    """Odd where the probe has a say."""
    is_general: Tensor
    gates: Tensor
    """The probability that the object is real, or 0 where the verb cannot be judged."""
    geometry: Tensor
    """[P, `GEOMETRY` + 1]; the last is the probability that the object is real."""
    by_gaze: Tensor
    """[P, 2]: whether the gaze was given, and the probability of `watch` from it alone."""


class Spatial(nn.Module):
    """A pair's token is its probability of each predicate on this keyframe, and its geometry."""

    def __init__(
        self,
        verbs: BoxVerbs,
        contact: ContactNetwork,
        watch: nn.Linear,
        words: Phrases,
        probes: Probes,
        weights: VerbWeights,
    ) -> None:
        super().__init__()
        self.verbs, self.contact, self.watch = verbs, contact, watch
        self.words, self.probes, self.weights = words, probes, weights
        suggested = [activity.suggested() for activity in ACTIVITIES.values()]
        self._suggested = torch.tensor([[float(t in s) for t in verbs.triplets] for s in suggested])
        self._columns = torch.tensor([verbs.predicates.index(verb) for verb, _ in verbs.triplets])
        # The general class's phrase for a verb is the mean direction of the known classes'.
        summed = words.get_buffer("triplets").float() @ self._by_predicate()
        self._verb_lengths = summed.norm(dim=0).clamp(min=1e-6)
        self._beside_length = float(words.get_buffer("beside").float().sum(1).norm())
        self._watch = verbs.predicates.index("watch")
        self._is_watch = torch.eye(len(verbs.predicates))[self._watch]

    def _by_predicate(self) -> Tensor:
        """[triplets, predicates], one-hot."""
        return torch.eye(len(self.verbs.predicates))[self._columns]

    def cues(
        self,
        size: Tensor,
        camera: Tensor,
        boxes: Tensor,
        classes: Tensor,
        pairs: Tensor,
        people: Tensor,
        pair_people: Tensor,
        heatmaps: Tensor,
        in_frame: Tensor,
        gaze_given: Tensor,
        heads: Tensor,
        head_sizes: Tensor,
        joints: Tensor,
        body_features: Tensor,
        embeddings: Tensor,
        certainties: Tensor,
    ) -> VerbCues:
        person, thing = boxes[pairs].unbind(1)
        kinds, crops = classes[pairs[:, 1]], embeddings[pairs[:, 1]]
        triplets, allowed = self.verbs.rows[kinds], self.verbs.allowed[kinds]
        prior = self.verbs(boxes, classes, pairs)
        kinds, is_general = self.verbs.split(kinds)

        def each(by_triplet: Tensor) -> Tensor:
            return torch.gather(by_triplet, 1, triplets)

        touching = self.contact(joints[pair_people], person, thing)
        targets = watch_targets(thing, kinds) / torch.cat([size, size])
        # A given gaze outweighs what people usually watch.
        given = gaze_given[pair_people]
        usual = prior[:, self._watch] * (1 - given) + 0.5 * given
        gazing = self.watch(watch_features(heatmaps[pair_people], targets, usual))
        has_gaze = (in_frame[pair_people, None] > 0).float()
        gazing = log_odds(gazing.sigmoid() * in_frame[pair_people, None], 1e-3) * has_gaze
        by_part = torch.cat([touching, gazing, gazing * 0], 1)

        look = self.probes(self.words, embeddings[people], body_features)
        conditions = look.conditions[pair_people, None]
        seen = (conditions < 2).float()
        probed = self._suggested.amax(0)[triplets] * (1 - is_general)
        logits = self.words(look.embeddings, "triplets")
        everything = log_sum(torch.cat([logits, look.baseline], 1))
        by_verb = (logits - everything).exp() @ self._by_predicate()
        anything = logits @ self._by_predicate() / self._verb_lengths
        own = torch.where(is_general > 0, anything[pair_people], each(logits[pair_people]))
        besides = self.words(look.embeddings, "beside")[pair_people]
        beside = torch.where(
            is_general > 0,
            besides.sum(1, keepdim=True) / self._beside_length,
            torch.gather(besides, 1, kinds[:, None]),
        )
        rivals = log_sum(torch.cat([own + (allowed - 1) * 100, beside], 1))
        of_person = [
            each(log_odds(look.activities @ self._suggested, 1e-4)[pair_people]) * probed,
            # A vague phrase loses to the everyday ones whatever the person does.
            (own - look.baseline[pair_people]) * (1 - is_general),
            own - beside,
            own - rivals + 2,
            (by_verb + 1e-6).log()[pair_people] + 5,
            look.seated[pair_people],
        ]
        # A crop is compared with its class's name, which the general class lacks.
        cropped = (crops.abs().sum(1, keepdim=True) > 0).float() * (1 - is_general)
        in_use = each(self.words(crops, "triplets")) - torch.gather(
            self.words(crops, "things"), 1, kinds[:, None]
        )
        # One sits on one chair, and a cup is in one hand, so pairs compete.
        contact = torch.gather(by_part, 1, self.weights.parts[triplets])
        claims = prior * contact.sigmoid() * certainties[pairs[:, 1], None] + 1e-4
        competing = [(side[:, None] == side) * rivals_of(is_general) for side in pairs.unbind(1)]
        shares = [claims / (others @ claims) for others in competing]
        cues = [
            *(squashed(cue) * seen for cue in of_person),
            squashed(in_use) * cropped,
            cropped,
            squashed(log_odds(prior)),
            squashed(contact),
            *shares,
            squashed(touching[:, :1]),
            squashed(gazing),
            has_gaze,
            cropped * 0 + 1,
        ]
        gates = allowed * certainties[pairs[:, 1], None] * (1 - self._is_watch * (1 - has_gaze))
        hands, scales = joints[pair_people, 5:7], head_sizes[pair_people]
        places = geometry(thing, heads[pair_people], hands, scales, camera)
        return VerbCues(
            torch.stack([cue + prior * 0 for cue in cues], 2),
            triplets,
            2 * conditions + probed.long(),
            is_general,
            gates,
            torch.cat([places, certainties[pairs[:, 1], None]], 1),
            torch.cat([given[:, None], gazing.sigmoid()], 1),
        )

    def forward(self, *inputs: Tensor) -> Tensor:
        found = self.cues(*inputs)
        verbs = self.weights(*found[:4]).sigmoid()
        # What people usually watch may count against our own gaze, and never stand in for it.
        given, watching = found.by_gaze.split(1, 1)  # type: ignore[no-untyped-call]
        watched = torch.where(given > 0, watching, torch.minimum(verbs, watching))
        verbs = verbs + (watched - verbs) * self._is_watch
        return torch.cat([verbs * found.gates, found.geometry], 1)

    def to_onnx(self) -> onnx.ModelProto:
        return trace_offered(self, self.cues, {"pair_tokens": ["pairs"]})
