"""A log made ready for training."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray

from app.core.cognitive.data.attempts import Attempts, Log, Repeats, for_training
from app.core.cognitive.data.holdout import held_out
from app.core.cognitive.data.qmatrix import QMatrix
from app.core.cognitive.data.responses import Responses
from app.core.devices import CPU
from app.core.errors import UnsuitableDataError

LEAST_LEARNERS = 10
LEAST_EXERCISES = 3
LEAST_RESPONSES = 100


@dataclass(frozen=True)
class Cohort:
    """One response per learner and exercise, on the device that trains."""

    learner_ids: list[str]
    exercise_ids: list[str]
    responses: Responses
    q_matrix: QMatrix
    repeated_attempts: int
    repeats: Repeats
    time: NDArray[np.int64] | None  # (responses,)

    @classmethod
    def of(
        cls,
        log: Log,
        q_pairs: Iterable[tuple[str, str]] = (),
        device: torch.device = CPU,
        repeats: Repeats = "encounters",
    ) -> Self:
        """Raises UnsuitableDataError where the log cannot be trained on. Later steps pass the model's `repeats`."""
        counted = log.attempts.encounters(for_training(repeats))
        require_enough(learners=len(log.learner_ids), exercises=len(log.exercise_ids), responses=len(counted))
        if counted.correct.all() or not counted.correct.any():
            which = "first" if for_training(repeats) == "first" else "counted"
            raise UnsuitableDataError(
                f"Every {which} attempt is {'right' if counted.correct[0] else 'wrong'}, so nothing tells learners "
                "apart. Check the log's `correct` column and `pass_mark`."
            )
        responses = Responses.of(counted, len(log.learner_ids), len(log.exercise_ids), device)
        q_matrix = QMatrix.of(q_pairs, log.exercise_ids, device)
        return cls(
            log.learner_ids,
            log.exercise_ids,
            responses,
            q_matrix,
            len(log.attempts) - len(counted),
            repeats,
            counted.time if log.stated_times else None,
        )

    def attempts(self) -> Attempts:
        """The responses as arrays on the CPU."""
        own = self.responses
        return Attempts(own.learner.cpu().numpy(), own.exercise.cpu().numpy(), own.correct.cpu().numpy(), self.time)

    def including(self, exercise_ids: list[str], q_matrix: QMatrix) -> Self:
        """With a version's exercises too, answered or not. Those that have no concept here take the version's."""
        names, device = sorted({*self.exercise_ids, *exercise_ids}), self.responses.device
        pairs = self.q_matrix.pairs(self.exercise_ids)
        tagged = {name for name, _ in pairs}
        pairs += [pair for pair in q_matrix.pairs(exercise_ids) if pair[0] not in tagged]
        responses = self.responses
        if names != self.exercise_ids:
            place = {name: index for index, name in enumerate(names)}
            index = torch.tensor([place[name] for name in self.exercise_ids], dtype=torch.int32, device=device)
            responses = replace(responses, exercise=index[responses.exercise], exercise_count=len(names))
        return replace(self, exercise_ids=names, responses=responses, q_matrix=QMatrix.of(pairs, names, device))

    def split(self, share: float, seed: int) -> tuple[Responses, Responses]:
        """The responses to fit on, and those held out."""
        chosen = held_out(self.responses, self.learner_ids, self.exercise_ids, share=share, seed=seed)
        return self.responses.select(~chosen), self.responses.select(chosen)


def is_enough(*, learners: int, exercises: int, responses: int) -> bool:
    return learners >= LEAST_LEARNERS and exercises >= LEAST_EXERCISES and responses >= LEAST_RESPONSES


def require_enough(*, learners: int, exercises: int, responses: int) -> None:
    """Raises UnsuitableDataError where a log is too small to train on."""
    if not is_enough(learners=learners, exercises=exercises, responses=responses):
        raise UnsuitableDataError(
            f"Too little data to train on: {learners} learners, {exercises} exercises and {responses} responses. "
            f"Upload at least {LEAST_LEARNERS} learners, {LEAST_EXERCISES} exercises and {LEAST_RESPONSES} responses, "
            "not counting repeated attempts."
        )
