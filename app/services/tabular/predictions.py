"""Predictions for records."""

from collections.abc import Mapping, Sequence
from typing import Any

from app.core.progress import Progress, ignore
from app.core.tabular.scoring import Scorer
from app.problems import InvalidRequestError, UnreadableFileError
from app.services.answers import Prediction, Predictions, predictions
from app.services.loaded import Loaded
from app.services.tabular.records import core_table
from app.tables.numbers import Decimal
from app.tables.objects import from_objects
from app.tables.records import features_wanted, read_features
from app.tables.table import Table


def predict_records(loaded: Loaded, records: Sequence[Mapping[str, Any]]) -> Predictions:
    """The records go through the reader that uploads do, and nothing of them is kept."""
    scorer, found, ignored = loaded.records, list[Prediction](), list[str]()
    if records:
        try:
            table = from_objects(records, features_wanted(list(scorer.model.columns)))
            found, ignored = predict(scorer, table), table.ignored
        except UnreadableFileError as error:
            raise InvalidRequestError(f"In `records`: {error}") from None
    return {"model": loaded.model, "version": loaded.version, "predictions": found, "ignored_columns": ignored}


def predict(scorer: Scorer, table: Table, decimal: Decimal = None, progress: Progress = ignore) -> list[Prediction]:
    found = scorer.predict(core_table(read_features(table, scorer.model.columns, decimal)), progress)
    unknown = (found.unseen.get(row, []) for row in range(len(found.predicted)))
    return predictions(found.predicted, found.probability, found.fair_probability, unknown)
