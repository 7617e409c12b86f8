"""Predictions for records."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from app.problems import InvalidRequestError, UnreadableFileError
from app.services.records.forms import core_table
from app.services.registry.loaded import Loaded
from app.services.serving.answers import Predictions, predictions
from app.tables.formats.json_rows import from_objects
from app.tables.readers.records import features_wanted, read_features


def predict_records(loaded: Loaded, records: Sequence[Mapping[str, Any]]) -> Predictions:
    """The records go through the reader that uploads do, and nothing of them is kept."""
    scorer = loaded.records
    answer: Predictions = {"model": loaded.model, "version": loaded.version, "predictions": [], "ignored_columns": []}
    if not records:
        return answer
    try:
        table = replace(from_objects(records, features_wanted(list(scorer.model.columns))), independent_rows=True)
        found = scorer.predict(core_table(read_features(table, scorer.model.columns)))
    except UnreadableFileError as error:
        raise InvalidRequestError(f"In `records`: {error}") from None
    unknown = (found.unseen.get(row, []) for row in range(len(records)))
    answer["predictions"] = predictions(found.predicted, found.probability, found.fair_probability, unknown)
    answer["ignored_columns"] = table.ignored
    return answer
