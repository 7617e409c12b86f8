"""The pieces that every network here is built from. None of them touches torch's global generator."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Generator, Tensor, nn

from app.core.progress import Progress, ignore

CELLS_AT_ONCE = 32_768


def normal(generator: Generator, *shape: int, scale: float) -> nn.Parameter:
    """Weights drawn on the CPU, so that a seed starts from the same point on every device."""
    return nn.Parameter(torch.randn(shape, generator=generator) * scale)


class Dense(nn.Module):
    """An affine map of the last axis."""

    def __init__(self, inputs: int, outputs: int, generator: Generator, gain: float = 1.0) -> None:
        super().__init__()
        self.weight = normal(generator, outputs, inputs, scale=gain * inputs**-0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, values: Tensor) -> Tensor:
        return nn.functional.linear(values, self.weight, self.bias)


def perceptron(widths: Sequence[int], generator: Generator) -> nn.Sequential:
    """Dense layers through `widths`, each followed by ReLU."""
    return nn.Sequential(*(layer for pair in pairwise(widths) for layer in (Dense(*pair, generator), nn.ReLU())))


@torch.no_grad()
def in_blocks(function: Callable[[Tensor], Tensor], tokens: Tensor, progress: Progress = ignore) -> Tensor:
    """`function` of tokens (records, columns), a block of records at a time, so that its working memory is bounded."""
    blocks, results = tokens.split(max(1, CELLS_AT_ONCE // tokens.shape[1])), []
    for done, block in enumerate(blocks):
        progress(done / len(blocks))
        results.append(function(block))
    return torch.cat(results)
