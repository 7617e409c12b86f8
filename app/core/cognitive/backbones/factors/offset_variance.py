"""Learns the variance of the concept offsets by Fisher scoring on the marginal likelihood.

Only *pairs* of one learner's responses in one concept are used. A lone right or wrong answer says nothing about the
variance, and where most cells hold one response, the approximations' small errors on those would drown the pairs.
"""

import torch
from torch import Tensor

from app.core.arrays import at, dots
from app.core.cognitive.backbones.factors.posterior import Posterior
from app.core.cognitive.backbones.factors.ragged import RaggedHistories, times_matrix

START = 0.1
START_PRECISION = 2 / 0.3**2  # of a prior around START, in the doubled units of `evidence`
LEAST = 1e-3
LARGEST_RATIO = 3.0  # of one step


def evidence(
    histories: RaggedHistories, posterior: Posterior[Tensor], slope: Tensor, information: Tensor, spread: Tensor
) -> Tensor:
    """Twice the score and twice the information at the present variance, (2,).

    The last three are each response's derivatives and the posterior variance of its log odds, (responses,).
    Each total is a sum over cells, less the terms that pair a response with itself.
    """
    cell, share, variance = histories.cell, histories.share, histories.offset_variance
    if not share.shape[1]:
        return slope.new_zeros(2)
    slope, information, spread = slope[:, None], information[:, None], spread[:, None]
    own_information = share.square() * information
    own_pull = share * slope + own_information * at(posterior.offset, cell)  # as if the offset were 0

    def by_cell(values: Tensor) -> Tensor:
        return values.new_zeros(len(posterior.offset)).index_add_(0, cell.flatten(), values.flatten())[:-1]

    pull, total = by_cell(own_pull), by_cell(own_information)
    shrink = 1 / (1 + variance * total)
    # What the factors have already taken of each cell's and each response's pull.
    lean = posterior.lean[:-1]
    taken = dots(times_matrix(lean, posterior.covariance, histories.cells.learner[:-1]), lean) / variance**2
    from_factors = spread - dots(share.square(), at(posterior.offset_variance, cell))[:, None]
    own_taken, own_shrink = own_information * information * from_factors, at(shrink, cell)
    own_expected = own_information * (1 + variance * own_information)
    score = ((shrink * pull).square() - shrink * total + taken).sum()
    score -= (own_shrink.square() * (own_pull.square() - own_expected) + own_taken).sum()
    fisher = (shrink * total * (shrink * total - taken)).sum()
    fisher -= (own_shrink * own_information * (own_shrink * own_information - own_taken)).sum()
    return torch.stack([score, fisher])


def updated(variance: Tensor, total_evidence: Tensor) -> Tensor:
    """The variance after one step. That of a model without offsets is 0, and stays so."""
    score, fisher = total_evidence
    step: Tensor = (score + START_PRECISION * (START - variance)) / (fisher.clamp_min(0) + START_PRECISION)
    return (variance + step).clamp_min(LEAST).clamp(variance / LARGEST_RATIO, variance * LARGEST_RATIO)
