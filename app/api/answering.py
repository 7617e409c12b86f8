"""Answers from a loaded version, written straight as JSON."""

from collections.abc import Callable
from functools import partial

import orjson
from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool

from app.api.batcher import in_turn
from app.api.state import state_of
from app.services.auth.principal import Principal
from app.services.registry.loaded import Loaded

BATCHED_BYTES = 2048


async def answer_with(
    request: Request, principal: Principal, model: str, work: Callable[[Loaded], object], status: int = 200
) -> Response:
    """Does the work in a thread, on the version that `model` names.

    Small calls to one route take turns in one thread. In many, they would spend most of their time handing the
    interpreter to each other.
    """
    state = state_of(request)
    call = partial(work, await state.version(principal, model))
    if len(await request.body()) > BATCHED_BYTES:
        return await run_in_threadpool(lambda: as_json(call(), status))
    return as_json(await state.batcher.run(in_turn, item=call, lane=(request.scope["path"], model)), status)


def as_json(answer: object, status: int = 200) -> Response:
    return Response(orjson.dumps(answer), status, media_type="application/json")
