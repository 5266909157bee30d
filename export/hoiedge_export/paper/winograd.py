"""3x3 convolutions by Winograd's F(4x4, 3x3), after Lavin and Gray (2016).

It needs a quarter of the multiplications. GPU libraries use it by themselves; ONNX Runtime on a
CPU does not, so there it is spelled out as matrix products.
"""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval
from torchvision.models.resnet import Bottleneck

from hoiedge_export.paper.backbone import Backbone
from hoiedge_export.paper.rewriting import with_parts

_TILE = 4
_PATCH = _TILE + 2
_POINTS = (0.0, 1.0, -1.0, 2.0, -2.0)


def _evaluation(terms: int) -> Tensor:
    """[6, terms]: a polynomial's values at the points and at infinity, from its coefficients."""
    finite = torch.tensor(_POINTS, dtype=torch.float64)[:, None] ** torch.arange(terms)
    return torch.cat([finite, torch.eye(terms, dtype=torch.float64)[-1:]])


def _both_axes(transform: Tensor) -> Tensor:
    return torch.kron(transform.contiguous(), transform.contiguous())


def _tiling(height: int, width: int) -> tuple[Tensor, Tensor]:
    """Row numbers that gather a picture's pixels into patches, and tiles back into a picture.

    The first is [36, tiles], with the row after the last pixel for padding. The second is
    [height x width], into [16 x tiles] rows.
    """
    tops, lefts = torch.arange(0, height, _TILE), torch.arange(0, width, _TILE)
    offsets = torch.arange(_PATCH) - 1
    y = offsets[:, None, None, None] + tops[:, None]
    x = offsets[:, None, None] + lefts
    inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
    patches = torch.where(inside, y * width + x, height * width).reshape(_PATCH**2, -1)
    y, x = torch.arange(height)[:, None], torch.arange(width)
    within = y % _TILE * _TILE + x % _TILE
    return patches, ((within * tops.shape[0] + y // _TILE) * lefts.shape[0] + x // _TILE).flatten()


def _as_product(conv: nn.Conv2d, norm: nn.BatchNorm2d) -> nn.Linear:
    fused = fuse_conv_bn_eval(conv, norm)
    linear = nn.Linear(conv.in_channels, conv.out_channels)
    linear.load_state_dict({"weight": fused.weight.flatten(1), "bias": fused.bias})
    return linear


class _WinogradBlock(nn.Module):
    """A bottleneck without stride, on one image's pixels as rows."""

    weight: Tensor

    def __init__(self, block: Bottleneck) -> None:
        super().__init__()
        self.narrow = _as_product(block.conv1, block.bn1)
        self.widen = _as_product(block.conv3, block.bn3)
        conv = fuse_conv_bn_eval(block.conv2, block.bn2)
        self.width: int = conv.in_channels
        kernels = conv.weight.detach().double().flatten(2).permute(2, 1, 0)
        self.register_buffer(
            "weight", torch.tensordot(_both_axes(_evaluation(3)), kernels, 1).float()
        )
        self.bias = conv.bias.detach()
        self.forth = _both_axes(_evaluation(_PATCH).inverse().T).float()
        self.back = _both_axes(_evaluation(_TILE).T).float()

    def forward(self, rows: Tensor, patches: Tensor, pixels: Tensor) -> Tensor:
        padded = torch.cat([self.narrow(rows).relu(), torch.zeros(1, self.width)])
        spectra = self.forth @ padded[patches].reshape(_PATCH**2, -1)
        products = spectra.reshape(_PATCH**2, -1, self.width) @ self.weight
        tiles = self.back @ products.reshape(_PATCH**2, -1)
        mixed = (tiles.reshape(-1, self.width)[pixels] + self.bias).relu()
        return cast(Tensor, (self.widen(mixed) + rows).relu())


class _WinogradStage(nn.Module):
    def __init__(self, stage: nn.Sequential) -> None:
        super().__init__()
        self.strided, *rest = stage
        self.rest = nn.ModuleList(map(_WinogradBlock, rest))

    def forward(self, maps: Tensor) -> Tensor:
        maps = cast(Tensor, self.strided(maps))
        _, channels, height, width = maps.shape
        rows, tiling = maps.permute(0, 2, 3, 1).flatten(0, 2), _tiling(height, width)
        for block in self.rest:
            rows = block(rows, *tiling)
        return rows.reshape(1, height, width, channels).permute(0, 3, 1, 2)


def with_winograd(backbone: Backbone) -> Backbone:
    """For export. In the earlier layers, moving the patches would cost more than is saved."""
    resnet = backbone.resnet
    if not isinstance(resnet.layer3[0], Bottleneck):
        return backbone
    return with_parts(backbone, resnet=with_parts(resnet, layer3=_WinogradStage(resnet.layer3)))
