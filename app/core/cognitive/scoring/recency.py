"""Weights that let a diagnosis follow a learner who changes.

A response's weight halves with every `half_life` responses that the learner gives after it. It ages only up to the
learner's latest response of the other outcome. So a new right answer ages wrong answers and no right one, and cannot
lower proficiency; under plain decay, a right answer to an easy exercise would, by ageing those to hard ones.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from app.core.cognitive.backbones.base import Backbone
from app.core.cognitive.data.cohort import Cohort
from app.core.cognitive.data.responses import Responses
from app.core.cognitive.data.sampling import sample_learners
from app.core.errors import UnsuitableDataError
from app.core.evaluation import metrics
from app.core.progress import Progress

HALF_LIVES = (400.0, 200.0, 100.0, 50.0, 25.0, 12.0)
MOST_LATEST = 10  # of a learner's responses are predicted, and at most a fifth
LEAST_EARLIER = 10
LEAST_LEARNERS = 20
SAMPLE = 200_000
# Weights widen every standard error, so they must gain this much log loss, and this many of its standard errors.
LEAST_GAIN = 0.002
LEAST_SIGNIFICANCE = 2.0

HalfLife = float | Literal["auto"] | None
Rule = Literal["given", "no_timestamps", "too_few_histories", "no_gain", "best_prediction"]


@dataclass(frozen=True)
class HalfLifeTrial:
    """The log loss on learners' latest responses, predicted from their earlier ones."""

    half_life: float | None
    log_loss: float


@dataclass(frozen=True)
class Recency:
    """A half-life in responses, or None for equal weights, with the rule that settled it and what was tried."""

    half_life: float | None
    rule: Rule
    trials: list[HalfLifeTrial]


def ages(learner: NDArray[np.int32], correct: NDArray[np.bool_], time: NDArray[np.int64]) -> NDArray[np.float32]:
    """How many responses lie strictly between each one and its learner's latest of the other outcome."""
    before, through = _places(learner, time)
    latest = np.zeros((learner.max(initial=0) + 1, 2), np.intp)
    label = correct.astype(np.intp)
    np.maximum.at(latest, (learner, label), before)
    age: NDArray[np.float32] = np.maximum(latest[learner, 1 - label] - through, 0).astype(np.float32)
    return age


def weighted(responses: Responses, age: NDArray[np.float32], half_life: float | None) -> Responses:
    """The same responses, with weights for their ages."""
    if half_life is None:
        return responses
    return replace(responses, weight=torch.as_tensor(np.exp2(age / -half_life), device=responses.device))


def check_half_life(half_life: HalfLife, *, has_timestamps: bool) -> None:
    """Raises UnsuitableDataError for a half-life that cannot be used."""
    if half_life is None or half_life == "auto":
        return
    if not 1 <= half_life < math.inf:
        raise UnsuitableDataError("`half_life` is a number of responses, and must be at least 1.")
    if not has_timestamps:
        raise UnsuitableDataError(
            "`half_life` needs the order of responses, and the log has no timestamps. "
            "Upload it with a `timestamp` column, or leave `half_life` out."
        )


def choose_half_life(backbone: Backbone, cohort: Cohort, asked: HalfLife, progress: Progress) -> Recency:
    """The half-life that best predicts each learner's latest responses, unless one was asked for."""
    if asked != "auto":
        return Recency(asked, "given", [])
    if cohort.time is None:
        return Recency(None, "no_timestamps", [])
    sample = sample_learners(cohort.responses, SAMPLE, per_exercise=0, most=SAMPLE)
    time = cohort.time[sample.chosen[cohort.responses.learner].cpu().numpy()]
    is_earlier, is_latest = _earlier_and_latest(sample.responses, time)
    earlier, latest = (sample.responses.select(_on(side, cohort)) for side in (is_earlier, is_latest))
    if int(latest.starts.diff().count_nonzero()) < LEAST_LEARNERS:
        return Recency(None, "too_few_histories", [])
    age = ages(earlier.learner.cpu().numpy(), earlier.correct.cpu().numpy(), time[is_earlier])
    backbone = backbone.plain()  # it has seen the latest responses, and must not tell them from memory
    losses: dict[float | None, Tensor] = {}
    for half_life in (None, *HALF_LIVES):
        progress(len(losses) / (len(HALF_LIVES) + 1))
        learners = backbone.infer(weighted(earlier, age, half_life))
        losses[half_life] = metrics.losses(backbone.logits(learners, latest.learner, latest.exercise), latest.correct)
    trials = [HalfLifeTrial(half_life, float(loss.mean())) for half_life, loss in losses.items()]
    best = min(trials, key=lambda trial: trial.log_loss).half_life
    gain, error = metrics.clustered_mean(losses[None] - losses[best], latest.learner)
    if gain < max(LEAST_GAIN, LEAST_SIGNIFICANCE * error):
        return Recency(None, "no_gain", trials)
    return Recency(best, "best_prediction", trials)


def _on(mask: NDArray[np.bool_], cohort: Cohort) -> Tensor:
    return torch.as_tensor(mask, device=cohort.responses.device)


def _earlier_and_latest(responses: Responses, time: NDArray[np.int64]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Splits each history that is long enough. Responses with one timestamp stay on one side."""
    learner, starts = responses.learner.cpu().numpy(), responses.starts.cpu().numpy()
    _, through = _places(learner, time)
    latest = through > (starts[1:] - np.minimum(np.diff(starts) // 5, MOST_LATEST))[learner]
    enough = (np.bincount(learner, ~latest) >= LEAST_EARLIER)[learner]
    return enough & ~latest, enough & latest


def _places(learner: NDArray[np.int32], time: NDArray[np.int64]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """In order of learner and time, how many responses come before each, and how many up to the end of its ties."""
    order = np.lexsort((time, learner))
    moment = np.zeros(len(order), np.intp)
    moment[order[1:]] = ((np.diff(learner[order]) != 0) | (np.diff(time[order]) != 0)).cumsum()
    size = np.bincount(moment)
    through = size.cumsum()
    return (through - size)[moment], through[moment]
