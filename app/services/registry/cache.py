"""Versions in memory, and which of them each name stands for."""

import threading

from cachetools import LRUCache, TTLCache

from app.services import kinds
from app.services.auth.principal import Principal
from app.services.registry import models
from app.services.registry.loaded import Loaded
from app.storage.database import Database, Row

NAME_SECONDS = 1.0  # how long another replica's change of an alias can go unseen


class VersionCache:
    """Versions never change, so only names need to be looked up again."""

    def __init__(self, database: Database, most: int) -> None:
        self.database = database
        self._by_id: LRUCache[int, Loaded] = LRUCache(most)
        self._by_name: TTLCache[str, int] = TTLCache(1024, NAME_SECONDS)
        self._changes = 0
        self._lock, self._loading = threading.Lock(), threading.Lock()

    def __len__(self) -> int:
        return len(self._by_id)

    def at_hand(self, principal: Principal, reference: str) -> Loaded | None:
        """The version, if it can be had without the database."""
        with self._lock:
            loaded = self._by_id.get(self._by_name.get(reference, 0))
        if loaded:
            principal.check(loaded.dataset, loaded.model)
        return loaded

    def get(self, principal: Principal, reference: str) -> Loaded:
        if loaded := self.at_hand(principal, reference):
            return loaded
        changes = self._changes
        with self.database.read() as connection:
            row = models.resolve(connection, principal, reference)
        loaded = self._cached(row) or self._load(row)
        with self._lock:
            # A worker moves a provisional `live` without a word, and whoever sees its job succeed expects the new one.
            if not row.get("provisional") and changes == self._changes:
                self._by_name[reference] = row["id"]
        return loaded

    def forget_names(self) -> None:
        """For after this process has changed what a name stands for."""
        with self._lock:
            self._changes += 1
            self._by_name.clear()

    def _load(self, row: Row) -> Loaded:
        with self._loading:  # many requests arrive together after a release, and one of them loads
            if loaded := self._cached(row):
                return loaded
            with self.database.read() as connection:
                draft = models.draft_of(connection, row)
            stored = {name: row[name] for name in ("model", "id", "version", "dataset_id")}
            loaded = kinds.load(draft, dataset=row["lineage"]["dataset"], **stored)
            with self._lock:
                self._by_id[row["id"]] = loaded
            return loaded

    def _cached(self, row: Row) -> Loaded | None:
        with self._lock:
            loaded = self._by_id.get(row["id"])
        # Deleting a dataset is the one change that reaches a version.
        return loaded if loaded and loaded.dataset_id == row["dataset_id"] else None
