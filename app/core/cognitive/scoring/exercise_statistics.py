"""What a version knows about each exercise: its parameters, how well they fit, and whether to trust them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from app.core.cognitive.backbones.base import Backbone
from app.core.cognitive.backbones.logistic import Logistic, logistic_view
from app.core.cognitive.backbones.validation import left_out
from app.core.cognitive.data.responses import Responses
from app.core.cognitive.data.sampling import sample_learners
from app.core.cognitive.linking.scale import Normal
from app.core.progress import Progress

THIN = 20  # responses
FLAT_SLOPE = 0.2
LEAST_SIGNIFICANCE = 2.0
# Fit is measured on a sample of a large log.
ENOUGH_RESPONSES = 100_000
ENOUGH_PER_EXERCISE = 500
MOST_RESPONSES = 4_000_000


@dataclass(frozen=True)
class ExerciseFit:
    """What the training responses showed. Each tensor has a row per exercise."""

    outcomes: Tensor  # (exercises, 2): wrong and right answers
    infit: Tensor
    correlation: Tensor
    given: Tensor | None = None
    """True where the parameters were calibrated elsewhere, and so do not rest on these responses."""

    @property
    def thin(self) -> Tensor:
        few = (self.outcomes.sum(1) < THIN) | (self.outcomes.amin(1) == 0)
        return few if self.given is None else few & ~self.given

    @classmethod
    def of(cls, backbone: Backbone, responses: Responses, progress: Progress) -> Self:
        """Each response is set against a prediction from its learner's other responses."""
        sample = sample_learners(responses, ENOUGH_RESPONSES, per_exercise=ENOUGH_PER_EXERCISE, most=MOST_RESPONSES)
        own = sample.responses
        logit, right = left_out(backbone, own, progress)[1].double(), own.correct.double()
        count = own.outcome_counts().sum(1).clamp_min(1)

        def mean(values: Tensor) -> Tensor:
            return own.exercise.bincount(values, own.exercise_count) / count

        residual, variance = backbone.likelihood[own.exercise].residuals(logit.sigmoid(), right)
        infit = mean(residual.square()) / mean(variance)
        logit, right = (values - mean(values)[own.exercise] for values in (logit, right))
        correlation = mean(logit * right) / (mean(logit.square()) * mean(right.square())).sqrt()
        return cls(responses.outcome_counts().int(), infit.float(), correlation.float())


@dataclass(frozen=True)
class ExerciseTable:
    """One entry per exercise. A figure that the responses or the backbone leave undefined is NaN.

    chance = guessing + (1 - guessing) x sigmoid(slope x ability + intercept), and difficulty = -intercept / slope.
    """

    slope: NDArray[np.float32]
    intercept: NDArray[np.float32]
    difficulty: NDArray[np.float32]
    guessing: NDArray[np.float32]
    response_count: NDArray[np.int32]
    share_right: NDArray[np.float32]
    infit: NDArray[np.float32]
    """Squared residuals over their expected sum. Near 1 is a good fit, and higher is noisier than the model says."""
    correlation: NDArray[np.float32]
    """Between the answer and what the learner's other answers predict."""
    thin: NDArray[np.bool_]
    """Too few responses, or all with one outcome, so the parameters are mostly the prior's."""
    suspect: NDArray[np.bool_]
    """Abler learners do no better, which often means a wrong answer key."""

    @classmethod
    def of(cls, backbone: Backbone, fit: ExerciseFit, cohort: Normal) -> Self:
        """On the scale on which the backbone's own cohort is `cohort`."""
        view, count = logistic_view(backbone), fit.outcomes.sum(1, dtype=torch.int32)
        curve = view.logistic() if view else Logistic(*fit.infit.new_full((3, len(count) + 1), torch.nan))
        slope, intercept, guessing = (column[:-1] for column in vars(cohort.from_standard(curve)).values())
        thin = fit.thin
        # The prior holds a slope up until there are many responses. A negative correlation shows much sooner.
        reversed_ = fit.correlation * count.clamp_max(ENOUGH_PER_EXERCISE).sqrt() < -LEAST_SIGNIFICANCE
        suspect = ~thin & ((curve.slope[:-1] < FLAT_SLOPE) | reversed_)
        columns = slope, intercept, -intercept / slope, guessing, count, fit.outcomes[:, 1] / count
        return cls(*(column.cpu().numpy() for column in (*columns, fit.infit, fit.correlation, thin, suspect)))
