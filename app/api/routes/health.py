"""Probes. They need no key."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel
from sqlalchemy import select

from app.api.parameters import AppState
from app.storage.schema import models

router = APIRouter(tags=["Health"])


class Health(BaseModel):
    status: Literal["ok"] = "ok"


@router.get("/health/live", summary="Is the process up?")
async def live() -> Health:
    return Health()


@router.get("/health/ready", summary="Can it serve?")
def ready(state: AppState) -> Health:
    """503 while the database cannot be read. Serving needs neither the broker nor a worker."""
    with state.database.read() as connection:
        connection.execute(select(models.c.id).limit(1)).all()
    return Health()
