"""A log made ready for training."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import torch

from app.core.cognitive.attempts import Log
from app.core.cognitive.holdout import held_out
from app.core.cognitive.qmatrix import QMatrix
from app.core.cognitive.responses import CPU, Responses
from app.core.errors import UnsuitableDataError

LEAST_LEARNERS = 10
LEAST_EXERCISES = 3
LEAST_RESPONSES = 100


@dataclass(frozen=True)
class Cohort:
    """Each learner's first encounter with each exercise, on the device that trains."""

    learner_ids: list[str]
    exercise_ids: list[str]
    responses: Responses
    q_matrix: QMatrix
    repeated_attempts: int

    @classmethod
    def of(cls, log: Log, q_pairs: Iterable[tuple[str, str]] = (), device: torch.device = CPU) -> Self:
        """Raises UnsuitableDataError where the log cannot be trained on."""
        first = log.attempts.encounters("first")
        require_enough(learners=len(log.learner_ids), exercises=len(log.exercise_ids), responses=len(first))
        if first.correct.all() or not first.correct.any():
            raise UnsuitableDataError(
                f"Every first attempt is {'right' if first.correct[0] else 'wrong'}, so nothing tells learners apart. "
                "Check the log's `correct` column and `pass_mark`."
            )
        responses = Responses.of(first, len(log.learner_ids), len(log.exercise_ids), device)
        q_matrix = QMatrix.of(q_pairs, log.exercise_ids, device)
        return cls(log.learner_ids, log.exercise_ids, responses, q_matrix, len(log.attempts) - len(first))

    def split(self, share: float, seed: int) -> tuple[Responses, Responses]:
        """The responses to fit on, and those held out."""
        chosen = held_out(self.responses, self.learner_ids, self.exercise_ids, share=share, seed=seed)
        return self.responses.select(~chosen), self.responses.select(chosen)


def require_enough(*, learners: int, exercises: int, responses: int) -> None:
    """Raises UnsuitableDataError where a log is too small to train on."""
    if learners < LEAST_LEARNERS or exercises < LEAST_EXERCISES or responses < LEAST_RESPONSES:
        raise UnsuitableDataError(
            f"Too little data to train on: {learners} learners, {exercises} exercises and {responses} responses. "
            f"Upload at least {LEAST_LEARNERS} learners, {LEAST_EXERCISES} exercises and {LEAST_RESPONSES} responses, "
            "not counting repeated attempts."
        )
