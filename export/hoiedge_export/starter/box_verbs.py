"""The starter's predicates, the classes that each goes with, and their odds from boxes alone."""

import numpy as np
import torch
from torch import Tensor, nn

from hoiedge.results import HANDLING_PREDICATES
from hoiedge_export.starter.photos import DATASETS, PREDICATE_OF, Verbs
from hoiedge_export.starter.verb_network import GENERAL_VERBS, GeneralNetwork, VerbNetwork

_MIN_EXAMPLES = 4
# What the photos lack takes the odds of a verb with the same layout, and pixels tell them apart.
_BORROWED = (
    ("pour", "hold", "bottle bowl cup wine_glass"),
    ("repair", "wash", "car truck"),
    ("repair", "watch", "motorcycle"),
    ("type_on", "use", "keyboard laptop"),
    ("use", "hold", "remote"),
    ("write_on", "read", "book"),
)


class BoxVerbs(nn.Module):
    """The row after those of `classes` is the general class, which stands for any other object."""

    def __init__(self, network: VerbNetwork, verbs: Verbs, general: GeneralNetwork) -> None:
        super().__init__()
        self.network, self.general = network, general
        groups = {k: v for k, v in verbs.folded().items() if k not in HANDLING_PREDICATES}
        added = {*HANDLING_PREDICATES, *(predicate for predicate, _, _ in _BORROWED)}
        self.classes, self.predicates = tuple(verbs.classes), tuple(sorted(added | groups.keys()))
        longest = max(map(len, groups.values()))
        self._members = torch.tensor([(group * longest)[:longest] for group in groups.values()])
        self._trained = torch.from_numpy(verbs.allowed()).float()

        counts = np.array(verbs.counts) * verbs.allowed()
        sources = np.full((len(self.classes), len(self.predicates)), -1)
        for source, (predicate, group) in enumerate(groups.items()):
            rows = counts[:, group].sum(1) >= _MIN_EXAMPLES
            sources[rows, self.predicates.index(predicate)] = source
        for predicate, like, names in _BORROWED:
            rows = np.isin(self.classes, names.split())
            sources[rows, self.predicates.index(predicate)] = list(groups).index(like)
        self.triplets = [
            (self.predicates[v], self.classes[c]) for c, v in np.argwhere(sources >= 0)
        ]
        """Each predicate with each class that it goes with."""
        theirs = verbs.allowed() & (np.array(verbs.datasets) == DATASETS.index("vcoco"))
        self.in_vcoco = {
            (PREDICATE_OF[verbs.verbs[v]], self.classes[c]) for c, v in np.argwhere(theirs)
        }
        """Those that V-COCO labels wherever they occur."""
        named = torch.from_numpy(sources >= 0).float()
        rows = (named.flatten().cumsum(0).long() - 1).clamp(min=0).view_as(named)
        columns = [self.predicates.index(name) for name in GENERAL_VERBS]
        self._general = torch.eye(len(self.predicates))[columns]
        self.allowed = torch.cat([named, self._general.sum(0, keepdim=True)])
        self.rows = torch.cat([rows, (rows * named.long()).amax(0, keepdim=True)])
        """[classes + 1, predicates]: the row in `triplets`, where it is `allowed`. For the general
        class it is that of some triplet with the same predicate."""
        self._sources = torch.from_numpy(sources.clip(0))

    def split(self, kinds: Tensor) -> tuple[Tensor, Tensor]:
        """Rows of `classes` [P], and [P, 1] whether the class is general and that row void."""
        is_general = kinds == len(self.classes)
        return kinds - is_general.long(), is_general[:, None].float()

    def forward(self, boxes: Tensor, classes: Tensor, pairs: Tensor) -> Tensor:
        """Probabilities [P, predicates]."""
        kinds, is_general = self.split(classes[pairs[:, 1]])
        placed = boxes[pairs][None]
        # The network that knows classes takes the general pairs for padding.
        logits = self.network(placed, kinds[None], torch.where(is_general > 0, -1, pairs)[None])[0]
        folded = (logits.sigmoid() * self._trained[kinds])[:, self._members].amax(2)
        named = torch.gather(folded, 1, self._sources[kinds]) * self.allowed[kinds]
        general = self.general(placed, kinds[None], pairs[None])[0].amax(1).sigmoid()
        return torch.where(is_general > 0, general @ self._general, named)


def rivals_of(is_general: Tensor) -> Tensor:
    """[P, P] from [P, 1]: 1 where the second pair may compete with the first.

    A general pair competes with no pair of a known class, so adding a box changes no other score.
    """
    return 1 - (1 - is_general) * is_general.T
