"""Minimisers: minibatch descent for networks, and L-BFGS for the small problems that see all their records."""

import math
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from itertools import islice
from typing import Generic, TypeVar

import numpy as np
import scipy.optimize
import torch
from numpy.typing import NDArray
from torch import Generator, Tensor, nn

from app.core.progress import Progress

M = TypeVar("M", bound=nn.Module)

BETAS = 0.9, 0.99
RATE, DECAY = 0.01, 0.1
LEAST_BATCH, MOST_BATCH = 32, 512
LEAST_ROUND, MOST_ROUND = 8, 256
MOST_ROUNDS = 40
AVERAGED_ROUNDS = 3
PATIENCE = 3
LEAD = 0.002
"""The share of the held-out log loss by which a costlier backbone must be ahead."""
GAIN = 0.0005
"""The share of the held-out log loss that counts as an improvement."""


def batches(records: int, size: int, generator: Generator, device: torch.device) -> Iterator[Tensor]:
    """Rows for one step after another, without end, shuffled anew for each pass."""
    size = min(size, records)
    while True:
        yield from torch.randperm(records, generator=generator).to(device)[: records // size * size].split(size)


class Descent(Generic[M]):
    """AdamW on a network, and in `average` a copy of the network with a running average of its weights."""

    def __init__(self, network: M, *, rate: float, decay: float, memory: int) -> None:
        """The average reaches back over about `memory` steps."""
        self.weights, self.memory, self.steps = list(network.parameters()), memory, 0
        self.average = deepcopy(network).requires_grad_(False)
        self.optimiser = torch.optim.AdamW(self.weights, rate, BETAS, weight_decay=decay, fused=True)

    def step(self, loss: Tensor) -> None:
        gradients = torch.autograd.grad(loss, self.weights, materialize_grads=True)
        for weight, gradient in zip(self.weights, gradients, strict=True):
            # The floor keeps the moments of idle weights from decaying into denormal numbers, which are very slow.
            weight.grad = (gradient + 1e-16).contiguous()  # the fused step needs it laid out as the weight is
        self.optimiser.step()
        self.optimiser.zero_grad()
        self.steps += 1
        for mean, weight in zip(self.average.parameters(), self.weights, strict=True):
            mean.lerp_(weight.detach(), max(1 / self.memory, 4 / (self.steps + 3)))


def descend(
    network: M,
    loss: Callable[[Tensor], Tensor],
    held_out_loss: Callable[[M], float],
    *,
    records: int,
    generator: Generator,
    progress: Progress,
    rival: Sequence[float] = (),
) -> list[float]:
    """Lowers `loss` of batches of rows until `held_out_loss` of the average stops falling, and leaves `network` there.

    Returns the lowest held-out loss after each round, which is one pass or `MOST_ROUND` steps. Gives up after any
    round at which that is not ahead of `rival`, another network's result.
    """
    size = min(MOST_BATCH, max(LEAST_BATCH, records // 32))
    steps = min(MOST_ROUND, max(LEAST_ROUND, records // size))
    descent = Descent(network, rate=RATE, decay=DECAY, memory=AVERAGED_ROUNDS * steps)
    stream = batches(records, size, generator, descent.weights[0].device)
    best, lowest, curve = deepcopy(network.state_dict()), math.inf, list[float]()
    for done in range(MOST_ROUNDS):
        for step, rows in enumerate(islice(stream, steps)):
            # The number of rounds is not known ahead, and is usually about a quarter of the most.
            progress(1 - (1 - (done + step / steps) / MOST_ROUNDS) ** 4)
            descent.step(loss(rows))
        if (found := held_out_loss(descent.average)) < lowest:
            best, lowest = deepcopy(descent.average.state_dict()), found
        curve.append(lowest)
        if is_behind(curve, rival) or (done >= PATIENCE and lowest > (1 - GAIN) * curve[-1 - PATIENCE]):
            break
    network.load_state_dict(best)
    return curve


def is_behind(curve: Sequence[float], rival: Sequence[float]) -> bool:
    """Whether a curve of losses lacks a clear lead over `rival` at the same round."""
    return bool(rival) and curve[-1] > (1 - LEAD) * rival[: len(curve)][-1]


def minimise(objective: Callable[[Tensor], Tensor], start: Tensor, *, steps: int) -> Tensor:
    """The vector that L-BFGS reaches from `start`."""

    def value_and_gradient(point: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        weights = start.new_tensor(point).requires_grad_()
        value = objective(weights)
        return value.item(), torch.autograd.grad(value, weights)[0].double().cpu().numpy()

    found = scipy.optimize.minimize(
        value_and_gradient, start.double().cpu().numpy(), jac=True, method="L-BFGS-B", options={"maxiter": steps}
    )
    return start.new_tensor(found.x)
