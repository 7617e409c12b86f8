"""From exercises as requests name them, and as a dataset stores them, to a version's indexes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from app.core.cognitive.data.attempts import Attempts
from app.storage import queries
from app.storage.database import Connection


class ExerciseIndex:
    """A version's exercise indexes, continued past its last for the exercises that it does not know."""

    def __init__(self, known: dict[str, int]) -> None:
        self.known = known
        self.unknown: dict[str, int] = {}

    def of(self, names: Sequence[str]) -> NDArray[np.int32]:
        known, unknown = self.known, self.unknown
        indexes = [known[n] if n in known else unknown.setdefault(n, len(known) + len(unknown)) for n in names]
        return np.array(indexes, np.int32)


class StoredCodes:
    """What one version has learnt of its dataset's codes, which never change. Threads may share it."""

    def __init__(self) -> None:
        self._places = np.zeros(0, np.int32)  # by code: one more than its index, or else 0. Zeros take no memory
        self._names: dict[int, str] = {}

    def indexed(self, connection: Connection, stored: Attempts, exercises: ExerciseIndex) -> Attempts:
        """With the version's indexes in place of the dataset's codes."""
        codes, places, names = stored.exercise, self._places, self._names
        if (highest := int(codes.max(initial=-1))) >= len(places):
            places = self._places = np.zeros(2 * highest + 1, np.int32)
        found = places.take(codes) - 1
        if (missed := found < 0).any():
            distinct, position = np.unique(codes[missed], return_inverse=True)
            names.update(
                queries.responses.exercise_names(connection, [code for code in distinct.tolist() if code not in names])
            )
            # A code has no name only while its dataset is being deleted.
            own = exercises.of([names.get(code, "") for code in distinct.tolist()])
            found[missed], places[distinct] = own[position], (own + 1) * (own < len(exercises.known))
        return replace(stored, exercise=found)
