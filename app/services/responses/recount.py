"""How many rows repeat or replace a stored answer."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.storage import queries
from app.storage.codecs import packs
from app.storage.codecs.packs import LEARNER, SEQUENCE, Pack, Unpacked
from app.storage.database import Connection, Row
from app.storage.paging import MAX_ID
from app.tables.readers.logs.responses import ResponseFile


class Recount:
    """For logs that are to be stored in this order.

    Counting reads all that is stored for their learners. So a large upload counts before it locks its dataset, and
    then again only for the learners who have changed since.
    """

    def __init__(self, logs: Sequence[ResponseFile]) -> None:
        self._size = len(logs)
        self._logs = {place: log for place, log in enumerate(logs) if log.time is not None}
        self._found: Counter[tuple[str, int, str]] = Counter()  # by learner's id, log and what the rows do
        self._seen: Row | None = None

    def __call__(self, connection: Connection, dataset: Row | None) -> list[Counter[str]]:
        """Each log's `replaced` and `duplicates`. `dataset` is its row as it stands now, if there is one."""
        seen, self._seen = self._seen, dataset
        if dataset is None or not self._logs:
            pass
        elif seen is None or seen["removals"] != dataset["removals"]:
            self._found = self._count(connection, dataset, None)
        elif changed := set(queries.responses.learners_since(connection, dataset["id"], seen["sequence"])):
            kept = Counter({key: count for key, count in self._found.items() if key[0] not in changed})
            self._found = kept + self._count(connection, dataset, changed)
        totals = [Counter[str]() for _ in range(self._size)]
        for (_, place, name), count in self._found.items():
            totals[place][name] += count
        return totals

    def _count(self, connection: Connection, dataset: Row, among: set[str] | None) -> Counter[tuple[str, int, str]]:
        found, first = Counter[tuple[str, int, str]](), dataset["sequence"] + 1
        if not dataset["rows"] and len(self._logs) == 1:
            return found
        runs = self._packs(connection, dataset["id"], first, among)
        for new in runs if len(self._logs) == 1 else [list(chain.from_iterable(runs))]:
            stored = queries.responses.of_learners(connection, dataset["id"], list({pack[LEARNER] for pack in new}))
            both = Unpacked([*(pack for pack in stored if pack[SEQUENCE] < first), *new])
            for name, rows in (("replaced", both.corrections.replacing), ("duplicates", both.corrections.duplicates)):
                own = rows[both.upload[rows] >= first]
                keys = both.sent.learner[own].astype(np.int64) * self._size + (both.upload[own] - first)
                for key, count in zip(*(one.tolist() for one in np.unique(keys, return_counts=True)), strict=True):
                    found[both.learner_ids[key // self._size], key % self._size, name] = count
        return found

    def _packs(
        self, connection: Connection, dataset_id: int, first: int, among: set[str] | None
    ) -> Iterator[list[Pack]]:
        """The logs as they would be read back, in runs of learners. Nothing is stored, not even a new exercise."""
        names = list({name for log in self._logs.values() for name in log.exercise_ids})
        codes = {name: MAX_ID - at for at, name in enumerate(names)} | queries.responses.known_codes(
            connection, dataset_id, names
        )
        for place, log in self._logs.items():
            own = np.array([codes[name] for name in log.exercise_ids], np.int32)
            for run in packed(log, own, dataset_id, upload_id=0):
                yield [
                    (name, *arrays, first + place, 0) for _, name, _, *arrays in run if among is None or name in among
                ]


def packed(
    log: ResponseFile, codes: NDArray[np.int32], dataset_id: int, upload_id: int
) -> Iterator[list[tuple[Any, ...]]]:
    """Rows for `response_packs`. `codes` are those of the log's exercises."""
    narrow = codes.astype(np.min_scalar_type(codes.max()))  # `pack` widens a batch at a time
    arrays = narrow[log.exercise], log.correct, log.score, log.times_or_now(), log.stated
    return packs.pack(dataset_id, upload_id, log.learner_ids, log.learner, arrays)
