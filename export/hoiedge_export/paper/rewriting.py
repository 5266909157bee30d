"""What the exported forms of the networks are built from."""

import copy
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TypeVar

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor, nn

Model = TypeVar("Model", bound=nn.Module)


def with_parts(model: Model, **parts: nn.Module) -> Model:
    """The model with some of its children replaced. It shares the rest with the original."""
    result = copy.copy(model)
    result._modules = model._modules | parts
    return result


class Product(nn.Module):
    """A linear map, given as [outputs, inputs], that is exported as one MatMul."""

    weight: Tensor
    bias: Tensor | None
    centre: Tensor | None

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        super().__init__()
        self.register_buffer("weight", weight.detach().T)
        self.register_buffer("bias", None if bias is None else bias.detach())
        self.register_buffer("centre", None)

    def centre_on(self, centre: Tensor) -> None:
        """Multiply only how far rows are from `centre`; the bias takes over its share."""
        self.bias = self.forward(centre)
        self.centre = centre

    def forward(self, rows: Tensor) -> Tensor:
        product = (rows if self.centre is None else rows - self.centre) @ self.weight
        return product if self.bias is None else product + self.bias


class ConvProduct(nn.Module):
    """A padded 3x3 convolution of small maps of a fixed size, as one MatMul.

    In INT8 a convolution has one range, fixed by calibration. This has a range for each map,
    found as it runs, so that a faint map beside a strong one keeps its detail.
    """

    weight: Tensor

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.register_buffer("weight", weight.detach().permute(2, 3, 1, 0).flatten(0, 2))
        self.bias = bias.detach()

    def forward(self, maps: Tensor) -> Tensor:
        channels, side = int(maps.shape[1]), int(maps.shape[2])
        peaks = maps.abs().amax((1, 2, 3), keepdim=True).clamp(min=1e-12)
        padded = nn.functional.pad((maps / peaks).permute(0, 2, 3, 1), (0, 0, 1, 1, 1, 1))
        cells = np.arange((side + 2) ** 2).reshape(side + 2, side + 2)
        around = torch.tensor(sliding_window_view(cells, (3, 3)).ravel())
        patches = padded.reshape(-1, cells.size, channels)[:, around]
        product = patches.reshape(-1, side, side, 9 * channels) @ self.weight
        return (product * peaks + self.bias).permute(0, 3, 1, 2)


@torch.no_grad()
def centre_products(graph: nn.Module, samples: Iterable[Sequence[Tensor]]) -> None:
    """Centre each product on its mean input over the samples, which changes no result.

    Much of a token is the same in every token. Left in, that part would use up the INT8 range
    and multiply the weights' rounding errors.
    """
    means: defaultdict[Product, list[Tensor]] = defaultdict(list)

    def note(product: Product, arguments: tuple[Tensor]) -> None:
        means[product].append(arguments[0].flatten(0, -2).mean(0))

    hooks = [m.register_forward_pre_hook(note) for m in graph.modules() if isinstance(m, Product)]
    for sample in samples if hooks else ():
        graph(*sample)
    for hook in hooks:
        hook.remove()
    for product, seen in means.items():
        product.centre_on(torch.stack(seen).mean(0))
