"""The transformer in the form that is exported: the same function, in far fewer products.

A linear map of a token plus a position is the sum of the two maps. So whatever the temporal
encoder first does to a token is done once, by the spatial graph, and cached beside the token;
what it does to a position is a constant.
"""

from typing import cast

import torch
from torch import Tensor, nn

from hoiedge_export.paper.rewriting import ConvProduct, Product, with_parts
from hoiedge_export.paper.transformer import Transformer

# Far below any score, yet finite in FP16.
_MASKED = -1e4


def _product(layer: nn.Linear) -> Product:
    return Product(layer.weight, layer.bias)


def _thirds(rows: Tensor, width: int) -> tuple[Tensor, Tensor, Tensor]:
    return rows[..., :width], rows[..., width : 2 * width], rows[..., 2 * width :]


class AttentionBlock(nn.Module):
    """Attention from its projected inputs on, then the residual and the norm."""

    def __init__(self, attention: nn.MultiheadAttention, norm: nn.LayerNorm) -> None:
        super().__init__()
        self.heads, self.depth = attention.num_heads, attention.head_dim
        self.out = _product(attention.out_proj)
        self.norm = norm

    def weights(self, scores: Tensor, present: Tensor | None) -> Tensor:
        scores = scores * self.depth**-0.5
        return (scores if present is None else scores + (1 - present) * _MASKED).softmax(-1)

    def finish(self, rows: Tensor, attended: Tensor) -> Tensor:
        return cast(Tensor, self.norm(rows + self.out(attended)))

    def forward(
        self, rows: Tensor, query: Tensor, key: Tensor, value: Tensor, present: Tensor | None = None
    ) -> Tensor:
        """All are [batch, length, width], but for `present` [batch, length], the keys' mask."""
        query, key, value = (
            part.reshape(-1, part.shape[1], self.heads, self.depth).transpose(1, 2)
            for part in (query, key, value)
        )
        mask = None if present is None else present[:, None, None]
        attended = (self.weights(query @ key.transpose(2, 3), mask) @ value).transpose(1, 2)
        return self.finish(rows, attended.reshape(-1, rows.shape[1], self.heads * self.depth))


class FeedForward(nn.Module):
    def __init__(self, first: nn.Linear, second: nn.Linear, norm: nn.LayerNorm) -> None:
        super().__init__()
        self.first, self.second, self.norm = _product(first), _product(second), norm

    def forward(self, rows: Tensor) -> Tensor:
        return cast(Tensor, self.norm(rows + self.second(self.first(rows).relu())))


class Layer(nn.Module):
    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        assert isinstance(layer, nn.TransformerEncoderLayer)
        self.project = Product(layer.self_attn.in_proj_weight, layer.self_attn.in_proj_bias)
        self.attend = AttentionBlock(layer.self_attn, layer.norm1)
        self.feed = FeedForward(layer.linear1, layer.linear2, layer.norm2)

    def forward(self, rows: Tensor, projected: Tensor, present: Tensor | None = None) -> Tensor:
        parts = _thirds(projected, self.attend.heads * self.attend.depth)
        return cast(Tensor, self.feed(self.attend(rows, *parts, present)))


class LastLayer(nn.Module):
    """An encoder layer of which only the last row is wanted.

    With one query, it is cheaper to take the query back through each head's key map, and the
    weighted rows on through its value map, than to project every row. The key bias adds the same
    to all of a head's scores, so it drops out.
    """

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        assert isinstance(layer, nn.TransformerEncoderLayer)
        attention = layer.self_attn
        query, key, value = attention.in_proj_weight.chunk(3)
        query_bias, _, value_bias = attention.in_proj_bias.chunk(3)
        heads = attention.num_heads
        self.query = Product(query, query_bias)
        self.keys = nn.ModuleList(Product(part.T) for part in key.chunk(heads))
        self.values = nn.ModuleList(map(Product, value.chunk(heads), value_bias.chunk(heads)))
        self.attend = AttentionBlock(attention, layer.norm1)
        self.feed = FeedForward(layer.linear1, layer.linear2, layer.norm2)

    def forward(self, rows: Tensor, present: Tensor) -> Tensor:
        last, depth = rows[:, -1], self.attend.depth
        query = self.query(last)
        probes = [key(query[:, k * depth : (k + 1) * depth]) for k, key in enumerate(self.keys)]
        scores = torch.stack(probes, 1) @ rows.transpose(1, 2)
        mixed = self.attend.weights(scores, present[:, None]) @ rows
        attended = torch.cat([value(mixed[:, k]) for k, value in enumerate(self.values)], 1)
        return cast(Tensor, self.feed(self.attend.finish(last, attended)))


def with_conv_products(model: Transformer) -> Transformer:
    """For the CPU's INT8. The heatmap of a person without a head is as faint as maps come."""

    def rewritten(encoder: nn.Sequential) -> nn.Sequential:
        return with_parts(encoder, **{"4": ConvProduct(*encoder[4].parameters())})

    return with_parts(
        model, conv_spatial=rewritten(model.conv_spatial), conv_gaze=rewritten(model.conv_gaze)
    )


