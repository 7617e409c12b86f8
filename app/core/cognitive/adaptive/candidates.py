"""Candidates to try a test on: drawn from the version itself, or replayed from a log."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.core.cognitive.data.attempts import Log
from app.core.cognitive.linking.scale import Normal
from app.core.cognitive.scoring.scorer import ResponseScorer
from app.core.errors import UnsuitableDataError


@dataclass(frozen=True)
class Candidate:
    ability: float
    """What the test should find: the true ability or, in a replay, the one from all the learner's responses."""
    correct: NDArray[np.bool_]  # (exercises,)
    answered: NDArray[np.bool_] | None = None  # (exercises,), where some answers are not known


def simulated(
    scorer: ResponseScorer, count: int, abilities: Normal | None = None, seed: int = 0
) -> Iterator[Candidate]:
    """They answer as the version says, with factors and concept offsets if it has them. By default, like its cohort."""
    backbone, scale, random = scorer.model.measure, scorer.model.scale, np.random.default_rng(seed)
    abilities = abilities or scale.cohort
    for ability in random.normal(abilities.mean, abilities.sd, count).tolist():
        latent = backbone.drawn_latent((ability - scale.prior.mean) / scale.prior.sd, random)
        chance = backbone.likelihood.chance(latent).numpy()
        yield Candidate(ability, (random.random(len(chance)) < chance)[:-1])


def replayed(scorer: ResponseScorer, log: Log, most: int, seed: int = 0) -> tuple[Iterator[Candidate], int]:
    """Up to `most` of the log's learners, at random, and how many they are."""
    responses = scorer.evidence(scorer.reindexed(log.attempts, log.exercise_ids), len(log.learner_ids))
    chosen = np.random.default_rng(seed).permutation(np.flatnonzero(responses.starts.diff().numpy()))[:most]
    if not len(chosen):
        raise UnsuitableDataError(
            "The log has no response to an exercise of this version. Check its exercise ids, which are text."
        )

    def candidate(learner: int) -> Candidate:
        own = responses.run(learner, learner + 1)
        correct, answered = np.zeros((2, own.exercise_count), bool)
        correct[own.exercise.numpy()], answered[own.exercise.numpy()] = own.correct.numpy(), True
        return Candidate(float(scorer.diagnose(own, []).ability[0]), correct, answered)

    return map(candidate, chosen.tolist()), len(chosen)
