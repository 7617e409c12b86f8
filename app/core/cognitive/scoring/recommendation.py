"""The exercises that a learner should try next."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.core.cognitive.data.attempts import Attempts
from app.core.cognitive.scoring.scorer import ResponseScorer

DEFAULT_TARGET = 0.7
REACH = 0.25  # an exercise whose chance is further than this from the target is no way to work on a weakness


@dataclass(frozen=True)
class RecommendedExercise:
    """An exercise's index, the calibrated chance of success, and the index of the weak concept that it is for."""

    exercise: int
    probability: float
    weak_concept: int | None


def recommend(
    scorer: ResponseScorer,
    attempts: Attempts,
    *,
    count: int = 5,
    target: float = DEFAULT_TARGET,
    concepts: Sequence[int] | None = None,
    exercises: Sequence[int] | None = None,
) -> list[RecommendedExercise]:
    """Up to `count` exercises for the one learner, of index 0, who made `attempts`.

    The weak concepts take turns, weakest first, each giving its exercise whose chance is nearest to `target`. The rest
    are the nearest of any concept. An exercise must be in one of `concepts` and among `exercises`, where those are
    given. One that was ever answered right is left out, and so is a suspect one unless `exercises` names it.
    """
    q_matrix = scorer.model.backbone.q_matrix
    q_exercise, q_concept = q_matrix.exercise.numpy(), q_matrix.concept.numpy()
    bank = np.arange(len(scorer.exercise_index), dtype=np.int32)
    allowed = ~scorer.exercise_table.suspect if exercises is None else np.isin(bank, exercises)
    allowed &= ~np.isin(bank, attempts.exercise[attempts.correct])
    responses = scorer.evidence(attempts, 1)
    found = scorer.diagnose(responses)
    weak = np.flatnonzero(found.weak[0, 1:])
    if concepts is not None:
        allowed &= np.isin(bank, q_exercise[np.isin(q_concept, concepts)])
        weak = weak[np.isin(weak, concepts)]
    chance = np.full(len(bank), np.inf)
    chance[allowed] = scorer.predict(responses, np.zeros_like(bank[allowed]), bank[allowed]).probability
    distance = np.abs(chance - target)

    def nearest(among: NDArray[np.integer], reach: float) -> list[int]:
        among = among[distance[among] <= reach]
        return [int(exercise) for exercise in among[distance[among].argsort(kind="stable")[:count]]]

    weak = weak[(-found.shortfall[0, 1:][weak]).argsort(kind="stable")]
    queues = {int(concept): nearest(q_exercise[q_concept == concept], REACH) for concept in weak}
    chosen: dict[int, int | None] = {}
    for turn in range(max(map(len, queues.values()), default=0)):
        for concept, queue in queues.items():
            if turn < len(queue):
                chosen.setdefault(queue[turn], concept)
    for exercise in nearest(bank, 1):
        chosen.setdefault(exercise, None)
    return [RecommendedExercise(exercise, float(chance[exercise]), why) for exercise, why in chosen.items()][:count]
