"""Stored responses, read back for training."""

from dataclasses import replace

import numpy as np

from app.core.cognitive.data.attempts import ENCOUNTER_GAP, Log
from app.storage import queries
from app.storage.codecs.packs import Unpacked
from app.storage.database import Connection


def read_log(connection: Connection, dataset_id: int, sequence: int) -> Log:
    """The dataset as it stood at a sequence number."""
    stored = Unpacked(queries.responses.up_to(connection, dataset_id, sequence))
    answers = stored.answers(timed=stored.has_timestamps or stored.upload_span > ENCOUNTER_GAP)
    lowest = answers.exercise.min(initial=np.iinfo(np.int32).max)
    offset = answers.exercise - lowest
    index = np.zeros(offset.max(initial=-1) + 1, np.int32)
    index[offset] = 1
    names = queries.responses.exercise_names(connection, (index.nonzero()[0] + lowest).tolist())
    codes = sorted(names, key=names.__getitem__)
    index[np.array(codes, np.int32) - lowest] = np.arange(len(codes))
    attempts = replace(answers, exercise=index[offset])
    return Log(stored.learner_ids, [names[code] for code in codes], attempts, stored.has_timestamps)
