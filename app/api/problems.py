"""Every error, as an RFC 9457 problem document that repeats nothing of the request's body."""

import logging
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app.core.errors import UnsuitableDataError
from app.problems import (
    InternalError,
    InvalidRequestError,
    MethodNotAllowedError,
    NotFoundError,
    ProblemError,
    UnavailableError,
)
from app.storage.faults import UNREACHABLE, DatabaseError, write_fault

MEDIA_TYPE = "application/problem+json"
MOST_FAULTS = 5
HANDLED = (
    ProblemError,
    UnsuitableDataError,
    RequestValidationError,
    HTTPException,
    ClientDisconnect,
    DatabaseError,
    OSError,
)

logger = logging.getLogger(__name__)


class Problem(BaseModel):
    type: str = Field(description="Stable, for programs.", examples=["urn:fairdiag:problem:not-found"])
    title: str
    status: int
    detail: str = Field(description="The cause and the remedy.")


def install_handlers(app: FastAPI) -> None:
    for kind in (*HANDLED, Exception):
        app.add_exception_handler(kind, answer_error)


async def answer_error(request: Request, error: Exception) -> JSONResponse:
    problem = _as_problem(error)
    headers = dict(error.headers or {}) if isinstance(error, HTTPException) else {}
    if problem.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    if problem.status in (429, 503):
        headers["Retry-After"] = "60" if problem.status == 429 else "5"
    return JSONResponse(problem.document(), problem.status, headers, MEDIA_TYPE)


def _as_problem(error: Exception) -> ProblemError:
    if fault := write_fault(error):
        logger.error("A request could not write: %s", error)
        return fault
    match error:
        case ProblemError():
            return error
        case RequestValidationError():
            faults = error.errors()
            more = f" And {len(faults) - MOST_FAULTS:,} more." if len(faults) > MOST_FAULTS else ""
            return InvalidRequestError(" ".join(map(_describe, faults[:MOST_FAULTS])) + more)
        case HTTPException(status_code=404):
            return NotFoundError("There is no such path. /docs lists them, and a name in a path cannot hold `/`.")
        case HTTPException(status_code=405):
            return MethodNotAllowedError("This path does not take that method. /docs lists those that it takes.")
        case UnsuitableDataError():
            return InvalidRequestError(str(error))
        case HTTPException() | ClientDisconnect():
            return InvalidRequestError("The body is malformed or was cut short. Send it again.")
        case _ if isinstance(error, UNREACHABLE):
            logger.warning("The database failed a request: %s", error)
            return UnavailableError("The database is down or too busy. Try again shortly.")
        case DatabaseError() | OSError():  # the server logs only the kinds that are not HANDLED
            logger.error("A request failed", exc_info=error)
    return InternalError("This is a fault in fairdiag. The server's log has the details.")


def _describe(fault: Mapping[str, Any]) -> str:
    source, *path = fault["loc"]
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part[:40]}" for part in path).lstrip(".")
    messages = {
        "union_tag_invalid": f"`kind` must be one of {fault.get('ctx', {}).get('expected_tags')}",
        "union_tag_not_found": "`kind` is required",
        "extra_forbidden": "this call has no such field, so leave it out",
        "model_attributes_type": "should be a JSON object",
        "bool_parsing": "should be true or false, or 1 or 0",
    }
    message = messages.get(fault["type"], fault["msg"].removeprefix("Value error, "))
    subject = f"`{place}` in the {source}" if place else f"The {source}"
    return f"{subject}: {message}.".encode(errors="replace").decode()
