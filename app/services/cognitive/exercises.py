"""A version's exercises."""

import math
from dataclasses import dataclass

from pydantic import BaseModel, Field

from app.core.cognitive.scoring import Scorer
from app.services.answers import listed
from app.services.paging import Page

FORMULA = "chance = guessing + (1 - guessing) * sigmoid(slope * ability + intercept); difficulty = -intercept / slope"


class Exercise(BaseModel):
    """The calibrated parameters, which a fair version shares with its base."""

    exercise_id: str
    concepts: list[str]
    slope: float
    intercept: float = Field(description="The log odds for an average learner. Higher is easier.")
    difficulty: float = Field(description="The ability at which the log odds are 0. Higher is harder.")
    guessing: float
    response_count: int
    share_right: float | None
    infit: float | None = Field(description="Near 1 is a good fit. Higher is noisier than the model says.")
    correlation: float | None = Field(description="Between the answer and what the learner's other answers predict.")
    thin: bool = Field(description="Few responses, or all with one outcome, so the parameters are mostly the prior's.")
    suspect: bool = Field(description="Abler learners do no better, which often means a wrong answer key.")


@dataclass(frozen=True)
class ExercisePage(Page[Exercise]):
    formula: str = FORMULA


def list_exercises(scorer: Scorer, span: slice) -> list[Exercise]:
    """Sorted by id."""
    indexes, q_matrix = range(len(scorer.exercise_index))[span], scorer.model.backbone.q_matrix
    concepts: dict[int, list[str]] = {index: [] for index in indexes}
    for exercise, concept in zip(q_matrix.exercise.tolist(), q_matrix.concept.tolist(), strict=True):
        concepts.get(exercise, []).append(scorer.concept_ids[concept])
    columns = {"exercise_id": scorer.model.exercise_ids[span], "concepts": list(concepts.values())}
    for name, array in vars(scorer.exercise_table).items():
        floats = array.dtype.kind == "f"
        columns[name] = (
            [v if math.isfinite(v) else None for v in listed(array[span])] if floats else array[span].tolist()
        )
    return [
        Exercise.model_validate(dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)
    ]
