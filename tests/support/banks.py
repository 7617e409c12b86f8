"""Banks with known parameters, and cohorts that answer them."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from app.core.cognitive.data.attempts import Attempts, Log
from app.core.cognitive.data.simulation import Simulation
from app.core.cognitive.linking.bank import bank_model
from app.core.cognitive.linking.scale import Normal
from app.core.cognitive.model import ResponseModel
from app.core.cognitive.scoring.mastery import DiagnosisTable
from app.core.cognitive.scoring.scorer import ResponseScorer

RANDOM = np.random.default_rng(11)
SLOPE, INTERCEPT = RANDOM.lognormal(0.2, 0.3, 300), RANDOM.normal(0, 1.2, 300)


def names(exercises: Sequence[int]) -> list[str]:
    return [f"e{index:03}" for index in exercises]


def q_pairs(exercises: Sequence[int], concepts: int = 4) -> list[tuple[str, str]]:
    return [(name, f"c{index % concepts}") for index, name in zip(exercises, names(exercises), strict=True)]


def bank(size: int, *, guessing: float = 0.0, pairs: Sequence[tuple[str, str]] | None = None) -> ResponseModel:
    pairs = q_pairs(range(size)) if pairs is None else pairs
    return bank_model(names(range(size)), SLOPE[:size], INTERCEPT[:size], np.full(size, guessing), Normal(), pairs)


def answered(
    exercises: Sequence[int],
    learners: int,
    *,
    each: int = 25,
    mean: float = 0,
    sd: float = 1,
    easier: object = 0,
    seed: int = 0,
) -> Log:
    """`easier` is added to the intercepts of `exercises`."""
    random, size = np.random.default_rng(seed), len(exercises)
    asked = np.sort(random.random((learners, size)).argsort(1)[:, :each]).astype(np.int32)
    logit = SLOPE[exercises][asked] * random.normal(mean, sd, (learners, 1)) + (INTERCEPT[exercises] + easier)[asked]
    learner = np.arange(learners, dtype=np.int32).repeat(asked.shape[1])
    attempts = Attempts(learner, asked.ravel(), (random.random(asked.shape) < expit(logit)).ravel())
    return Log([f"s{seed}u{index:05}" for index in range(learners)], names(exercises), attempts)


def diagnosed(model: ResponseModel, log: Log) -> DiagnosisTable:
    """After a round trip through bytes."""
    scorer = ResponseScorer(ResponseModel.from_bytes(model.to_bytes()))
    return scorer.diagnose(scorer.evidence(scorer.reindexed(log.attempts, log.exercise_ids), len(log.learner_ids)))


def true_mastery(truth: Simulation) -> np.ndarray:
    """Each learner's chance, averaged over each concept's exercises, (learners, concepts). Nobody guesses."""
    logit = truth.slope * truth.ability[:, None] + truth.intercept
    if truth.offset is not None:
        logit += truth.offset[:, truth.exercise_concepts].mean(2)
    members = (np.any(truth.exercise_concepts == concept, axis=1) for concept in np.unique(truth.exercise_concepts))
    return np.column_stack([expit(logit[:, among]).mean(1) for among in members])
