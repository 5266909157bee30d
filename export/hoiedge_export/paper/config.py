"""The shape of a transformer: the published ones, or any smaller one."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from torch import Tensor

from hoiedge_export.paper import vocabularies as names

PUBLISHED_BACKBONE = "torchvision/resnet101"
"""The ImageNet weights, V1, that the published transformers were trained on."""


@dataclass(frozen=True)
class Classifier:
    """One linear layer on the last token. `name` is its name in a state dict."""

    name: str
    predicates: tuple[str, ...]
    exclusive: bool = False
    """Whether exactly one of the predicates holds: a softmax in place of sigmoids."""


@dataclass(frozen=True)
class Config:
    """The defaults are the published widths."""

    classes: tuple[str, ...]
    predicates: tuple[str, ...]
    classifiers: tuple[Classifier, ...]
    """Between them they give each predicate once."""
    window: int = 6
    visual_width: int = 2048
    """Of the backbone's vector for a box."""
    entity_width: int = 512
    union_width: int = 256
    mask_width: int = 256
    word_width: int = 200
    gaze_width: int = 512
    hidden_width: int = 2048
    """Of the feed-forward layers."""
    attention_heads: int = 8
    temporal_layers: int = 2
    """Self-attention layers after the one that attends to the person's context."""
    dropout: float = 0.1

    @staticmethod
    def of(state: Mapping[str, Tensor]) -> "Config":
        """A state dict's widths and depth, with the vocabularies that its classifiers imply."""
        prefix = "glocal_transformer.temporal_self_attention.layers."
        return replace(
            ACTION_GENOME if "attention_head.weight" in state else VIDHOI,
            window=len(state["glocal_transformer.pos_encoding_query"]),
            visual_width=state["subj_fc.weight"].shape[1],
            entity_width=len(state["subj_fc.weight"]),
            union_width=len(state["union_fc.weight"]),
            mask_width=len(state["conv_spatial.4.weight"]),
            word_width=state["obj_embed.weight"].shape[1],
            gaze_width=len(state["conv_gaze.4.weight"]),
            hidden_width=len(state[f"{prefix}0.linear1.weight"]),
            temporal_layers=sum(n.startswith(prefix) and n.endswith("norm1.bias") for n in state),
        )

    @property
    def width(self) -> int:
        """Of a pair's token."""
        return 2 * self.entity_width + self.union_width + self.mask_width + self.word_width

    @property
    def context_width(self) -> int:
        return self.gaze_width + self.width


VIDHOI = Config(
    names.VIDHOI_CLASSES,
    names.VIDHOI_PREDICATES,
    (
        Classifier("spatial_head", names.VIDHOI_SPATIAL),
        Classifier(
            "action_head",
            tuple(p for p in names.VIDHOI_PREDICATES if p not in names.VIDHOI_SPATIAL),
        ),
    ),
)
ACTION_GENOME = Config(
    names.ACTION_GENOME_CLASSES,
    names.ACTION_GENOME_PREDICATES,
    (
        Classifier("attention_head", names.ACTION_GENOME_PREDICATES[:3], exclusive=True),
        Classifier("spatial_head", names.ACTION_GENOME_PREDICATES[3:9]),
        Classifier("contacting_head", names.ACTION_GENOME_PREDICATES[9:]),
    ),
)
