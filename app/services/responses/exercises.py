"""A version's exercises."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, Field

from app.core.cognitive.scoring.scorer import ResponseScorer
from app.services.serving.answers import column
from app.storage.paging import Page, Paging, page_of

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


def exercise_table(scorer: ResponseScorer) -> pa.Table:
    """Sorted by id."""
    q_matrix, ids = scorer.model.backbone.q_matrix, scorer.model.exercise_ids
    starts = q_matrix.exercise.numpy().searchsorted(np.arange(len(ids) + 1)).astype(np.int32)
    concepts = pa.ListArray.from_arrays(
        starts, pa.array(scorer.concept_ids, pa.string()).take(q_matrix.concept.numpy())
    )
    figures = {name: column(array) for name, array in vars(scorer.exercise_table).items()}
    return pa.table({"exercise_id": ids, "concepts": concepts, **figures})


def list_exercises(scorer: ResponseScorer, paging: Paging) -> ExercisePage:
    table = exercise_table(scorer)
    items = list(map(Exercise.model_validate, table.slice(paging.offset, paging.limit).to_pylist()))
    return ExercisePage(**vars(page_of(items, len(table), paging)))
