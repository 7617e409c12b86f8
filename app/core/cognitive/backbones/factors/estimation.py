"""Variational EM for the factor models: each round is one Newton step for every learner and one for every exercise."""

from dataclasses import dataclass, fields, replace
from typing import ClassVar, Self

import torch
from torch import Tensor

from app.core.cognitive.backbones.calibration import LEAST_SLOPE, cohort_spread, first_intercepts, floored_step
from app.core.cognitive.backbones.factors import offset_variance
from app.core.cognitive.backbones.factors.links import Links
from app.core.cognitive.backbones.factors.posterior import Exercises
from app.core.cognitive.backbones.factors.prior import Prior
from app.core.cognitive.backbones.factors.ragged import OffsetCells, RaggedHistories
from app.core.cognitive.data.qmatrix import QMatrix
from app.core.cognitive.data.responses import Responses
from app.core.cognitive.data.sampling import sample_learners
from app.core.cognitive.likelihoods.base import Likelihood
from app.core.cognitive.likelihoods.right_or_wrong import RIGHT_OR_WRONG
from app.core.devices import CPU
from app.core.linear import outer
from app.core.progress import Progress, part

ROUNDS = 14
WARM_ROUNDS = 4
START_LOADING = 0.1
START_STATE_VARIANCE = 0.3
# Exercise parameters gain nothing from more responses than this.
ENOUGH_RESPONSES = 1_000_000
ENOUGH_PER_EXERCISE = 500
MOST_RESPONSES = 6_000_000  # bounds the memory of a fit


@dataclass(frozen=True)
class Fit:
    """All that is fitted. The last row stands for an unseen exercise."""

    likelihood: ClassVar[Likelihood] = RIGHT_OR_WRONG

    parameters: Tensor  # (exercises + 1, 1 + factors): the intercept, then the loadings
    doubt: Tensor  # (exercises + 1,)
    offset_variance: Tensor  # (), and 0 for a model without offsets
    prior: Prior

    def exercises(self, links: Links) -> Exercises:
        """In the form that learners are scored against."""
        intercept, loadings = self.parameters[:, 0].contiguous(), self.parameters[:, 1:].contiguous()
        variance = float(self.offset_variance)
        return Exercises(
            intercept, loadings, self.doubt, links if variance else links.emptied(), variance, self.likelihood
        )

    def tensors(self) -> dict[str, Tensor]:
        own = {"parameters": self.parameters, "doubt": self.doubt, "offset_variance": self.offset_variance}
        return own | {f"prior_{name}": tensor for name, tensor in vars(self.prior).items()}

    @classmethod
    def from_tensors(cls, tensors: dict[str, Tensor]) -> Self:
        prior = Prior(*(tensors[f"prior_{field.name}"] for field in fields(Prior)))
        return cls(tensors["parameters"], tensors["doubt"], tensors["offset_variance"], prior)


def estimate(
    responses: Responses, q_matrix: QMatrix, progress: Progress, start: Fit | None, *, factors: int, offsets: bool
) -> Fit:
    """Fits a model with `factors` dimensions, with or without concept offsets."""
    links = Links.of_offsets(q_matrix, responses.exercise_count)
    fit = start or _first_guess(responses, len(q_matrix.concept_ids), factors, offsets and links.width > 0)
    sample = sample_learners(responses, ENOUGH_RESPONSES, per_exercise=ENOUGH_PER_EXERCISE, most=MOST_RESPONSES)
    cohort = _Cohort(sample.responses, fit.exercises(links), sample.stands_for)
    # Learners start at the prior, so they get a step's start on the exercises.
    ahead, steps = (1, 1 + ROUNDS) if start is None else (2, 2 + WARM_ROUNDS)
    for done in range(steps):
        expected = cohort.step(fit.exercises(links), part(progress, done / steps, (done + 1) / steps))
        if done >= ahead:
            fit = _standardise(_maximise(fit, sample.responses, expected, links), cohort, expected)
    return fit


def _first_guess(responses: Responses, concepts: int, factors: int, offsets: bool) -> Fit:
    counts = responses.outcome_counts() + 1.0
    counts = torch.cat([counts, counts.mean(0, keepdim=True)])
    # Drawn on the CPU, so that every device starts alike.
    noise = torch.randn(len(counts), factors + 1, generator=torch.Generator().manual_seed(0), device=CPU)
    parameters = START_LOADING * noise.to(responses.device)
    parameters[:, 0], parameters[:, 1] = first_intercepts(counts), 1
    variance = counts.new_tensor(offset_variance.START * offsets)
    return Fit(parameters, torch.zeros_like(counts[:, 0]), variance, Prior.initial(parameters, concepts))


