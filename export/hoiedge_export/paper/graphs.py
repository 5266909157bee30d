"""Each role's ONNX graph in FP32, traced on the tensors that the runtime really offers."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import onnx
import torch

from hoiedge.core.arrays import Array
from hoiedge_export.paper.backbone import STRIDE, Backbone
from hoiedge_export.paper.chong import STATE_SHAPE, Chong
from hoiedge_export.paper.transformer import Transformer
from hoiedge_export.paper.transformer_graphs import SpatialGraph, TemporalGraph, with_conv_products
from hoiedge_export.paper.vision_graphs import (
    BackboneGraph,
    ChongGraph,
    FourChannelBackboneGraph,
    RegionsGraph,
    with_lstm_products,
)
from hoiedge_export.paper.winograd import with_winograd
from hoiedge_export.tracing import Axes, trace

MAX_PAIRS = 512

Sizes = dict[str, tuple[int, int, int]]

# Every tensor that has dynamic axes, by the name under which it is offered or returned.
_AXES: dict[str, Axes] = {
    "frame": ("height", "width"),
    "image": (None, "height", "width"),
    "feature_map": ("rows", "columns"),
    "state": ("people", "state_width"),
    **dict.fromkeys(("regions", "region_features"), ("regions",)),
    **dict.fromkeys(("entity_regions", "classes"), ("entities",)),
    **dict.fromkeys(("pairs", "pair_regions", "masks", "pair_tokens", "pair_window"), ("pairs",)),
    **dict.fromkeys(("pair_present", "pair_positions", "pair_people"), ("pairs",)),
    "probabilities": ("pairs",),
    **dict.fromkeys(("heatmaps", "person_tokens", "person_window", "in_frame"), ("people",)),
    **dict.fromkeys(("head_views", "head_masks", "next_state"), ("people",)),
}
_SIZES: Sizes = {
    "height": (16, 720, 4096),
    "width": (16, 1280, 4096),
    "pairs": (1, 8, MAX_PAIRS),
    # Past the limit the nearest pairs are kept, and these may have no entity in common.
    "people": (1, 2, MAX_PAIRS),
    "entities": (2, 5, 2 * MAX_PAIRS),
    "regions": (1, 12, 3 * MAX_PAIRS),
}


@dataclass(frozen=True)
class TorchGraph:
    """A module whose arguments are named after the tensors that it wants."""

    module: torch.nn.Module
    outputs: tuple[str, ...]
    sizes: Sizes = field(default_factory=dict)
    """Of the axes that are its own, or that it limits further."""
    batch: str | None = None
    resident: tuple[str, ...] = ()
    convolutional: bool = False
    """Whether convolutions do most of its work, so that it gains from calibrated INT8."""
    robust_from: str | None = None
    """The layers before this one are those that INT8 harms most."""
    fp32_cpu: Callable[[], torch.nn.Module] | None = None
    """Makes the same function in a form that is quicker on a CPU."""
    int8_cpu: Callable[[], torch.nn.Module] | None = None
    """Likewise for INT8. This one's products with weights are quantised as they run."""

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(inspect.signature(self.module.forward).parameters)

    @property
    def dimensions(self) -> Sizes:
        sizes = _SIZES | self.sizes
        names = (*self.inputs, *self.outputs)
        return {axis: sizes[axis] for name in names for axis in _AXES.get(name, ()) if axis}

    def trace(self, example: Mapping[str, Array]) -> onnx.ModelProto:
        return trace(
            self.module,
            {name: (torch.tensor(example[name]), _AXES.get(name, ())) for name in self.inputs},
            {name: _AXES.get(name, ()) for name in self.outputs},
        )


def feature_graphs(backbone: Backbone) -> dict[str, TorchGraph]:
    least, most = (math.ceil(side / STRIDE) for side in (backbone.short_side, backbone.long_side))
    sizes = {"rows": (least, least, most), "columns": (least, math.ceil(least * 16 / 9), most)}
    maps, vectors = ("feature_map",), ("region_features",)
    return {
        "backbone": TorchGraph(
            BackboneGraph(backbone),
            maps,
            sizes,
            resident=maps,
            convolutional=True,
            robust_from="layer2",
            fp32_cpu=lambda: BackboneGraph(with_winograd(backbone)),
            int8_cpu=lambda: FourChannelBackboneGraph(backbone),
        ),
        "regions": TorchGraph(
            RegionsGraph(backbone),
            vectors,
            sizes | {"regions": (1, 12, 128)},
            batch="regions",
            convolutional=True,
        ),
    }


def spatial_graph(model: Transformer) -> TorchGraph:
    return TorchGraph(
        SpatialGraph(model),
        ("pair_tokens", "person_tokens", "scene_token"),
        int8_cpu=lambda: SpatialGraph(with_conv_products(model)),
    )


def temporal_graph(model: Transformer) -> TorchGraph:
    return TorchGraph(
        TemporalGraph(model),
        ("probabilities",),
        batch="pairs",
        int8_cpu=lambda: TemporalGraph(model),
    )


def gaze_graph(model: Chong) -> TorchGraph:
    width = math.prod(STATE_SHAPE)
    return TorchGraph(
        ChongGraph(model),
        ("heatmaps", "in_frame", "next_state"),
        {"people": (1, 2, 16), "state_width": (1, width, width)},
        batch="people",
        convolutional=True,
        int8_cpu=lambda: ChongGraph(with_lstm_products(model)),
    )
