"""What one API process holds."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from anyio import CapacityLimiter, Lock
from fastapi import Request

from app.api.batcher import Batcher
from app.api.keyring import Keyring
from app.services.auth.principal import Principal
from app.services.datasets.upload_process import UploadProcess
from app.services.registry.cache import VersionCache
from app.services.registry.loaded import Loaded
from app.services.training.queue import Queue
from app.settings import Settings
from app.storage.database import Connection, Database


class State:
    def __init__(self, settings: Settings, database: Database, admin_key: str, stopping: threading.Event) -> None:
        self.settings, self.database = settings, database
        self.keyring = Keyring(database, admin_key)
        self.queue = Queue(settings)
        self.versions = VersionCache(database, settings.loaded_versions)
        self.batcher = Batcher()
        self.upload_process = UploadProcess(settings)
        self.large_work = CapacityLimiter(1)  # each large upload or comparison takes gigabytes
        self.large_json = Lock()
        self.stopping = stopping  # once set, requests that wait for a job answer at once

    async def version(self, principal: Principal, reference: str) -> Loaded:
        """Callers with the same limits share a look-up."""
        return self.versions.at_hand(principal, reference) or await self.batcher.run(
            self._look_up, reference, item=principal, lane=principal.limits
        )

    @contextmanager
    def changing_names(self) -> Iterator[Connection]:
        """A transaction that changes what a model's name stands for. This process sees that at once."""
        with self.database.write() as connection:
            yield connection
        self.versions.forget_names()

    def _look_up(self, reference: str, principals: list[Principal]) -> list[Loaded]:
        return [self.versions.get(principals[0], reference)] * len(principals)


def state_of(request: Request) -> State:
    return cast(State, request.app.state.fairdiag)
