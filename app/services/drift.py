"""How a version does on what was uploaded after it was trained."""

from dataclasses import asdict, replace

import numpy as np
import torch
from pydantic import BaseModel, Field
from sqlalchemy import select

from app.core import drift
from app.core.cognitive.holdout import left_out
from app.core.progress import ignore
from app.problems import InvalidRequestError
from app.services import registry
from app.services.cognitive.evidence import logged_evidence
from app.services.cognitive.exercise_index import ExerciseIndex
from app.services.loaded import Loaded
from app.services.tabular.drift import of_records
from app.storage.database import Database
from app.storage.schema import response_packs, uploaded_packs, uploads

MOST_PACKS = 10_000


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


def report(database: Database, loaded: Loaded) -> DriftReport:
    with database.read() as connection:
        version = registry.find_version(connection, loaded.model, loaded.version)
    if version["dataset_id"] is None:
        raise InvalidRequestError("This version has no dataset, so there is nothing new to judge it on. Name another.")
    seen, figures = version["lineage"]["dataset_sequence"] or 0, version["figures"]
    found = (of_records if loaded.kind == "records" else _of_responses)(database, loaded, version["dataset_id"], seen)
    then: dict[str, float | None] = next(
        (figures[name] for name in ("calibrated_held_out", "base_held_out", "held_out") if name in figures), {}
    )
    return DriftReport(
        model=loaded.model,
        version=loaded.version,
        retrain=bool(found.reasons),
        drifted_exercises=[loaded.responses.model.exercise_ids[index] for index in found.drifted],
        held_out={name: then.get(name) for name in ("auc", "log_loss", "calibration_error")},
        **asdict(found),
    )


def _of_responses(database: Database, loaded: Loaded, dataset_id: int, seen: int) -> drift.Drift:
    """Each new response is predicted from its learner's other responses, as held-out ones were."""
    newest = (
        select(response_packs.c.learner_id, response_packs.c.exercises)
        .select_from(uploaded_packs)
        .where(uploads.c.dataset_id == dataset_id, uploads.c.sequence > seen)
        .order_by(uploads.c.sequence.desc())
        .limit(MOST_PACKS)
    )
    scorer = loaded.responses
    with database.read() as connection:
        rows = connection.execute(newest).all()
        codes = np.frombuffer(b"".join(row.exercises for row in rows), "<i4")
        exercise = loaded.codes.indexes(connection, codes, ExerciseIndex(scorer.exercise_index))
    place = {name: at for at, name in enumerate(dict.fromkeys(row.learner_id for row in rows))}
    learner = np.array([place[row.learner_id] for row in rows], np.int64).repeat(
        [len(row.exercises) // 4 for row in rows]
    )
    responses = replace(
        scorer.evidence(logged_evidence(database, loaded, list(place)).attempts, len(place)), weight=None
    )
    new = torch.isin(responses.learner.long() << 32 | responses.exercise, torch.as_tensor(learner << 32 | exercise))
    logit = left_out(scorer.model.backbone, responses, ignore)[1] if len(responses) else torch.empty(0)
    unknown = float((exercise >= len(scorer.exercise_index)).sum() / max(1, len(exercise)))
    return drift.measure(logit[new], responses.correct[new], unknown_share=unknown, exercise=responses.exercise[new])
