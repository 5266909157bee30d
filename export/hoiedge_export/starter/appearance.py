"""What a person's or an object's embedding says: by likeness to phrases, and by fitted probes."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from hoiedge.phrases.bank import of_person, of_thing
from hoiedge_export.starter import phrases
from hoiedge_export.starter.activities import ACTIVITIES
from hoiedge_export.starter.box_verbs import BoxVerbs
from hoiedge_export.starter.person_network import FEATURES
from hoiedge_export.starter.siglip import TEMPERATURE, WIDTH

SKETCH_RANK = 96
CONDITIONS = 3
"""How a person was seen: by the encoder, by the person network alone, or by neither."""


class Phrases(nn.Module):
    """The embeddings of the built-in phrases. They stay in FP16 in the graphs, to be small."""

    def __init__(self, verbs: BoxVerbs) -> None:
        super().__init__()
        nouns = [phrases.noun(name) for name in verbs.classes]
        of_people = {
            "triplets": [phrases.doing(*triplet) for triplet in verbs.triplets],
            "beside": [f"next to {noun}" for noun in nouns],
            "having": [f"with {noun}" for noun in nouns],
            "everyday": phrases.listed(phrases.EVERYDAY),
            "activities": [activity.phrase for activity in ACTIVITIES.values()],
            "postures": list(phrases.POSTURES),
        }
        self.texts = {k: list(map(of_person, texts)) for k, texts in of_people.items()}
        self.texts["things"] = list(map(of_thing, nouns))
        self.texts["others"] = [
            of_thing(phrases.noun(name)) for name in phrases.listed(phrases.OTHER_THINGS)
        ]
        for name, texts in self.texts.items():
            self.register_buffer(name, torch.zeros(WIDTH, len(texts), dtype=torch.float16))

    def forward(self, embeddings: Tensor, name: str) -> Tensor:
        """Logits [N, phrases] for one group of phrases."""
        return embeddings @ self.get_buffer(name).float() * TEMPERATURE


class Look(NamedTuple):
    """N people."""

    embeddings: Tensor
    conditions: Tensor
    activities: Tensor
    """[N, `ACTIVITIES`]: probabilities, which leave a share to all other things that people do."""
    baseline: Tensor
    """[N, 1]: the log-sum of the logits of those other things."""
    seated: Tensor
    """[N, 1]: log-odds."""


class Probes(nn.Module):
    """Corrections to the phrases' logits, and the encoder distilled into the person network."""

    def __init__(self) -> None:
        super().__init__()
        self.mean: Tensor
        self.register_buffer("mean", torch.zeros(WIDTH))
        self.reduce, self.expand = nn.Linear(FEATURES, SKETCH_RANK), nn.Linear(SKETCH_RANK, WIDTH)
        self.activities = nn.Linear(WIDTH, len(ACTIVITIES), bias=False)
        self.seated = nn.Linear(WIDTH, 1)

    def forward(self, words: Phrases, embeddings: Tensor, features: Tensor) -> Look:
        """Either input is zeros for a person whom that network has not seen."""
        checked = (embeddings.abs().sum(1) > 0).long()
        examined = (features.abs().sum(1) > 0).long()
        embeddings = embeddings + (1 - checked[:, None]) * self.expand(self.reduce(features))
        centred = (embeddings - self.mean) * 10
        others = log_sum(words(embeddings, "everyday"))
        logits = torch.cat([words(embeddings, "activities") + self.activities(centred), others], 1)
        postures = words(embeddings, "postures")
        seated = postures[:, :1] - log_sum(postures[:, 1:]) + self.seated(centred)
        conditions = (1 - checked) * (2 - examined)
        return Look(embeddings, conditions, logits.softmax(1)[:, :-1], others, seated)


def log_sum(logits: Tensor) -> Tensor:
    """[N, 1]. Spelt out, since the one operator overflows in some back ends."""
    most = logits.amax(1, keepdim=True)
    return most + (logits - most).exp().sum(1, keepdim=True).log()


def squashed(logits: Tensor) -> Tensor:
    """Log-odds as a feature from -2 to 2, so that no one cue can outvote all the others."""
    return (logits / 8).tanh() * 2
