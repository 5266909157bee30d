"""A vector for each box of a frame, from a frozen ImageNet ResNet."""

from collections.abc import Mapping
from typing import Any, cast

import torch
from torch import Tensor, nn
from torchvision.models.resnet import BasicBlock, Bottleneck, ResNet
from torchvision.ops import roi_align

from hoiedge_export.layers import normalise

STRIDE = 16
BINS = 7
MOST_ASPECT = 4
"""A frame that is longer than this many short sides is squeezed, which bounds the memory."""
RESNET101 = (3, 4, 23, 3)


class Backbone(nn.Module):
    """`resnet` has the layout of torchvision's and timm's state dicts."""

    def __init__(
        self, depths: tuple[int, ...] = RESNET101, bottleneck: bool = True, short_side: int = 640
    ) -> None:
        super().__init__()
        self.resnet = ResNet(Bottleneck if bottleneck else BasicBlock, list(depths))
        self.short_side = short_side
        self.width: int = self.resnet.fc.in_features

    @classmethod
    def shaped_like(cls, state: Mapping[str, Tensor]) -> "Backbone":
        depths = tuple(
            max(1, len({name.split(".")[1] for name in state if name.startswith(f"layer{k}.")}))
            for k in range(1, 5)
        )
        return cls(depths, "layer1.0.conv3.weight" in state)

    def working_size(self, frame: Tensor) -> Any:
        """Height and width, as tensors, so that an exported graph works them out for each frame."""
        sides = [torch.as_tensor(side) for side in frame.shape[:2]]
        short, most = torch.minimum(*sides), torch.tensor(self.long_side)
        height, width = (
            torch.div(self.short_side * side, short, rounding_mode="trunc").minimum(most)
            for side in sides
        )
        return height, width

    def prepare(self, frame: Tensor) -> Tensor:
        """[1, 3, height, width] at the working size, from a BGR frame [height, width, 3]."""
        pixels, size = normalise(frame.float()[None]), self.working_size(frame)
        return nn.functional.interpolate(pixels, size, mode="bilinear")

    @property
    def long_side(self) -> int:
        return MOST_ASPECT * self.short_side

    def scale_boxes(self, boxes: Tensor, size: Tensor) -> Tensor:
        """Boxes [R, 4] in a frame of width and height `size`, in pixels of the working size."""
        scale = torch.minimum(self.short_side / size.min(), self.long_side / size)
        return boxes.clamp(min=0) * torch.cat([scale, scale])

    def trunk(self, images: Tensor) -> Tensor:
        """The feature map [B, channels, height / 16, width / 16]."""
        net = self.resnet
        stem = net.maxpool(net.relu(net.bn1(net.conv1(images))))
        return cast(Tensor, net.layer3(net.layer2(net.layer1(stem))))

    def describe(self, crops: Tensor) -> Tensor:
        """[R, width] from crops [R, channels, 7, 7] of the feature map."""
        return cast(Tensor, self.resnet.avgpool(self.resnet.layer4(crops)).flatten(1))

    def forward(self, maps: Tensor, boxes: list[Tensor]) -> Tensor:
        """[all boxes, width], given feature maps from `trunk` and each one's scaled boxes."""
        return self.describe(roi_align(maps, boxes, BINS, 1 / STRIDE, 0, True))