@dataclass(frozen=True)
class _Expected:
    """What the exercises' step needs from the learners' step."""

    factors: Tensor  # (learners, factors)
    covariance: Tensor  # (learners, factors, factors)
    slope: Tensor  # (responses,)
    information: Tensor  # (responses,)
    with_factors: Tensor  # (responses, factors): the covariance of the log odds with the factors
    offset_evidence: Tensor  # (blocks, 2)


class _Block:
    """Some learners, with their states so far and the variance of each response's log odds."""

    def __init__(self, responses: Responses, exercises: Exercises) -> None:
        zeros, self.cells = exercises.loadings.new_zeros, OffsetCells(responses, exercises.links)
        self.factors = zeros(responses.learner_count, exercises.loadings.shape[1])
        self.offset, self.variance = zeros(len(self.cells.key)), zeros(len(responses)) + START_STATE_VARIANCE

    def step(self, exercises: Exercises) -> tuple[Tensor, ...]:
        """The fields of `_Expected`."""
        histories = RaggedHistories(self.cells, exercises)
        posterior = histories.newton_step(self.factors, self.offset, self.variance)
        found = histories.project(posterior)
        self.factors, self.offset, self.variance = posterior.factors, posterior.offset, found.variance
        slope, information = histories.derivatives(found.mean, found.variance)
        evidence = offset_variance.evidence(histories, posterior, slope, information, found.variance)
        return posterior.factors, posterior.covariance, slope, information, found.with_factors, evidence[None]


class _Cohort:
    """The learners' side of the fit, in blocks that stay in the cache."""

    def __init__(self, responses: Responses, exercises: Exercises, stands_for: Tensor) -> None:
        self.blocks, self.stands_for = [_Block(own, exercises) for own in responses.blocks()], stands_for

    def step(self, exercises: Exercises, progress: Progress) -> _Expected:
        parts = []
        for index, block in enumerate(self.blocks):
            progress(index / len(self.blocks))
            parts.append(block.step(exercises))
        return _Expected(*map(torch.cat, zip(*parts, strict=True)))


def _maximise(fit: Fit, responses: Responses, expected: _Expected, links: Links) -> Fit:
    """One Newton step on each exercise's expected log posterior, and then one on the priors."""
    prior, size = fit.prior, fit.parameters.shape[1]
    design = torch.nn.functional.pad(expected.factors, (1, 0), value=1)
    moments = outer(design, design).view(-1, size, size)
    moments[:, 1:, 1:] += expected.covariance
    gradient = (prior.centres(links) - fit.parameters) / prior.variance
    gradient[:-1] += responses.sum_by_exercise(design, expected.slope, of="learners")
    gradient[:-1, 1:] -= responses.sum_by_exercise(expected.with_factors, expected.information, of="responses")
    curvature = (1 / prior.variance).diag().repeat(len(gradient), 1, 1)
    curvature.flatten(1)[:-1] += responses.sum_by_exercise(moments.flatten(1), expected.information, of="learners")
    parameters, uncertainty = floored_step(fit.parameters, gradient, curvature, slope_column=1)
    variance = offset_variance.updated(fit.offset_variance, expected.offset_evidence.sum(0))
    return Fit(parameters, uncertainty[:, :2].sum(1), variance, prior.updated(parameters, uncertainty, links))


def _standardise(fit: Fit, cohort: _Cohort, expected: _Expected) -> Fit:
    """Parameter expansion: moves the scale so that general ability has mean 0 and variance 1 in the cohort."""
    ability, weight = expected.factors[:, 0], cohort.stands_for
    mean = weight @ ability / weight.sum()
    spread = cohort_spread(weight @ ((ability - mean).square() + expected.covariance[:, 0, 0]), weight.sum())
    for block in cohort.blocks:
        block.factors = torch.column_stack([(block.factors[:, 0] - mean) / spread, block.factors[:, 1:]])

    def moved(rows: Tensor) -> Tensor:
        rows = rows.clone()
        rows[..., 0] += rows[..., 1] * mean
        rows[..., 1] *= spread
        return rows

    parameters = moved(fit.parameters)
    parameters[:, 1].clamp_(min=LEAST_SLOPE)
    prior = replace(fit.prior, mean=moved(fit.prior.mean), effect=moved(fit.prior.effect))
    return replace(fit, parameters=parameters, prior=prior)
