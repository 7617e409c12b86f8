"""Responses in their stored form: one row for each learner in each upload."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import compress, pairwise, repeat
from operator import itemgetter, ne
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.core.cognitive.data.attempts import Attempts
from app.core.cognitive.data.corrections import Corrections

BATCH_ROWS = 20_000
BATCH_ATTEMPTS = 1_000_000

Pack = Sequence[Any]
"""A learner's id, the five arrays of `response_packs`, and their upload's sequence number and time."""
LEARNER, SEQUENCE = 0, 6

ARRAYS = {"exercises": "<i4", "correct": "?", "scores": "<f8", "times": "<i8", "stated": "?"}


def pack(
    dataset_id: int,
    upload_id: int,
    learner_ids: Sequence[str],
    learner: NDArray[np.int32],
    arrays: Sequence[NDArray[Any] | None],
) -> Iterator[list[tuple[Any, ...]]]:
    """Rows for `response_packs`, in batches that make short transactions.

    `arrays` are the exercise codes, outcomes, scores, times and `stated`, with one entry for each of `learner`.
    """
    order = None if (learner[1:] >= learner[:-1]).all() else learner.argsort(kind="stable")
    # Not `bincount`, which would copy a large log's learners at eight bytes each.
    starts = learner.searchsorted(np.arange(len(learner_ids) + 1, dtype=learner.dtype), sorter=order)
    first = 0
    while first < len(learner_ids):
        last = int(starts.searchsorted(starts[first] + BATCH_ATTEMPTS))
        last = min(last, first + BATCH_ROWS, len(learner_ids))
        span, edges = slice(starts[first], starts[last]), starts[first : last + 1] - starts[first]
        chosen = span if order is None else order[span]
        columns = [
            repeat(None) if array is None else _cut(array[chosen].astype(kind, copy=False), edges)
            for array, kind in zip(arrays, ARRAYS.values(), strict=True)
        ]
        yield list(zip(repeat(dataset_id), learner_ids[first:last], repeat(upload_id), *columns, strict=False))
        first = last


def _cut(array: NDArray[Any], edges: NDArray[np.int64]) -> list[bytearray]:
    data = bytearray(array.data)  # sqlite3 binds these as they are, but looks for an adapter for each `bytes`
    return [data[start:end] for start, end in pairwise((edges * array.itemsize).tolist())]


class Unpacked:
    """Every row of some packs, sorted by learner id and then as they were uploaded.

    A row that repeats or corrects an answer is kept as it was sent, and is resolved here. So whichever upload is taken
    back, the rest read as if it had never come.
    """

    def __init__(self, packs: Iterable[Pack]) -> None:
        rows = sorted(packs, key=itemgetter(SEQUENCE))
        rows.sort(key=itemgetter(LEARNER))  # two sorts on plain keys take a fraction of the time of one on pairs
        names, codes, correct, self._scores, self._times, self._stated, self._sequences, self._uploaded = (
            list(map(itemgetter(at), rows)) for at in range(8)
        )
        first, self._lengths = list(map(ne, names, [None, *names])), np.fromiter(map(len, correct), np.intp, len(rows))
        self.learner_ids: list[str] = list(compress(names, first))
        self._learner = (np.cumsum(first, dtype=np.int32) - 1).repeat(self._lengths)
        self._code, self._correct = joined(codes, "<i4"), joined(correct, "?")

    @property
    def has_timestamps(self) -> bool:
        return any(self._times)

    @property
    def upload_span(self) -> int:
        """Microseconds from the first upload to the last."""
        return int(max(self._uploaded, default=0) - min(self._uploaded, default=0))

    @cached_property
    def time(self) -> NDArray[np.int64]:
        """A row with no time has its upload's."""
        return self._each(self._times, self._uploaded, "<i8")

    @property
    def sent(self) -> Attempts:
        """Their exercises are the dataset's codes."""
        return Attempts(self._learner, self._code, self._correct, self.time)

    @cached_property
    def upload(self) -> NDArray[np.int32]:
        """Each row's sequence number."""
        return np.array(self._sequences, np.int32).repeat(self._lengths)

    @cached_property
    def score(self) -> NDArray[np.float64]:
        return self._filled(self._scores, self._correct.astype("<f8"))

    @cached_property
    def corrections(self) -> Corrections:
        if len(self._lengths) == len(self.learner_ids) or not any(self._stated):
            return Corrections()
        # Packs from before there were corrections are as one first upload: they correct nothing, and can be corrected.
        upload = np.where(list(map(bool, self._stated)), self._sequences, 0).astype(np.int32).repeat(self._lengths)
        stated = self._each(self._stated, list(map(bool, self._times)), "?")
        return Corrections.of(self.sent, upload=upload, stated=stated, score=self.score)

    def answers(self, *, timed: bool = True) -> Attempts:
        """`sent`, with each answer once and at its present score."""
        sent = self.sent if timed else Attempts(self._learner, self._code, self._correct)
        return sent.take(self.corrections.standing)

    def _each(self, parts: list[bytes | None], otherwise: list[Any], kind: str) -> NDArray[Any]:
        """For each row, its entry of its pack's array or, where the pack has none, the pack's entry of `otherwise`."""
        return self._filled(parts, np.array(otherwise, kind).repeat(self._lengths))

    def _filled(self, parts: list[bytes | None], values: NDArray[Any]) -> NDArray[Any]:
        if any(parts):
            values[np.array(list(map(bool, parts))).repeat(self._lengths)] = joined(
                filter(None, parts), values.dtype.str
            )
        return values


def joined(parts: Iterable[bytes], kind: str) -> NDArray[Any]:
    return np.frombuffer(bytearray().join(parts), kind)
