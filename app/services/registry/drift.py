"""How a version does on what was uploaded after it was trained."""

from dataclasses import asdict

from pydantic import BaseModel, Field

from app.problems import InvalidRequestError
from app.services.auth.principal import Principal
from app.services.kinds import KINDS
from app.services.registry import models
from app.services.registry.loaded import Loaded
from app.storage.database import Database


class DriftReport(BaseModel):
    """From the calibrated chances, on the newest rows that the version was not trained on."""

    model: str
    version: int
    retrain: bool
    reasons: list[str]
    count: int = Field(description="The new responses or records behind the figures.")
    unknown_share: float = Field(description="Of new rows with an exercise or a category that the version lacks.")
    auc: float | None
    log_loss: float | None
    calibration_error: float | None
    predicted: float | None = Field(description="The mean chance.")
    observed: float | None = Field(description="The share that was right, or positive.")
    drifted_exercises: list[str] = Field(description="Clearly easier or harder now than the version predicts.")
    held_out: dict[str, float | None] = Field(description="The calibrated model's figures at training, to compare.")


def report(database: Database, principal: Principal, loaded: Loaded) -> DriftReport:
    with database.read() as connection:
        version = models.find_version(connection, principal, loaded.model, loaded.version)
    if version["dataset_id"] is None:
        raise InvalidRequestError("This version has no dataset, so there is nothing new to judge it on. Name another.")
    found, figures = KINDS[loaded.kind].drift(database, loaded, version), version["figures"]
    then: dict[str, float | None] = figures.get("base_held_out") or figures.get("held_out") or {}
    return DriftReport(
        model=loaded.model,
        version=loaded.version,
        retrain=bool(found.reasons),
        drifted_exercises=[loaded.responses.model.exercise_ids[index] for index in found.drifted],
        held_out={name: then.get(name) for name in ("auc", "log_loss", "calibration_error")},
        **asdict(found),
    )
