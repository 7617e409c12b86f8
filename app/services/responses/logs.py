"""Stored responses, read back for training."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sqlalchemy import Connection, exists, select

from app.core.cognitive.data.attempts import ENCOUNTER_GAP, Log
from app.storage.codecs import packs
from app.storage.schema import response_packs


def read_log(connection: Connection, dataset_id: int, sequence: int) -> Log:
    """The dataset as it stood at a sequence number."""
    stored = packs.Unpacked.up_to(connection, dataset_id, sequence)
    answers = stored.answers(timed=stored.has_timestamps or stored.upload_span > ENCOUNTER_GAP)
    lowest = answers.exercise.min(initial=np.iinfo(np.int32).max)
    offset = answers.exercise - lowest
    index = np.zeros(offset.max(initial=-1) + 1, np.int32)
    index[offset] = 1
    names = packs.exercise_names(connection, (index.nonzero()[0] + lowest).tolist())
    codes = sorted(names, key=names.__getitem__)
    index[np.array(codes, np.int32) - lowest] = np.arange(len(codes))
    attempts = replace(answers, exercise=index[offset])
    return Log(stored.learner_ids, [names[code] for code in codes], attempts, stored.has_timestamps)


def exercise_ids(connection: Connection, dataset_id: int) -> Sequence[str]:
    return list(packs.exercise_names(connection, packs.published_exercises(connection, dataset_id)).values())


def has_timestamps(connection: Connection, dataset_id: int) -> bool:
    timed = exists().where(response_packs.c.dataset_id == dataset_id, response_packs.c.times.is_not(None))
    return bool(connection.scalar(select(timed)))
