"""Versions in memory, and which of them each name stands for."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from typing import Any, Self

from cachetools import LRUCache, TTLCache
from sqlalchemy import RowMapping

from app.core.cognitive.adaptive.step import AdaptiveTest
from app.core.cognitive.scoring.scorer import ResponseScorer
from app.core.tabular.scoring import RecordScorer
from app.problems import InvalidRequestError
from app.services.auth import principal
from app.services.datasets.catalogue import Kind
from app.services.kinds import TRAINERS
from app.services.registry import models
from app.services.registry.models import Draft
from app.services.serving.exercise_index import StoredCodes
from app.services.sessions.settings import keyed_test
from app.storage.database import Database

NAME_SECONDS = 1.0  # how long another replica's change of an alias can go unseen
TESTS_KEPT = 16


@dataclass(frozen=True, eq=False)
class Loaded:
    """A version that is ready to serve."""

    kind: Kind
    settings: dict[str, Any]
    scorer: object
    model: str
    version: int = 1
    id: int | None = None
    dataset: str | None = None
    dataset_id: int | None = None
    codes: StoredCodes = field(default_factory=StoredCodes)

    @classmethod
    def of(cls, draft: Draft, model: str, **stored: Any) -> Self:
        return cls(draft.kind, draft.settings, TRAINERS[draft.kind].scorer(draft.content), model, **stored)

    @property
    def responses(self) -> ResponseScorer:
        if not isinstance(self.scorer, ResponseScorer):
            raise InvalidRequestError(
                f"Model `{self.model}` is for records. Send it `records` with POST /predict, or a file of them with "
                "`fairdiag export MODEL --predict FILE`."
            )
        return self.scorer

    @cached_property
    def test(self) -> Callable[[bytes], tuple[AdaptiveTest, str]]:
        """`keyed_test`, remembered: checking a test's quotas can take longer than its step."""
        return lru_cache(TESTS_KEPT)(partial(keyed_test, self.responses))

    @property
    def records(self) -> RecordScorer:
        if not isinstance(self.scorer, RecordScorer):
            raise InvalidRequestError(f"Model `{self.model}` is for response logs. Send it `pairs`, not `records`.")
        return self.scorer


class LoadedVersions:
    """Versions never change, so only names need to be looked up again."""

    def __init__(self, database: Database, most: int) -> None:
        self._database = database
        self._by_id: LRUCache[int, Loaded] = LRUCache(most)
        self._by_name: TTLCache[str, int] = TTLCache(1024, NAME_SECONDS)
        self._changes = 0
        self._lock, self._loading = threading.Lock(), threading.Lock()

    def __len__(self) -> int:
        return len(self._by_id)

    def at_hand(self, reference: str) -> Loaded | None:
        """The version, if it can be had without the database."""
        with self._lock:
            loaded = self._by_id.get(self._by_name.get(reference, 0))
        if loaded:
            principal.check_version(dataset=loaded.dataset, model=loaded.model)
        return loaded

    def get(self, reference: str) -> Loaded:
        if loaded := self.at_hand(reference):
            return loaded
        changes = self._changes
        with self._database.read() as connection:
            row, provisional = models.resolve(connection, reference)
        loaded = self._cached(row) or self._load(row)
        with self._lock:
            # A worker moves a provisional `live` without a word, and whoever sees its job succeed expects the new one.
            if not provisional and changes == self._changes:
                self._by_name[reference] = row["id"]
        return loaded

    def forget_names(self) -> None:
        """For after this process has changed what a name stands for."""
        with self._lock:
            self._changes += 1
            self._by_name.clear()

    def _load(self, row: RowMapping) -> Loaded:
        with self._loading:  # many requests arrive together after a release, and one of them loads
            if loaded := self._cached(row):
                return loaded
            with self._database.read() as connection:
                draft = models.draft_of(connection, row)
            loaded = Loaded.of(
                draft,
                row["model"],
                dataset=row["lineage"]["dataset"],
                **{name: row[name] for name in ("id", "version", "dataset_id")},
            )
            with self._lock:
                self._by_id[row["id"]] = loaded
            return loaded

    def _cached(self, row: RowMapping) -> Loaded | None:
        with self._lock:
            loaded = self._by_id.get(row["id"])
        # Deleting a dataset is the one change that reaches a version.
        return loaded if loaded and loaded.dataset_id == row["dataset_id"] else None
