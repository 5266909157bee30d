"""The spatio-temporal transformer. Attribute names are those of the published state dicts.

Every method takes a batch that may span keyframes and videos: P pairs, N people, B keyframes and
windows of L slots, the current keyframe last, as `hoiedge.relations.window` lays them out.
"""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from hoiedge_export.paper.config import Config


def sinusoids(length: int, width: int) -> Tensor:
    """[length, width]: the fixed position code of Vaswani et al."""
    rates = 10000.0 ** (-torch.arange(0, width, 2, dtype=torch.float64) / width)
    angles = torch.arange(length)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1).float()


def _map_encoder(channels: int, width: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(channels, width // 2, 7, stride=2, padding=3),
        nn.ReLU(inplace=True),
        nn.BatchNorm2d(width // 2),
        nn.MaxPool2d(3, stride=2, padding=1),
        nn.Conv2d(width // 2, width, 3, padding=1),
        nn.ReLU(inplace=True),
        nn.BatchNorm2d(width),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
    )


class Encoder(nn.Module):
    def __init__(self, config: Config, depth: int) -> None:
        super().__init__()
        shape = config.width, config.attention_heads, config.hidden_width, config.dropout
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(*shape, batch_first=True) for _ in range(depth)
        )

    def forward(self, tokens: Tensor, absent: Tensor) -> Tensor:
        for layer in self.layers:
            tokens = layer(tokens, src_key_padding_mask=absent)
        return tokens


class CrossLayer(nn.Module):
    """Lets each pair's rows attend to what its person looked at and to the scene."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        width, context = config.width, config.context_width
        heads, dropout = config.attention_heads, config.dropout
        self.self_attn_kv = nn.MultiheadAttention(context, heads, dropout, batch_first=True)
        self.norm_kv = nn.LayerNorm(context)
        self.cross_attn = nn.MultiheadAttention(
            width, heads, dropout, kdim=context, vdim=context, batch_first=True
        )
        self.norm_ca = nn.LayerNorm(width)
        self.linear1_ca = nn.Linear(width, config.hidden_width)
        self.linear2_ca = nn.Linear(config.hidden_width, width)
        self.norm_ca_ffn = nn.LayerNorm(width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, rows: Tensor, context: Tensor, padding: Tensor, people: Tensor) -> Tensor:
        mixed, _ = self.self_attn_kv(context, context, context, padding, need_weights=False)
        context = self.norm_kv(context + self.dropout(mixed))[people]
        # The padding rows are keys here too: the published checkpoints were trained so.
        attended, _ = self.cross_attn(rows, context, context, need_weights=False)
        rows = self.norm_ca(rows + self.dropout(attended))
        hidden = self.dropout(self.linear1_ca(rows).relu())
        return cast(Tensor, self.norm_ca_ffn(rows + self.dropout(self.linear2_ca(hidden))))


class Attention(nn.Module):
    """The layers that the state dict keeps under one prefix."""

    pos_encoding_query: Tensor
    pos_encoding_cross: Tensor

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.register_buffer("pos_encoding_query", sinusoids(config.window, config.width))
        self.register_buffer("pos_encoding_cross", sinusoids(config.window, config.context_width))
        self.global_token_embed = nn.Embedding(1, config.width)
        self.spatial_self_attention = Encoder(config, 1)
        self.temporal_cross_attention = nn.ModuleDict(
            {"layers": nn.ModuleList([CrossLayer(config)])}
        )
        self.temporal_self_attention = Encoder(config, config.temporal_layers)

    @property
    def cross(self) -> CrossLayer:
        return cast(CrossLayer, self.get_submodule("temporal_cross_attention.layers.0"))


class Transformer(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.conv_spatial = _map_encoder(2, config.mask_width)
        self.conv_gaze = _map_encoder(1, config.gaze_width)
        self.subj_fc = nn.Linear(config.visual_width, config.entity_width)
        self.obj_fc = nn.Linear(config.visual_width, config.entity_width)
        self.union_fc = nn.Linear(config.visual_width, config.union_width)
        self.obj_embed = nn.Embedding(len(config.classes), config.word_width)
        self.glocal_transformer = Attention(config)
        for classifier in config.classifiers:
            self.add_module(classifier.name, nn.Linear(config.width, len(classifier.predicates)))

    def embed(
        self, subjects: Tensor, objects: Tensor, unions: Tensor, masks: Tensor, classes: Tensor
    ) -> Tensor:
        """[P, width] from three visual vectors, the mask and the object's class of each pair."""
        parts = (
            self.subj_fc(subjects),
            self.obj_fc(objects),
            self.union_fc(unions),
            self.conv_spatial(masks),
            self.obj_embed(classes),
        )
        return torch.cat([normalize(part, dim=1) for part in parts], 1)

    def gaze(self, heatmaps: Tensor) -> Tensor:
        """[N, gaze width] from [N, 64, 64] scaled to 0..1."""
        return normalize(self.conv_gaze(heatmaps[:, None]), dim=1)

    def spatial(self, tokens: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        """Encode keyframes of pair tokens [B, most pairs, width], padded where `present` is 0.

        Returns the pair tokens in that shape, and each keyframe's global feature [B, width].
        """
        attention = self.glocal_transformer
        scene = attention.global_token_embed.weight.expand(len(tokens), 1, -1)
        absent = nn.functional.pad(present == 0, (1, 0))
        encoded = attention.spatial_self_attention(torch.cat([scene, tokens], 1), absent)
        return encoded[:, 1:], encoded[:, 0]

    def empty_scene(self) -> Tensor:
        """[width]: the global feature of a keyframe without pairs."""
        nothing = self.obj_embed.weight.new_zeros(1, 0, self.config.width)
        return self.spatial(nothing, nothing[..., 0])[1][0]

    def temporal(
        self,
        rows: Tensor,
        present: Tensor,
        positions: Tensor,
        context: Tensor,
        span: Tensor,
        people: Tensor,
    ) -> Tensor:
        """Logits [P, predicates], in the order of the classifiers.

        `rows` [P, L, width] are spatial tokens, with `present` and `positions` [P, L]. `context`
        [N, L, context width] is the gaze feature then the global one, and counts where `span`
        [N, L] is 1. `people` [P] is each pair's row in those two.
        """
        attention = self.glocal_transformer
        places = attention.pos_encoding_query[positions]
        context = (context + attention.pos_encoding_cross) * span[..., None]
        rows = attention.cross(rows + places, context, span == 0, people)
        return self.logits(attention.temporal_self_attention(rows + places, present == 0)[:, -1])

    def logits(self, tokens: Tensor) -> Tensor:
        return torch.cat([self.get_submodule(c.name)(tokens) for c in self.config.classifiers], 1)

    def probabilities(self, logits: Tensor) -> Tensor:
        """[P, predicates], in the order of `config.predicates`."""
        classifiers = self.config.classifiers
        parts = logits.split([len(c.predicates) for c in classifiers], 1)  # type: ignore[no-untyped-call]
        scores = [
            part.softmax(1) if classifier.exclusive else part.sigmoid()
            for classifier, part in zip(classifiers, parts, strict=True)
        ]
        order = [name for classifier in classifiers for name in classifier.predicates]
        return torch.cat(scores, 1)[:, [order.index(name) for name in self.config.predicates]]
