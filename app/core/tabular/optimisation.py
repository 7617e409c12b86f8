"""Minimisers: minibatch descent for networks, and L-BFGS for the small problems that see all their records."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import scipy.optimize
import torch
from numpy.typing import NDArray
from torch import Generator, Tensor, nn

MOMENTUM, SQUARES = 0.9, 0.99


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
