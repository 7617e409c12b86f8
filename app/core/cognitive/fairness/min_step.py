"""FairWISA's min step on the exercise side: learners stay where the base model puts them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from app.core.cognitive.data.responses import Responses
from app.core.cognitive.fairness.losses import deviations, l_total
from app.core.cognitive.likelihoods.right_or_wrong import RIGHT_OR_WRONG
from app.core.linear import positions, solve_2x2, sum_rows

LEAST_SCALE = 0.01
PRIOR_PRECISION = (1 / 0.5**2, 1 / 0.5**2)  # of an exercise's scale and offset around those of the whole bank
BIN_WIDTH = 0.2  # in log odds
BINS = 128
MOST_STEPS = 40
MOST_HALVINGS = 12
LEAST_GAIN = 1e-6  # of L_total in one step


@dataclass(frozen=True)
class Totals:
    """All that L_total and its derivatives need from the responses, at one set of scales and offsets.

    The tables are (2k, exercises, 3): by group and label and by exercise, the sums of a term times lead^2, lead and 1.
    """

    cross_entropy: Tensor  # (): against the base model's chances
    chance: Tensor
    spread: Tensor  # of the chance's derivative in its log odds, which is the outcome's variance


class Cells:
    """Responses merged by group, label, exercise and prediction, so that a step's cost is free of the log's length.

    A cell's log odds are `centre + scale x lead + offset`. The centre is the exercise's log odds for an average
    learner, and the lead is how far the cell's learners are ahead of that. The base model has scale 1 and offset 0.
    """

    def __init__(self, responses: Responses, logits: Tensor, centres: Tensor, group: Tensor, k: int) -> None:
        """From each response's leave-one-out log odds, each exercise's centre and each learner's group."""
        self.centres, self.k, self.count = centres, k, len(responses)
        exercises, device = responses.exercise_count, logits.device
        lead = logits - centres.index_select(0, responses.exercise)
        wide = 2 * k * exercises * BINS > torch.iinfo(torch.int32).max
        key = (2 * group).to(torch.int64 if wide else torch.int32).index_select(0, responses.learner)
        key.add_(responses.correct).mul_(exercises).add_(responses.exercise).mul_(BINS)
        key += (lead / BIN_WIDTH).add_(BINS / 2).clamp_(0, BINS - 1).int()
        keys, count, self._lead = _merged(key, lead)
        run = keys // BINS
        self._exercise, self._weight = (run % exercises).int(), count / self.count
        self._index = torch.arange(len(keys), dtype=torch.int32, device=device)
        self._starts = torch.searchsorted(run, torch.arange(2 * k * exercises, device=device), out_int32=True)
        self._powers = torch.stack([self._weight * self._lead**power for power in (2, 1, 0)], dim=1)
        self.shares = self._sums(torch.ones_like(self._lead))[:, :, 2].sum(1).view(k, 2)
        """Of all responses, by group and label."""
        self.unchanged = self.shares.new_tensor([[1.0, 0.0]])
        self._base_miss = 1 - self._logits(self.unchanged).sigmoid_()
        self.base = self.totals(self.unchanged)

    def totals(self, parameters: Tensor) -> Totals:
        """At scales and offsets (exercises, 2), or at one pair for the whole bank, (1, 2)."""
        logit = self._logits(parameters)
        chance = logit.sigmoid()
        cross_entropy = logit.mul_(self._base_miss).sub_(chance.log()).mul_(self._weight).sum()
        return Totals(cross_entropy, self._sums(chance), self._sums(RIGHT_OR_WRONG.variance(chance)))

    def _logits(self, parameters: Tensor) -> Tensor:
        scale, offset = parameters.expand(len(self.centres) - 1, 2).T.float().contiguous()
        at_centre: Tensor = (self.centres[:-1] + offset).index_select(0, self._exercise)
        return at_centre.addcmul_(scale.index_select(0, self._exercise), self._lead)

    def _sums(self, values: Tensor) -> Tensor:
        """Single precision is enough within one run of at most `BINS` cells."""
        return sum_rows(self._powers, self._index, values, self._starts).double().view(2 * self.k, -1, 3)


