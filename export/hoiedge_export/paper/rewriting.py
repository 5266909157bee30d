"""What the exported forms of the networks are built from."""

import copy
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TypeVar

import torch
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
    for sample in samples:
        graph(*sample)
    for hook in hooks:
        hook.remove()
    for product, seen in means.items():
        product.centre_on(torch.stack(seen).mean(0))
