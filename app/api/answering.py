"""Answers from a loaded version, written straight as JSON."""

from collections.abc import Callable
from typing import Protocol, TypeVar

import orjson
from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool

from app.api.batcher import DATABASE_FAULTS
from app.api.state import state_of
from app.services.registry.loaded import Loaded
from app.storage.database import Database


class _NamesModel(Protocol):
    model: str


SMALL_BYTES = 2048

Body = TypeVar("Body", bound=_NamesModel)


async def answer_with(
    request: Request, body: Body, work: Callable[[Database, Loaded, Body], object], status: int = 200
) -> Response:
    """Does the work in a thread, on the version that the body names.

    Small calls to one route take turns in one thread. In many, they would spend most of their time handing the
    interpreter to each other.
    """
    state = state_of(request)
    loaded = await state.version(body.model)
    if len(await request.body()) > SMALL_BYTES:
        return await run_in_threadpool(lambda: as_json(work(state.database, loaded, body), status))
    return as_json(await state.together.run(_each, work, state.database, loaded, item=body), status)


def _each(
    work: Callable[[Database, Loaded, Body], object], database: Database, loaded: Loaded, bodies: list[Body]
) -> list[object]:
    """An error is a result, so that what the others stored is answered, and is not stored again."""
    results: list[object] = []
    for body in bodies:
        try:
            results.append(work(database, loaded, body))
        except DATABASE_FAULTS as error:  # the rest would each wait as long to fail
            return results + [error] * (len(bodies) - len(results))
        except Exception as error:
            results.append(error)
    return results


def as_json(answer: object, status: int = 200) -> Response:
    return Response(orjson.dumps(answer), status, media_type="application/json")
