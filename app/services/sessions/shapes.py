"""What the calls for adaptive tests take and give."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, model_validator
from typing_extensions import TypedDict

from app.core.cognitive.adaptive.step import StopReason
from app.services.fields import BoundedList, Id, Request
from app.services.serving.diagnoses import Diagnosis
from app.services.serving.requests import Correct, Reference
from app.services.sessions.settings import MAX_LENGTH, AdaptiveSettings


class SessionRequest(AdaptiveSettings):
    model: Reference
    learner_id: Id | None = None
    use_history: bool = Field(
        False, description="Starts from the learner's logged responses, and asks none again. Needs `diagnose`."
    )
    log_responses: bool = Field(False, description="Appends each answer to the version's dataset. Needs scope `log`.")
    expires_after_seconds: int = Field(86_400, ge=1, le=90 * 86_400, description="Of no answer.")

    @model_validator(mode="after")
    def _names_its_learner(self) -> Self:
        if (self.use_history or self.log_responses) and self.learner_id is None:
            raise ValueError("`use_history` and `log_responses` need a `learner_id`")
        return self


class Answered(Request):
    exercise_id: Id
    correct: Correct


class NextRequest(AdaptiveSettings):
    model: Reference
    responses: BoundedList[Answered] = Field(
        [], max_length=MAX_LENGTH, description="The test's answers so far, in order."
    )
    seed: int | None = Field(None, ge=0, lt=2**63, description="For `max_exposure`: one for each candidate's test.")


class Progress(TypedDict):
    model: str
    version: int
    next_exercise_id: Annotated[str | None, Field(description="Null once the test is over.")]
    stop_reason: Literal[StopReason, "expired"] | None
    passed: Annotated[bool | None, Field(description="Once a test with a `cut_score` is over.")]
    pass_probability: float | None
    diagnosis: Diagnosis


class SessionState(Progress):
    id: str


class Entry(BaseModel):
    """An answer, and the estimate after it."""

    exercise_id: str
    correct: bool
    ability: float
    ability_standard_error: float
    answered_at: datetime


class Transcript(BaseModel):
    id: str
    model: str
    version: int
    learner_id: str | None
    settings: dict[str, Any]
    history: list[dict[str, Any]] = Field(
        description="The logged responses that it started from. Empty but for `admin`."
    )
    answers: list[Entry]
    stop_reason: Literal[StopReason, "expired"] | None
    passed: bool | None
    pass_probability: float | None
    created_at: datetime
