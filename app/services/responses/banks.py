"""A version from a table of calibrated parameters."""

from typing import IO

from app.core.cognitive.linking.bank import bank_model
from app.core.cognitive.linking.scale import Normal
from app.core.cognitive.model import ResponseModel
from app.services.registry.models import Draft
from app.tables.readers.bank import BankFile, BankOptions


def read_bank(file: IO[bytes], options: BankOptions, *, max_bytes: int) -> tuple[ResponseModel, list[str]]:
    """The model, and the columns that were ignored."""
    bank, prior = BankFile.read(file, options, max_bytes=max_bytes), Normal(options.prior_mean, options.prior_sd)
    model = bank_model(bank.exercise_ids, bank.slope, bank.intercept, bank.guessing, prior, bank.q_pairs)
    return model, bank.ignored_columns


def bank_draft(file: IO[bytes], options: BankOptions, *, max_bytes: int) -> tuple[Draft, list[str]]:
    """The same, as a version."""
    model, ignored = read_bank(file, options, max_bytes=max_bytes)
    stated = options.model_dump(include={"parameterisation", "scaling", "prior_mean", "prior_sd"})
    size = {"exercises": len(model.exercise_ids), "concepts": len(model.backbone.q_matrix.concept_ids)}
    settings = {"backbone": model.backbone.name, **stated}
    return Draft("responses", False, settings, {"data": size}, model.to_bytes()), ignored
