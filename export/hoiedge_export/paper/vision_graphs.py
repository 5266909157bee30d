"""The backbone and the gaze model in the form that is exported."""

import copy
import math
from typing import cast

import torch
from torch import Tensor, nn

from hoiedge_export.layers import IMAGENET_DEVIATION, IMAGENET_MEAN, normalise
from hoiedge_export.paper.backbone import BINS, STRIDE, Backbone
from hoiedge_export.paper.chong import STATE_SHAPE, Chong, ConvLstm
from hoiedge_export.paper.rewriting import ConvProduct, with_parts

# Samples in a bin are over half a cell apart, so no more than these touch one cell.
_SAMPLES_PER_CELL = 6
# Pooling this many channels at a time keeps its intermediate small, even in a crowd.
_CHANNELS_AT_ONCE = 256


class BackboneGraph(nn.Module):
    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.backbone = backbone

    def forward(self, frame: Tensor) -> Tensor:
        """The feature map [rows, columns, channels] of a BGR frame."""
        return self.backbone.trunk(self.backbone.prepare(frame)).permute(0, 2, 3, 1).flatten(0, 1)


class FourChannelBackboneGraph(nn.Module):
    """For the CPU's INT8, whose quick convolution takes channels in fours.

    The order and scale of the colours go into the first kernels, which saves passes over the frame.
    The runtime scales the frame for it, and so can give it just a part.
    """

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        first = copy.deepcopy(backbone.resnet.conv1)
        kernels = first.weight / (255 * torch.tensor(IMAGENET_DEVIATION)[:, None, None])
        first.weight = nn.Parameter(nn.functional.pad(kernels.flip(1), (0, 0, 0, 0, 0, 1)))
        self.backbone = with_parts(backbone, resnet=with_parts(backbone.resnet, conv1=first))

    def forward(self, image: Tensor) -> Tensor:
        pixels = image.permute(0, 3, 1, 2).float()
        centred = pixels - 255 * torch.tensor(IMAGENET_MEAN).flip(0)[:, None, None]
        return (
            self.backbone.trunk(torch.cat([centred, centred[:, :1]], 1))
            .permute(0, 2, 3, 1)
            .flatten(0, 1)
        )


def pooling_weights(start: Tensor, end: Tensor, length: int) -> Tensor:
    """[R, 7, length]: along one axis, each cell's share in each bin of an aligned RoIAlign.

    `start` and `end` [R] are in cells. A bin averages evenly spaced bilinear samples, as many as
    it is cells wide; a sample up to a cell outside the map counts as on its edge.
    """
    extent = ((end - start) / BINS)[:, None, None, None]
    count = extent.ceil()
    step = extent / count.clamp(min=1)
    first = start[:, None, None, None] + torch.arange(BINS)[:, None, None] * extent + step / 2
    cells = torch.arange(length).float()[:, None]
    nearest = ((cells - 1 - first) / step.clamp(min=0.5)).floor().clamp(min=0)
    samples = nearest + torch.arange(_SAMPLES_PER_CELL)
    at = first + samples * step
    last = cells.max()
    share = (1 - (torch.minimum(at.clamp(min=0), last) - cells).abs()).clamp(min=0)
    return (share * ((samples < count) & (at <= last + 1)) / count.clamp(min=1)).sum(3)


class RegionsGraph(nn.Module):
    """RoIAlign is separable, so it is written as two matrix products.

    That is many times quicker than the operator on a CPU, and TensorRT needs no plugin for it.
    """

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.backbone = backbone

    def forward(self, feature_map: Tensor, regions: Tensor, size: Tensor) -> Tensor:
        rows, columns, channels = feature_map.shape
        cells = self.backbone.scale_boxes(regions, size) / STRIDE - 0.5
        down = pooling_weights(cells[:, 1], cells[:, 3], rows).reshape(-1, rows)
        across = pooling_weights(cells[:, 0], cells[:, 2], columns)[:, None]
        crops = []
        for first in range(0, int(channels), _CHANNELS_AT_ONCE):
            bands = down @ feature_map[..., first : first + _CHANNELS_AT_ONCE].reshape(rows, -1)
            crops.append(across @ bands.reshape(-1, BINS, columns, _CHANNELS_AT_ONCE))
        return self.backbone.describe(torch.cat(crops, 3).permute(0, 3, 1, 2))


class PlainRegions(RegionsGraph):
    """The same through torchvision's RoIAlign, to check against."""

    def forward(self, feature_map: Tensor, regions: Tensor, size: Tensor) -> Tensor:
        boxes = self.backbone.scale_boxes(regions, size)
        return cast(Tensor, self.backbone(feature_map.permute(2, 0, 1)[None], [boxes]))


class _LstmByProducts(ConvLstm):
    def __init__(self, lstm: ConvLstm) -> None:
        nn.Module.__init__(self)
        tensors = lstm.state_dict()
        for name in (key.removeprefix("bias_") for key in tensors if key.startswith("bias_")):
            self.add_module(name, ConvProduct(tensors[f"weight_{name}"], tensors[f"bias_{name}"]))

    def gates(self, maps: Tensor, name: str) -> Tensor:
        return cast(Tensor, self.get_submodule(name)(maps))


class _Gain(nn.Module):
    """A 1x1 convolution of one channel as what it is, so that heatmaps are not rounded to INT8."""

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        self.gain, self.shift = (value.item() for value in conv.parameters())

    def forward(self, maps: Tensor) -> Tensor:
        return maps * self.gain + self.shift


def with_lstm_products(model: Chong) -> Chong:
    """For the CPU's INT8: no short calibration could foresee the range of the state."""
    return with_parts(model, convlstm_scene=_LstmByProducts(model.convlstm_scene))


class ChongGraph(nn.Module):
    def __init__(self, model: Chong) -> None:
        super().__init__()
        self.model = with_parts(model, conv4=_Gain(model.conv4))

    def forward(
        self, scene_view: Tensor, head_views: Tensor, head_masks: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        faces = normalise(head_views)
        width = math.prod(STATE_SHAPE)
        state = torch.cat([state, state.new_zeros(state.shape[0], width)], 1)[:, :width]
        heatmaps, logits, state = self.model(
            normalise(scene_view[None]).expand_as(faces),
            faces,
            head_masks[:, None],
            state.reshape(-1, *STATE_SHAPE),
        )
        return heatmaps, logits.sigmoid(), state.reshape(-1, width)
