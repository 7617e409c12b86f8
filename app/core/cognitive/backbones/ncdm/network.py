"""NCDM's interaction function: MLP(Q o (mastery - difficulty) x discrimination)."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from app.core.cognitive.backbones.factors.links import Links
from app.core.cognitive.likelihoods.normal import attenuation
from app.core.devices import CPU
from app.core.progress import Progress

WIDTHS = (32, 16)
# Abilities and difficulties are squashed into (0, 1) at this rate, which keeps the cohort on the sigmoid's steep part.
SQUASH = 0.4
GAIN = 4 / SQUASH  # undoes the squash's slope, so that the first layer's inputs are near log odds
STEPS = 300
WARM_STEPS = 100
BATCH = 2048
RATE = 0.01
PRIOR_PRECISION = 1 / 0.1**2  # of difficulty and log discrimination around where they start, which saw the same answers


@dataclass(frozen=True)
class Examples:
    """Responses, each with the learner's state as it would be without that response."""

    exercise: Tensor  # (n,)
    ability: Tensor  # (n, width): in each of the exercise's concepts
    variance: Tensor  # (n,): of the log odds
    correct: Tensor  # (n,)


@dataclass(frozen=True)
class NcdmNetwork:
    """Its weights are never negative, so the output rises with mastery of every concept."""

    difficulty: Tensor  # (exercises + 1, width), before the squash
    log_discrimination: Tensor  # (exercises + 1,)
    first: Tensor  # (concepts + 1, 32)
    first_bias: Tensor
    second: Tensor  # (32, 16)
    second_bias: Tensor
    third: Tensor  # (16,)
    third_bias: Tensor

    @classmethod
    def like_irt(cls, slope: Tensor, intercept: Tensor, links: Links, concepts: int) -> Self:
        """A network that starts near a 2PL. One that starts at random spends most of its training getting there."""
        generator, (wide, narrow), device = torch.Generator().manual_seed(0), WIDTHS, slope.device

        def uniform(*shape: int) -> Tensor:
            return torch.rand(shape, generator=generator, device=CPU).to(device)

        first = (0.25 + 0.5 * uniform(wide)).repeat(concepts + 1, 1)
        second, third = uniform(wide, narrow) * 8 / wide, uniform(narrow) * 16 / narrow
        first_bias = torch.linspace(-2, 2, wide, device=device)
        second_bias = torch.linspace(-1, 1, narrow, device=device) - second.sum(0) / 2
        layers = first, first_bias, second, second_bias, third, -third.sum() / 2
        return cls((-intercept / slope)[:, None].repeat(1, links.width), slope.log(), *layers)

    def logits(self, ability: Tensor, exercise: Tensor, links: Links) -> Tensor:
        """FairWISA Eq. 18 before its last sigmoid, (n,), from abilities (n, width) in each exercise's `links`.

        The Q-matrix's row is scaled to add up to 1, and only its non-zero entries are computed.
        """
        own = links.take(exercise)
        gap = (SQUASH * ability).sigmoid() - (SQUASH * self.difficulty.index_select(0, exercise)).sigmoid()
        inputs = own.share * gap * (GAIN * self.log_discrimination.index_select(0, exercise).exp()).unsqueeze(1)
        weights = self.first.index_select(0, own.concept.flatten()).view(*inputs.shape, WIDTHS[0])
        hidden = ((weights * inputs.unsqueeze(2)).sum(1) + self.first_bias).sigmoid()
        return torch.addmm(self.second_bias, hidden, self.second).sigmoid() @ self.third + self.third_bias

    def trained(self, examples: Examples, links: Links, steps: int, progress: Progress) -> Self:
        """Minimises the cross-entropy by Adam, clipping the weights at 0 after each step."""
        network = type(self)(*(tensor.clone().requires_grad_() for tensor in vars(self).values()))
        optimiser = torch.optim.Adam(vars(network).values(), lr=RATE, fused=True)
        count, generator = len(examples.exercise), torch.Generator().manual_seed(0)
        scale, correct = attenuation(examples.variance), examples.correct.float()
        batches = torch.randint(count, (steps, min(BATCH, count)), generator=generator, device=CPU).to(scale.device)
        for step, batch in enumerate(batches):
            progress(step / steps)
            optimiser.param_groups[0]["lr"] = RATE * (1 - step / steps)
            logits = network.logits(examples.ability[batch], examples.exercise[batch], links) * scale[batch]
            moved = (network.difficulty - self.difficulty).square().sum()
            moved += (network.log_discrimination - self.log_discrimination).square().sum()
            # Without this, the first layer of a rare concept would fit the noise in its few responses.
            moved += (network.first - network.first.mean(0)).square().sum()
            loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, correct[batch])
            optimiser.zero_grad()
            torch.autograd.backward(loss + PRIOR_PRECISION * moved / (2 * count))
            optimiser.step()
            network.clip_weights()
        return type(self)(*(tensor.detach() for tensor in vars(network).values()))

    def clip_weights(self) -> None:
        for weights in (self.first, self.second, self.third):
            weights.detach().clamp_(min=0)
