"""What a job can be asked to do."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, model_validator

from app.services.names import Name
from app.services.paging import MAX_ID

Number = Annotated[int, Field(ge=1, le=MAX_ID)]


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    model: Name = Field(description="The model to add to. Its first version creates it.")
    seed: int = Field(0, ge=0, le=MAX_ID, description="The same data and seed give the same result.")


class PretrainOptions(_Request):
    dataset: Name
    backbone: Literal["auto", "irt"] = "auto"


class GroupOptions(_Request):
    k: int = Field(2, ge=2, le=8, description="The number of pseudo-groups.")
    solver: Literal["exact", "gumbel"] = Field("exact", description="`gumbel` is the FairWISA paper's.")


class FairOptions(_Request):
    method: Literal["fairwisa"] = "fairwisa"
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


class Pretrain(PretrainOptions):
    """Fits a base version."""

    kind: Literal["pretrain"]


class GroupInference(GroupOptions):
    """Finds the pseudo-groups that a base version treats most differently."""

    kind: Literal["group-inference"]
    base_version: Number


class FairTrain(FairOptions):
    """Makes a fair version from a pseudo-group matrix and its base version."""

    kind: Literal["fair-train"]
    pseudo_groups: Number


class Pipeline(FairOptions, GroupOptions, PretrainOptions):
    """All three steps."""

    kind: Literal["pipeline"]


AnyRequest = Pipeline | Pretrain | GroupInference | FairTrain
JobRequest = Annotated[AnyRequest, Field(discriminator="kind")]
REQUESTS: TypeAdapter[AnyRequest] = TypeAdapter(JobRequest)
