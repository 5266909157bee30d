"""The paper's class-balanced focal loss."""

import torch
from torch import Tensor
from torch.nn import functional


def class_weights(counts: Tensor, beta: float) -> Tensor:
    """One over each class's effective number of examples, scaled to a mean of 1."""
    weights = (1 - beta) / (1 - beta ** counts.double().clamp(min=5))
    return (weights / weights.mean()).float()


def focal_loss(logits: Tensor, truth: Tensor, gamma: float) -> Tensor:
    """Per element, for independent labels. With a `gamma` of 0 it is plain cross-entropy."""
    entropy = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")
    if gamma == 0:
        return entropy
    # The floor keeps the gradient of a fractional power finite at a perfect answer.
    return entropy * (1 - torch.exp(-entropy)).clamp(min=1e-8) ** gamma


def one_against_rest(logits: Tensor) -> Tensor:
    """Logits [P, K] whose sigmoids are the softmax of these, so that the same loss serves."""
    own = torch.eye(logits.shape[1], dtype=torch.bool, device=logits.device)
    return logits - logits[:, None].masked_fill(own, -torch.inf).logsumexp(2)