def _merged(key: Tensor, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The distinct keys in rising order, with the count and the mean of `values` for each."""
    if int(key.max()) < len(key):  # then a table of every key is smaller than a sort's copies, and quicker
        count = key.bincount()
        keys = positions(count > 0)
        count, sums = count[keys], key.bincount(values.double())[keys]
    else:
        key, order = key.sort(stable=True)
        keys, count = key.unique_consecutive(return_counts=True)
        sums = sum_rows(values[:, None], order, None, count.cumsum(0) - count)[:, 0]
    return keys, count, (sums / count).float()


def fit_scale_and_shift(cells: Cells, alpha: float) -> tuple[Tensor, Tensor]:
    """Minimises L_total over one scale and offset for the whole bank, and then over each exercise's own.

    The bank's pair is the prior of the others, so thin and unseen exercises are treated like the rest. The results are
    the fair layer's, each (exercises + 1,).
    """
    bank, totals = _Objective(cells, alpha, cells.unchanged).minimise(cells.base)
    own, _ = _Objective(cells, alpha, bank.expand(len(cells.centres) - 1, 2)).minimise(totals)
    scale, offset = torch.cat([own, bank]).float().unbind(1)
    return scale.contiguous(), (1 - scale) * cells.centres + offset


class _Objective:
    """L_total as a function of scales and offsets, and its minimum by projected Gauss-Newton steps."""

    def __init__(self, cells: Cells, alpha: float, prior_mean: Tensor) -> None:
        """`prior_mean` has a row for each exercise, or one that they share."""
        self.cells, self.alpha, self.prior_mean = cells, alpha, prior_mean
        self.precision = prior_mean.new_tensor(PRIOR_PRECISION) / cells.count
        self.identity = torch.eye(2 * cells.k, dtype=prior_mean.dtype, device=prior_mean.device)
        # `deviations` is linear in the sums, so its values on unit vectors are its matrix.
        columns = [deviations(unit.view(-1, 2), cells.shares).flatten() for unit in self.identity]
        self.to_deviations = torch.stack(columns, dim=1)

    def value(self, parameters: Tensor, totals: Totals) -> float:
        """L_total, with the priors.

        Pretraining's priors enter as the linear term that makes the base model the minimum at alpha 0. Added to the
        cross-entropy on the labels, it gives the cross-entropy on the base model's chances.
        """
        prior = (self.precision * (parameters - self.prior_mean).square()).sum() / 2
        sums = totals.chance[:, :, 2].sum(1).view(-1, 2)
        return float(l_total(totals.cross_entropy + prior, sums, self.cells.shares, self.alpha))

    def minimise(self, totals: Totals) -> tuple[Tensor, Totals]:
        """From the prior's mean, whose totals are given, to the minimum and its totals."""
        parameters = self.prior_mean
        value = self.value(parameters, totals)
        for _ in range(MOST_STEPS):
            direction = self._direction(parameters, totals)
            for halvings in range(MOST_HALVINGS):
                tried = parameters - direction / 2**halvings
                tried[:, 0].clamp_(min=LEAST_SCALE)
                found = self.cells.totals(tried)
                if (gain := value - self.value(tried, found)) > -LEAST_GAIN / 4:  # a smaller loss is rounding
                    parameters, totals, value = tried, found, value - gain
                    break
            if gain < LEAST_GAIN:
                break
        return parameters, totals

    def _direction(self, parameters: Tensor, totals: Totals) -> Tensor:
        """The Gauss-Newton step. Its matrix is one 2 x 2 block per exercise plus a part of rank 2k from L_fair."""
        shape = len(self.identity), len(parameters), 3
        chance, base, spread = (t.sum_to_size(shape) for t in (totals.chance, self.cells.base.chance, totals.spread))
        blocks = spread.sum(0)
        blocks[:, ::2] += self.precision
        residual = self.to_deviations @ chance[:, :, 2].sum(1)
        jacobian = torch.tensordot(self.to_deviations, spread[:, :, 1:], 1)
        gradient = (chance - base).sum(0)[:, 1:] + self.precision * (parameters - self.prior_mean)
        gradient += 2 * self.alpha * torch.tensordot(residual, jacobian, 1)
        # A scale that rests on its floor, and is pushed down, takes no part in the step.
        free = (parameters[:, 0] > LEAST_SCALE) | (gradient[:, 0] < 0)
        for pinned in (gradient[:, 0], jacobian[:, :, 0], blocks[:, 1]):
            pinned *= free
        plain, solved = solve_2x2(blocks, gradient), solve_2x2(blocks, jacobian).flatten(1)
        scaled = 2 * self.alpha * jacobian.flatten(1)
        woodbury = torch.linalg.solve(self.identity + scaled @ solved.T, scaled @ plain.flatten())
        direction: Tensor = plain - (woodbury @ solved).view_as(plain)
        return direction
