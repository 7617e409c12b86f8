"""A dataset's stored responses: counting them, giving one learner's, erasing them, and taking an upload back."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np

from app.clock import EPOCH
from app.storage import queries
from app.storage.codecs.packs import SEQUENCE, Unpacked
from app.storage.database import Connection, Row, batches
from app.storage.queries.uploads import ErasedRows

AT_ONCE = 1000  # learners whose rows are read together


def totals(connection: Connection, dataset: Row) -> dict[str, Any]:
    pairs = queries.datasets.q_pairs(connection, dataset["id"], dataset["sequence"])
    return {
        "learners": queries.responses.count_learners(connection, dataset["id"]),
        "exercises": len(queries.responses.published_exercises(connection, dataset["id"])),
        "q_matrix": queries.datasets.size_of(pairs) if pairs else None,
    }


def rows_of(connection: Connection, dataset: Row, learner_id: str) -> dict[str, Any]:
    stored = Unpacked(queries.responses.of_learners(connection, dataset["id"], [learner_id]))
    sent, names = stored.sent, queries.responses.exercise_names(connection, np.unique(stored.sent.exercise).tolist())
    columns = (stored.upload, sent.exercise, sent.correct, stored.score, stored.time)
    rows = [
        {
            "upload": upload,
            "exercise_id": names[code],
            "correct": correct,
            "score": score,
            "timestamp": EPOCH + timedelta(microseconds=time),
        }
        for upload, code, correct, score, time in zip(*(column.tolist() for column in columns), strict=True)
    ]
    every = np.arange(len(rows))
    standing = every[stored.corrections.standing]
    return {
        "rows": [rows[at] for at in standing],
        "superseded_rows": [rows[at] for at in np.setdiff1d(every, standing)],
    }


def erase(connection: Connection, dataset: Row, ids: Sequence[str]) -> ErasedRows:
    runs = (queries.responses.of_learners(connection, dataset["id"], some) for some in batches(sorted({*ids}), AT_ONCE))
    repeats = sum(len(Unpacked(packs).corrections) for packs in runs)
    return replace(queries.responses.erase(connection, dataset["id"], ids), repeats=repeats)


def withdraw(connection: Connection, dataset: Row, number: int) -> int | None:
    """An answer that another upload has too is still there afterwards."""
    dataset_id, staying = dataset["id"], 0
    for some in batches(queries.responses.learners_timed_twice(connection, dataset_id, number), AT_ONCE):
        packs = queries.responses.of_learners(connection, dataset_id, some)
        others = (pack for pack in packs if pack[SEQUENCE] != number)
        staying += len(Unpacked(packs).corrections) - len(Unpacked(others).corrections)
    if (rows := queries.uploads.withdraw(connection, dataset_id, number)) is None:
        return None
    queries.datasets.change(connection, dataset_id, options=queries.uploads.last_options(connection, dataset_id))
    queries.responses.forget_unused_exercises(connection, dataset_id)
    return rows - staying
