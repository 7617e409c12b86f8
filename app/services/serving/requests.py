"""What the serving calls take."""

from datetime import datetime
from typing import Annotated, Any, NotRequired, Self

from pydantic import (
    AfterValidator,
    Field,
    GetPydanticSchema,
    WithJsonSchema,
    model_validator,
    with_config,
)
from pydantic_core import core_schema as core
from typing_extensions import TypedDict

from app.clock import microseconds
from app.core.cognitive.scoring.recommendation import DEFAULT_TARGET
from app.services.fields import MAX_BATCH, BoundedList, Id, Request
from app.tables.options import NO_NUL
from app.tables.parsing.times import too_late

MAX_RESPONSES = 100_000

# The API's parser keeps fractions as text, and pandas writes 1.0 for 1. Python is too slow to mend each.
_WHOLE = core.chain_schema([core.literal_schema(["0.0", "1.0"]), core.float_schema(), core.bool_schema()])
_BOOLEAN = core.union_schema([core.bool_schema(), _WHOLE], mode="left_to_right", custom_error_type="bool_parsing")
Correct = Annotated[
    bool,
    GetPydanticSchema(lambda *_: {**_BOOLEAN}),
    WithJsonSchema({"type": "boolean", "description": "true or false, or 1 or 0."}),
]
Reference = Annotated[
    str,
    Field(
        min_length=1,
        max_length=201,
        pattern=NO_NUL,
        description="`maths@3`, `maths@alias`, or `maths` for `maths@live`.",
    ),
]


def _has_happened(moment: datetime) -> datetime:
    if microseconds(moment) > too_late():
        raise ValueError("it is more than a day in the future. Check its year, and the clock that wrote it")
    return moment


@with_config(Request.model_config)
class InlineResponse(TypedDict):
    """A response that counts for this call, and is not stored."""

    exercise_id: Id
    correct: Correct
    timestamp: NotRequired[Annotated[datetime, AfterValidator(_has_happened)] | None]


class Learner(Request):
    """Either field is enough. The evidence is all that is logged for the learner, and then `responses`."""

    learner_id: Id | None = None
    responses: BoundedList[InlineResponse] | None = Field(None, max_length=MAX_RESPONSES)
    as_of: datetime | None = Field(
        None, description="Leaves out what was logged for a later time. UTC if it has no zone."
    )

    @model_validator(mode="after")
    def _has_evidence(self) -> Self:
        if self.learner_id is None and self.responses is None:
            raise ValueError("give `learner_id`, `responses` or both")
        return self


Concepts = Annotated[
    BoundedList[Id] | None,
    Field(max_length=MAX_RESPONSES, description="The concepts to report, in this order. All if not given."),
]


class DiagnoseRequest(Learner):
    model: Reference
    concepts: Concepts = None


class BatchRequest(Request):
    model: Reference
    learners: BoundedList[Learner] = Field(max_length=MAX_BATCH)
    concepts: Concepts = None


class RecommendRequest(Learner):
    model: Reference
    count: int = Field(5, ge=1, le=1000, description="The most exercises to give.")
    target_probability: float = Field(DEFAULT_TARGET, gt=0, lt=1, description="The chance of success to aim for.")
    concepts: BoundedList[Id] | None = Field(
        None, max_length=MAX_RESPONSES, description="Only exercises of these concepts."
    )
    exercises: BoundedList[Id] | None = Field(None, max_length=MAX_RESPONSES, description="Only these exercises.")


@with_config(Request.model_config)
class Pair(TypedDict):
    learner_id: Id
    exercise_id: Id


class PredictRequest(Request):
    """`pairs` for a model of responses, or `records` for a model of records."""

    model: Reference
    pairs: BoundedList[Pair] | None = Field(None, max_length=MAX_BATCH)
    records: BoundedList[dict[str, Any]] | None = Field(
        None, max_length=MAX_BATCH, description="Each has every feature of the model, as null where there is no value."
    )

    @model_validator(mode="after")
    def _one_of_two(self) -> Self:
        if (self.pairs is None) == (self.records is None):
            raise ValueError("give `pairs` or `records`, and not both")
        return self
