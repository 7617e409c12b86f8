"""FairWISA's min step (Eq. 11) on the exercise side: learners stay where the base model puts them."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import softplus

from app.core.cognitive.fair_layer import FairLayer
from app.core.cognitive.responses import Responses
from app.core.fairness import cell_sums, deviations, l_fair
from app.core.linear import solve_2x2

LEAST_SCALE = 0.01
PRIOR_PRECISION = (1 / 0.5**2, 1 / 0.5**2)  # of an exercise's scale and offset around those of the whole bank
BIN_WIDTH = 0.2  # in log odds
BINS = 128
MOST_STEPS = 40


@dataclass(frozen=True)
class Cells:
    """Responses merged by exercise, group, label and prediction, so that a step's cost is free of the log's length.

    A cell's log odds are `centre + scale x lead + offset`. The base model has scale 1 and offset 0.
    """

    exercise: Tensor
    group: Tensor
    label: Tensor
    count: Tensor
    centre: Tensor  # the exercise's log odds for an average learner
    lead: Tensor  # how far the cell's learners are ahead of that
    exercise_count: int
    k: int

    @classmethod
    def of(cls, responses: Responses, logits: Tensor, centres: Tensor, group: Tensor, k: int) -> Self:
        """From each response's leave-one-out log odds, each exercise's centre and each learner's group."""
        lead = logits - centres.index_select(0, responses.exercise)
        key = (lead / BIN_WIDTH + BINS / 2).clamp_(0, BINS - 1).int()
        key += (responses.outcome * k + group.int().index_select(0, responses.learner)) * BINS
        count = key.bincount()
        keys = count.nonzero().squeeze(1)
        count, lead = count[keys].double(), key.bincount(lead.double())[keys]
        outcome, cell_group = keys // (BINS * k), keys // BINS % k
        centre = centres.double()[outcome // 2]
        return cls(outcome // 2, cell_group, outcome % 2, count, centre, lead / count, responses.exercise_count, k)

    def pooled(self) -> Self:
        """The same cells, as if they shared one exercise's parameters."""
        return replace(self, exercise=torch.zeros_like(self.exercise), exercise_count=1)


def fit_fair_layer(cells: Cells, centres: Tensor, alpha: float) -> FairLayer:
    """Minimises Eq. 11 over one scale and offset for the whole bank, and then over each exercise's own.

    The bank's pair is the prior of the others, so thin and unseen exercises are treated like the rest.
    """
    bank = _Objective(cells.pooled(), alpha, cells.count.new_tensor([[1.0, 0.0]])).minimise()
    own = _Objective(cells, alpha, bank.expand(cells.exercise_count, 2)).minimise()
    scale, offset = torch.cat([own, bank]).float().unbind(1)
    return FairLayer(scale.contiguous(), (1 - scale) * centres + offset)


class _Objective:
    """L_total as a function of scales and offsets (exercises, 2), and its minimum by projected Gauss-Newton steps."""

    def __init__(self, cells: Cells, alpha: float, prior_mean: Tensor) -> None:
        self.cells, self.alpha, self.prior_mean = cells, alpha, prior_mean
        self.weight = cells.count / cells.count.sum()
        self.precision = prior_mean.new_tensor(PRIOR_PRECISION) / cells.count.sum()
        self.counts = self._by_group(self.weight)
        self.base_chance = (cells.centre + cells.lead).sigmoid()

    def l_total(self, parameters: Tensor) -> float:
        """FairWISA Eq. 11: mean cross-entropy + alpha x L_fair, with the priors.

        Pretraining's priors enter as the linear term that makes the base model the minimum at alpha 0. Added to the
        cross-entropy on the labels, it gives the cross-entropy on the base model's chances.
        """
        logit = self._logits(parameters)
        cross_entropy = self.weight @ (softplus(logit) - self.base_chance * logit)
        prior = (self.precision * (parameters - self.prior_mean).square()).sum() / 2
        unfairness = l_fair(self._by_group(self.weight * logit.sigmoid()), self.counts)
        return float(cross_entropy + prior + self.alpha * unfairness)

    def minimise(self) -> Tensor:
        parameters = self.prior_mean
        value = self.l_total(parameters)
        for _ in range(MOST_STEPS):
            direction = self._direction(parameters)
            for halvings in range(12):
                tried = parameters - direction / 2**halvings
                tried[:, 0].clamp_(min=LEAST_SCALE)
                if (gain := value - self.l_total(tried)) > 0:
                    parameters, value = tried, value - gain
                    break
            if gain < 1e-6:
                break
        return parameters

    def _direction(self, parameters: Tensor) -> Tensor:
        """The Gauss-Newton step. Its matrix is one 2 x 2 block per exercise plus a part of rank 2k from L_fair."""
        cells, size = self.cells, 2 * self.cells.k
        chance = self._logits(parameters).sigmoid()
        spread = self.weight * chance * (1 - chance)
        residual = deviations(self._by_group(self.weight * chance), self.counts).flatten()
        index = (cells.group * 2 + cells.label) * cells.exercise_count + cells.exercise
        by_cell = self._sums(index, size * cells.exercise_count, spread, 3).view(size, -1, 3)
        blocks = by_cell.sum(0)
        blocks[:, ::2] += self.precision
        # `deviations` is linear in the sums, so its values on unit vectors are its matrix.
        units = torch.eye(size, dtype=chance.dtype, device=chance.device).view(size, -1, 2)
        linear_map = torch.stack([deviations(unit, self.counts).flatten() for unit in units], dim=1)
        jacobian = torch.einsum("ij,jep->iep", linear_map, by_cell[:, :, 1:])
        gradient = self._sums(cells.exercise, cells.exercise_count, self.weight * (chance - self.base_chance), 2)
        gradient += self.precision * (parameters - self.prior_mean)
        gradient += 2 * self.alpha * torch.einsum("i,iep->ep", residual, jacobian)
        # A scale that rests on its floor, and is pushed down, takes no part in the step.
        free = (parameters[:, 0] > LEAST_SCALE) | (gradient[:, 0] < 0)
        for pinned in (gradient[:, 0], jacobian[:, :, 0], blocks[:, 1]):
            pinned *= free
        plain, solved = solve_2x2(blocks, gradient), solve_2x2(blocks, jacobian).flatten(1)
        scaled = 2 * self.alpha * jacobian.flatten(1)
        woodbury = torch.linalg.solve(units.flatten(1) + scaled @ solved.T, scaled @ plain.flatten())
        direction: Tensor = plain - (woodbury @ solved).view_as(plain)
        return direction

    def _logits(self, parameters: Tensor) -> Tensor:
        scale, offset = parameters.index_select(0, self.cells.exercise).unbind(1)
        return self.cells.centre + scale * self.cells.lead + offset

    def _by_group(self, values: Tensor) -> Tensor:
        return cell_sums(self.cells.group, self.cells.label, values, self.cells.k)

    def _sums(self, index: Tensor, size: int, values: Tensor, powers: int) -> Tensor:
        """Sums of `values` x lead^p by `index`, for p from `powers` - 1 down to 0: (size, powers)."""
        terms = [values * self.cells.lead**power for power in reversed(range(powers))]
        return torch.stack([values.new_zeros(size).scatter_add_(0, index, term) for term in terms], dim=1)
