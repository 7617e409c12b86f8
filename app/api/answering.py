"""Answers from a loaded version, written straight as JSON."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic_core import to_json

from app.api.state import state_of
from app.services.loaded import Loaded
from app.storage.database import Database


class _NamesModel(Protocol):
    model: str


Body = TypeVar("Body", bound=_NamesModel)


async def answer_with(
    request: Request, body: Body, work: Callable[[Database, Loaded, Body], object], status: int = 200
) -> Response:
    """Does the work in a thread, on the version that the body names."""
    state = state_of(request)
    return await run_in_threadpool(lambda: as_json(work(state.database, state.versions.get(body.model), body), status))


def as_json(answer: object, status: int = 200) -> Response:
    return Response(to_json(answer), status, media_type="application/json")
