"""The gaze model of Chong et al. (2020). Attribute names are those of the published state dict."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, max_pool2d

_LSTM_LAYERS = 2
_LSTM_WIDTH = 512
STATE_SHAPE = (2 * _LSTM_LAYERS, _LSTM_WIDTH, 7, 7)
"""Of one person: the hidden and the cell map of each layer."""


class ChongBlock(nn.Module):
    """A ResNet bottleneck whose projected shortcut is normalised twice."""

    def __init__(self, channels: int, width: int, stride: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(channels, width, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(width)
        self.conv2 = nn.Conv2d(width, width, 3, stride, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(width)
        self.conv3 = nn.Conv2d(width, 4 * width, 1, bias=False)
        self.bn3 = nn.BatchNorm2d(4 * width)
        self.bn_ds = nn.BatchNorm2d(4 * width)
        self.downsample = None
        if channels != 4 * width:
            self.downsample = nn.Sequential(
                nn.Conv2d(channels, 4 * width, 1, stride, bias=False), nn.BatchNorm2d(4 * width)
            )

    def forward(self, maps: Tensor) -> Tensor:
        shortcut = maps if self.downsample is None else self.bn_ds(self.downsample(maps))
        maps = self.bn1(self.conv1(maps)).relu_()
        maps = self.bn2(self.conv2(maps)).relu_()
        return cast(Tensor, self.bn3(self.conv3(maps)).add_(shortcut).relu_())


class ConvLstm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        for layer in range(_LSTM_LAYERS):
            for source in ("ih", "hh"):
                like = nn.Conv2d(_LSTM_WIDTH, 4 * _LSTM_WIDTH, 3)
                for kind, parameter in like.named_parameters():
                    self.register_parameter(f"{kind}_{source}_l{layer}", parameter)

    def gates(self, maps: Tensor, name: str) -> Tensor:
        weight, bias = (self.get_parameter(f"{kind}_{name}") for kind in ("weight", "bias"))
        return conv2d(maps, weight, bias, padding=1)

    def forward(self, maps: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        after = []
        for layer in range(_LSTM_LAYERS):
            hidden, cell = state[:, 2 * layer], state[:, 2 * layer + 1]
            gates = self.gates(maps, f"ih_l{layer}") + self.gates(hidden, f"hh_l{layer}")
            enter, forget, candidate, leave = gates.split(_LSTM_WIDTH, 1)  # type: ignore[no-untyped-call]
            cell = forget.sigmoid() * cell + enter.sigmoid() * candidate.tanh()
            maps = leave.sigmoid() * cell.tanh()
            after += [maps, cell]
        return maps, torch.stack(after, 1)


class Chong(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        for branch, channels in ("scene", 4), ("face", 3):
            self._add(f"conv1_{branch}", nn.Conv2d(channels, 64, 7, 2, 3, bias=False))
            channels = 64
            stages = (64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2), (256, 2, 1)
            for number, (width, depth, stride) in enumerate(stages, 1):
                rest = (ChongBlock(4 * width, width, 1) for _ in range(depth - 1))
                stage = nn.Sequential(ChongBlock(channels, width, stride), *rest)
                self.add_module(f"layer{number}_{branch}", stage)
                channels = 4 * width
        self.attn = nn.Linear(28 * 28 + 1024, 7 * 7)
        self._add("compress_conv1", nn.Conv2d(2048, 1024, 1, bias=False))
        self._add("compress_conv2", nn.Conv2d(1024, _LSTM_WIDTH, 1, bias=False))
        self._add("compress_conv1_inout", nn.Conv2d(2048, 512, 1, bias=False))
        self._add("compress_conv2_inout", nn.Conv2d(512, 1, 1, bias=False))
        self.fc_inout = nn.Linear(7 * 7, 1)
        self.convlstm_scene = ConvLstm()
        self._add("deconv1", nn.ConvTranspose2d(_LSTM_WIDTH, 256, 3, 2))
        self._add("deconv2", nn.ConvTranspose2d(256, 128, 3, 2))
        self._add("deconv3", nn.ConvTranspose2d(128, 1, 4, 2))
        self.conv4 = nn.Conv2d(1, 1, 1)

    def unused_state(self) -> dict[str, Tensor]:
        """Stand-ins for the entries of the state dict that no output depends on."""
        idle = tuple(
            f"{name}.bn_ds."
            for name, block in self.named_modules()
            if isinstance(block, ChongBlock) and block.downsample is None
        )
        return {
            name: torch.ones_like(tensor, device="cpu")
            for name, tensor in self.state_dict().items()
            if name.startswith(idle) or name.endswith(".num_batches_tracked")
        }

    @staticmethod
    def _norm_of(name: str) -> str:
        return (
            name.replace("deconv", "deconv_bn") if "deconv" in name else name.replace("conv", "bn")
        )

    def _add(self, name: str, conv: nn.Conv2d | nn.ConvTranspose2d) -> None:
        self.add_module(name, conv)
        self.add_module(self._norm_of(name), nn.BatchNorm2d(conv.out_channels))

    def _through(self, maps: Tensor, *names: str) -> Tensor:
        """Each named convolution in turn, with its norm and a ReLU."""
        for name in names:
            maps = self.get_submodule(self._norm_of(name))(self.get_submodule(name)(maps)).relu_()
        return maps

    def _branch(self, images: Tensor, branch: str) -> Tensor:
        maps = max_pool2d(self._through(images, f"conv1_{branch}"), 3, 2, 1)
        for number in range(1, 6):
            maps = self.get_submodule(f"layer{number}_{branch}")(maps)
        return maps

    def forward(
        self, scenes: Tensor, faces: Tensor, masks: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """One step for N people: heatmaps [N, 64, 64], in-frame logits [N] and the next state.

        `scenes` and `faces` are [N, 3, 224, 224] and standardised; `masks` is [N, 1, 224, 224].
        """
        face = self._branch(faces, "face")
        scene = self._branch(torch.cat([scenes, masks], 1), "scene")
        for _ in range(3):
            masks = max_pool2d(masks, 3, 2, 1)
        focus = self.attn(torch.cat([masks.flatten(1), face.mean((2, 3))], 1)).softmax(1)
        both = torch.cat([scene * focus.reshape(-1, 1, 7, 7), face], 1)
        inside = self._through(both, "compress_conv1_inout", "compress_conv2_inout")
        maps = self._through(both, "compress_conv1", "compress_conv2")
        maps, state = self.convlstm_scene(maps, state)
        heatmaps = self.conv4(self._through(maps, "deconv1", "deconv2", "deconv3"))
        return heatmaps[:, 0], self.fc_inout(inside.flatten(1))[:, 0], state
