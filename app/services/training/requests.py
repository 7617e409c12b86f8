"""What a job can be asked to do."""

from typing import Annotated, Literal, Self

from pydantic import Field, GetPydanticSchema, TypeAdapter, model_validator
from pydantic_core import core_schema

from app.core.cognitive.backbones.registry import BACKBONES
from app.core.cognitive.fairness.registry import METHODS
from app.core.tabular.backbones.registry import BACKBONES as RECORD_BACKBONES
from app.core.tabular.fairness.interactions import ALL_PARTS
from app.core.tabular.fairness.registry import METHODS as RECORD_METHODS
from app.services.fields import BoundedList, Name, Number, Request
from app.storage.paging import MAX_ID


def _one_of(*names: str) -> GetPydanticSchema:
    """As `Literal`, for the names in a table."""
    return GetPydanticSchema(lambda *_: core_schema.literal_schema(list(names)))


class Options(Request):
    seed: int = Field(0, ge=0, le=MAX_ID, description="The same data and seed give the same result.")


class PretrainOptions(Options):
    backbone: Annotated[str, _one_of("auto", *BACKBONES, *RECORD_BACKBONES)] = Field(
        "auto", description="`mlp` and `autoint` are for records."
    )
    repeats: Literal["encounters", "first", "latest", "last-attempt"] = Field(
        "encounters", description="Responses: which of a learner's attempts at one exercise counts."
    )
    half_life: Annotated[float, Field(ge=1)] | Literal["auto"] | None = Field(
        "auto", description="Responses: after how many later ones a response's weight halves. Null for equal weights."
    )
    link: bool = Field(True, description="Responses: puts the version on the scale of the model's live version.")
    fix_old_exercises: bool = Field(
        False, description="Responses: keeps the live version's exercises as they are, and calibrates only new ones."
    )


class GroupOptions(Options):
    k: int | None = Field(
        None,
        ge=2,
        le=64,
        description="The number of groups: 2 to 8 for responses (default 2), or at most 64 for records.",
    )
    solver: Literal["exact", "gumbel"] = Field("exact", description="Responses: `gumbel` is the FairWISA paper's.")


class FairOptions(Options):
    method: Annotated[str, _one_of(*METHODS, *RECORD_METHODS)] | None = Field(
        None, description="By default `fairwisa` for responses and `fairint` for records."
    )
    without: BoundedList[Annotated[str, _one_of(*vars(ALL_PARTS))]] = Field(
        [], max_length=4, description="Records: the parts of FairInt to switch off."
    )
    alpha: float | None = Field(None, ge=0, le=1000, description="The weight of L_fair. It is chosen if not given.")
    max_relative_auc_loss: float | None = Field(
        None,
        ge=0,
        le=0.5,
        description="The share of held-out AUC that the choice of alpha may spend. 0.025 if not given.",
    )

    @model_validator(mode="after")
    def _one_of_two(self) -> Self:
        if self.alpha is not None and self.max_relative_auc_loss is not None:
            raise ValueError("give `alpha` or `max_relative_auc_loss`, not both")
        return self


class PipelineOptions(FairOptions, GroupOptions, PretrainOptions):
    pass


class _Job(Options):
    model: Name = Field(description="The model to add to. Its first version creates it.")


class Pretrain(PretrainOptions, _Job):
    """Fits a base version."""

    kind: Literal["pretrain"]
    dataset: Name


class GroupInference(GroupOptions, _Job):
    """Finds the pseudo-groups that a base version treats most differently."""

    kind: Literal["group-inference"]
    base_version: Number


class FairTrain(FairOptions, _Job):
    """Makes a fair version from a pseudo-group matrix and its base version."""

    kind: Literal["fair-train"]
    pseudo_groups: Number


class Pipeline(PipelineOptions, _Job):
    """All three steps."""

    kind: Literal["pipeline"]
    dataset: Name


AnyRequest = Pipeline | Pretrain | GroupInference | FairTrain
JobRequest = Annotated[AnyRequest, Field(discriminator="kind")]
REQUESTS: TypeAdapter[AnyRequest] = TypeAdapter(JobRequest)
