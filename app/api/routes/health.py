"""Probes. They need no key."""

import shutil
from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from app.api.parameters import AppState
from app.problems import UnavailableError
from app.services.training import workers
from app.storage.database import Database
from app.storage.migrate import is_current

router = APIRouter(tags=["Monitoring"])

LEAST_FREE_BYTES = 1 << 20


class Health(BaseModel):
    status: Literal["ok", "degraded"] = Field(description="`degraded` serves, but jobs wait.")
    problems: list[str]


@router.get("/health/live", summary="Is the process up?")
async def live() -> Health:
    return Health(status="ok", problems=[])


@router.get("/health/ready", summary="Can it serve?")
def ready(state: AppState) -> Health:
    """503, with the reason, while the database cannot be used. Serving needs neither the broker nor a worker."""
    with state.database.read() as connection:
        if not is_current(connection):
            raise UnavailableError("The database's schema is another release's. Run the release that migrated it.")
        faults = {
            "The database's disk is full, so nothing can be stored. Free some space.": _is_full(state.database),
            "The broker does not answer, so jobs wait. Check FAIRDIAG_BROKER_URL.": not state.queue.reachable,
            "No worker has reported lately, so jobs wait. Start `fairdiag worker`.": not workers.count(connection),
        }
    problems = [fault for fault, holds in faults.items() if holds]
    return Health(status="degraded" if problems else "ok", problems=problems)


def _is_full(database: Database) -> bool:
    """Only the embedded store's disk can be seen from here."""
    return database.embedded and shutil.disk_usage(database.engine.url.database or ".").free < LEAST_FREE_BYTES
