"""Minimisers: minibatch descent for networks, and L-BFGS for the small problems that see all their records."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

import numpy as np
import scipy.optimize
import torch
from numpy.typing import NDArray
from torch import Generator, Tensor, nn

from app.core.progress import Progress

MOMENTUM, SQUARES = 0.9, 0.99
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


class Descent:
    """AdamW on all of a network's weights as one vector, with a running average of that vector.

    With networks this small, torch.optim's loop over tensors costs about as much as the gradient does.
    """

    def __init__(self, network: nn.Module, *, rate: float, decay: float, memory: int) -> None:
        """The average reaches back over about `memory` steps."""
        self.rate, self.decay, self.memory, self.steps = rate, decay, memory, 0
        self.parameters = list(network.parameters())
        self.weights = torch.cat([parameter.detach().flatten() for parameter in self.parameters])
        views = self.weights.split([parameter.numel() for parameter in self.parameters])
        for parameter, view in zip(self.parameters, views, strict=True):
            parameter.data = view.view_as(parameter)
        self.average = self.weights.clone()
        self.first, self.second = torch.zeros_like(self.weights), torch.zeros_like(self.weights)

    def step(self, loss: Tensor) -> None:
        gradients = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        # The floor keeps the moments of idle weights from decaying into denormal numbers, which are very slow.
        gradient = torch.cat([gradient.flatten() for gradient in gradients]).add_(1e-16)
        self.steps += 1
        self.first.lerp_(gradient, 1 - MOMENTUM)
        self.second.lerp_(gradient.square_(), 1 - SQUARES)
        spread = (self.second / (1 - SQUARES**self.steps)).sqrt_().add_(1e-8)
        self.weights.mul_(1 - self.rate * self.decay)
        self.weights.addcdiv_(self.first, spread, value=-self.rate / (1 - MOMENTUM**self.steps))
        self.average.lerp_(self.weights, max(1 / self.memory, 4 / (self.steps + 3)))

    def finish(self, weights: Tensor) -> None:
        """Leaves the network at `weights`, each tensor in its own memory, where it rounds as a loaded copy does."""
        self.weights.copy_(weights)
        for parameter in self.parameters:
            parameter.data = parameter.data.clone()

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Inside, the network has the averaged weights."""
        current = self.weights.clone()
        self.weights.copy_(self.average)
        try:
            yield
        finally:
            self.weights.copy_(current)


def descend(
    network: nn.Module,
    loss: Callable[[Tensor], Tensor],
    held_out_loss: Callable[[], float],
    *,
    records: int,
    generator: Generator,
    progress: Progress,
    rival: Sequence[float] = (),
) -> list[float]:
    """Lowers `loss` of batches of rows until `held_out_loss` stops falling, and leaves `network` at its lowest.

    Returns the lowest held-out loss after each round, which is one pass or `MOST_ROUND` steps. Gives up after any
    round at which that is not ahead of `rival`, another network's result.
    """
    size = min(MOST_BATCH, max(LEAST_BATCH, records // 32))
    steps = min(MOST_ROUND, max(LEAST_ROUND, records // size))
    descent = Descent(network, rate=RATE, decay=DECAY, memory=AVERAGED_ROUNDS * steps)
    stream = batches(records, size, generator, descent.weights.device)
    best, lowest, curve = descent.weights.clone(), math.inf, list[float]()
    for done in range(MOST_ROUNDS):
        for step, rows in enumerate(islice(stream, steps)):
            # The number of rounds is not known ahead, and is usually about a quarter of the most.
            progress(1 - (1 - (done + step / steps) / MOST_ROUNDS) ** 4)
            descent.step(loss(rows))
        with descent.averaged():
            if (found := held_out_loss()) < lowest:
                best, lowest = descent.weights.clone(), found
        curve.append(lowest)
        if is_behind(curve, rival) or (done >= PATIENCE and lowest > (1 - GAIN) * curve[-1 - PATIENCE]):
            break
    descent.finish(best)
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
