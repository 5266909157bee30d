"""Preparing a trained convolutional network for INT8, which rounded as it is would ruin it.

Balancing (Nagel et al. 2019) tames the few channels that are far stronger than the rest. Then each
weight's rounding error is made up for by those not yet rounded (GPTQ, Frantar et al. 2023).
"""

import copy
from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor, nn
from torchvision.models.resnet import BasicBlock, Bottleneck, ResNet

from hoiedge_export.paper.chong import ChongBlock

Samples = Sequence[Sequence[Tensor]]

_PLACES_A_SAMPLE = 1024
# With more channels a kernel's taps are rounded apart: together would be slow and gain little.
_MOST_JOINT_CHANNELS = 128
_FLOOR = 0.02


def _watch(module: nn.Module, samples: Samples, note: Callable[[nn.Conv2d, Tensor], None]) -> None:
    hooks = [
        conv.register_forward_pre_hook(lambda conv, arguments: note(conv, arguments[0]))
        for conv in module.modules()
        if isinstance(conv, nn.Conv2d)
    ]
    for sample in samples:
        module(*sample)
    for hook in hooks:
        hook.remove()


def _links(module: nn.Module) -> Iterator[tuple[nn.BatchNorm2d, list[nn.Conv2d]]]:
    """Each norm whose output, after a ReLU, only those convolutions read."""
    for part in module.modules():
        if isinstance(part, BasicBlock | Bottleneck | ChongBlock):
            yield part.bn1, [part.conv2]
        if isinstance(part, Bottleneck | ChongBlock):
            yield part.bn2, [part.conv3]
        if isinstance(part, ResNet) and (first := part.layer1[0]).downsample:
            yield part.bn1, [first.conv1, first.downsample[0]]


def _peaks(weight: Tensor) -> Tensor:
    return weight.abs().amax((1, 2, 3), keepdim=True).clamp(min=1e-20)


def balance(module: nn.Module, samples: Samples) -> None:
    """Even out the channels between each norm and its readers, which changes no result."""
    peaks: dict[nn.Conv2d, Tensor] = {}

    def note(conv: nn.Conv2d, maps: Tensor) -> None:
        peak = maps.amax((0, 2, 3))
        peaks[conv] = peak.maximum(peaks.get(conv, peak))

    _watch(module, samples, note)
    for norm, readers in _links(module):
        if readers[0] in peaks:
            uses = [(c.weight / _peaks(c.weight)).square().mean((0, 2, 3)).sqrt() for c in readers]
            strength, use = (
                values.clamp(min=_FLOOR * float(values.max()) + 1e-20)
                for values in (peaks[readers[0]], torch.stack(uses).amax(0))
            )
            scale = (strength / use).sqrt()
            scale /= scale.median()
            norm.weight.div_(scale)
            norm.bias.div_(scale)
            for conv in readers:
                conv.weight.mul_(scale[:, None, None])


def _span(conv: nn.Conv2d) -> int:
    return conv.kernel_size[0] if conv.in_channels <= _MOST_JOINT_CHANNELS else 1


def _compensated(steps: Tensor, pins: Tensor, moments: Tensor, levels: int) -> Tensor:
    """`steps` [inputs, outputs] as whole numbers, and as `pins` where those are not 0."""
    order = moments.diag().argsort(descending=True)
    moments = moments[order][:, order].double()
    moments += torch.diag(_FLOOR * moments.diag() + 1e-4 * moments.diag().mean() + 1e-20)
    factor = torch.linalg.cholesky(torch.cholesky_inverse(torch.linalg.cholesky(moments)))
    shares = (factor / factor.diag()).float()
    steps, pins, errors = steps[order], pins[order], torch.zeros_like(steps)
    for k, pin in enumerate(pins):
        wanted = steps[k] - shares[k, :k] @ errors[:k]
        steps[k] = torch.where(pin != 0, pin, wanted.round().clamp(-levels, levels))
        errors[k] = wanted - steps[k]
    return steps[order.argsort()]


def round_weights(module: nn.Module, samples: Samples, levels: int) -> None:
    """Put each kernel on the grid of `levels` steps a side, where a quantiser will leave it."""
    moments: dict[nn.Conv2d, Tensor] = {}

    def note(conv: nn.Conv2d, maps: Tensor) -> None:
        stride = max(1, round((maps[:, 0].numel() / _PLACES_A_SAMPLE) ** 0.5))
        rows = nn.functional.unfold(maps, _span(conv), stride=stride).transpose(1, 2).flatten(0, 1)
        moments[conv] = rows.T @ rows + moments.get(conv, 0)

    _watch(module, samples, note)
    for conv, moment in moments.items():
        step = _peaks(conv.weight) / levels
        steps = conv.weight / step
        # The largest weight sets the quantiser's step, so it must stay the largest.
        pins = torch.where(steps.abs() > levels - 1e-3, steps.round(), 0)
        by_input = [t.reshape(len(t), len(moment), -1).transpose(0, 1) for t in (steps, pins)]
        rounded = _compensated(by_input[0].flatten(1), by_input[1].flatten(1), moment, levels)
        conv.weight.copy_(
            rounded.view(by_input[0].shape).transpose(0, 1).reshape(steps.shape) * step
        )


@torch.no_grad()
def conditioned(module: nn.Module, samples: Samples, levels: int) -> nn.Module:
    """A copy that loses less when it is quantised. Each sample is the arguments of one call."""
    result = copy.deepcopy(module).eval()
    balance(result, samples)
    round_weights(result, samples, levels)
    return result