def _context_maps(model: Transformer) -> tuple[Tensor, Tensor]:
    """The context's query, key and value map, as its parts for the gaze and the global feature."""
    weight = model.glocal_transformer.cross.self_attn_kv.in_proj_weight
    return weight[:, : model.config.gaze_width], weight[:, model.config.gaze_width :]


def _with_projection(tokens: Tensor, project: Product) -> Tensor:
    return torch.cat([tokens, project(tokens)], -1)


class SpatialGraph(nn.Module):
    """Each token is followed by its projection."""

    @torch.no_grad()
    def __init__(self, model: Transformer) -> None:
        super().__init__()
        attention = model.glocal_transformer
        self.model = model
        self.layer = Layer(attention.spatial_self_attention.layers[0])
        # Apart from the pairs, whose far smaller values a shared INT8 range would wipe out.
        self.token = attention.global_token_embed.weight.detach()
        self.token_projected = self.layer.project(self.token)
        self.query = Product(attention.cross.cross_attn.q_proj_weight)
        self.gaze, self.scene = map(Product, _context_maps(model))

    def forward(
        self,
        region_features: Tensor,
        entity_regions: Tensor,
        pair_regions: Tensor,
        pairs: Tensor,
        classes: Tensor,
        masks: Tensor,
        heatmaps: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        subjects, objects = pairs[:, 0], pairs[:, 1]
        tokens = self.model.embed(
            region_features[entity_regions[subjects]],
            region_features[entity_regions[objects]],
            region_features[pair_regions],
            masks,
            classes[objects],
        )
        projected = torch.cat([self.token_projected, self.layer.project(tokens)])
        encoded = self.layer(torch.cat([self.token, tokens])[None], projected[None])[0]
        return (
            _with_projection(encoded[1:], self.query),
            _with_projection(self.model.gaze(heatmaps), self.gaze),
            _with_projection(encoded[:1], self.scene),
        )


class TemporalGraph(nn.Module):
    @torch.no_grad()
    def __init__(self, model: Transformer) -> None:
        super().__init__()
        attention = model.glocal_transformer
        cross = attention.cross
        self.model = model
        self.empty_scene = _with_projection(model.empty_scene(), Product(_context_maps(model)[1]))
        self.context_places = attention.pos_encoding_cross
        self.context_places_projected = self.context_places @ cross.self_attn_kv.in_proj_weight.T
        self.context_bias = cross.self_attn_kv.in_proj_bias.detach()
        self.mix_context = AttentionBlock(cross.self_attn_kv, cross.norm_kv)
        query_bias, key_bias, value_bias = cross.cross_attn.in_proj_bias.chunk(3)
        self.places = attention.pos_encoding_query
        self.place_queries = Product(cross.cross_attn.q_proj_weight, query_bias)(self.places)
        self.key = Product(cross.cross_attn.k_proj_weight, key_bias)
        self.value = Product(cross.cross_attn.v_proj_weight, value_bias)
        self.attend = AttentionBlock(cross.cross_attn, cross.norm_ca)
        self.feed = FeedForward(cross.linear1_ca, cross.linear2_ca, cross.norm_ca_ffn)
        *layers, last = attention.temporal_self_attention.layers
        self.layers = nn.ModuleList(map(Layer, layers))
        self.last = LastLayer(last)

    def _context(self, people: Tensor, scenes: Tensor, occupied: Tensor, span: Tensor) -> Tensor:
        config = self.model.config
        scenes = scenes + (1 - occupied[:, None]) * self.empty_scene
        gazes = people[..., : config.gaze_width]
        rows = torch.cat([gazes, scenes[:, : config.width].expand(gazes.shape[0], -1, -1)], 2)
        rows = (rows + self.context_places) * span[:, None]
        shared = scenes[:, config.width :] + self.context_places_projected
        projected = (people[..., config.gaze_width :] + shared) * span[:, None] + self.context_bias
        parts = _thirds(projected, config.context_width)
        return cast(Tensor, self.mix_context(rows, *parts, span[None]))

    def forward(
        self,
        pair_window: Tensor,
        pair_present: Tensor,
        pair_positions: Tensor,
        pair_people: Tensor,
        person_window: Tensor,
        scene_window: Tensor,
        occupied: Tensor,
        span: Tensor,
    ) -> Tensor:
        width = self.model.config.width
        context = self._context(person_window, scene_window, occupied, span)
        places = self.places[pair_positions]
        rows = self.attend(
            pair_window[..., :width] + places,
            pair_window[..., width:] + self.place_queries[pair_positions],
            self.key(context)[pair_people],
            self.value(context)[pair_people],
        )
        rows = self.feed(rows) + places
        for layer in self.layers:
            rows = layer(rows, cast(Layer, layer).project(rows), pair_present)
        return self.model.probabilities(self.model.logits(self.last(rows, pair_present)))[:, None]
