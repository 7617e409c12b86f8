"""Parameters that several routes share. Their examples name what `fairdiag serve --demo` makes."""

import re
from typing import Annotated, Any

from fastapi import Body, Depends, Header, Path, Query, Request

from app.api.state import State, state_of
from app.services.fields import Name
from app.storage.paging import MAX_ID, Paging


async def _state(request: Request) -> State:
    return state_of(request)


async def _idempotency_key(
    idempotency_key: Annotated[
        str | None, Header(max_length=200, description="The same request, sent again with it, does nothing more.")
    ] = None,
) -> str | None:
    """The header's standard form is a quoted string (RFC 8941), and most clients leave the quotes out."""
    quoted = re.fullmatch(r'"(.*)"', idempotency_key or "")
    return re.sub(r"\\(.)", r"\1", quoted[1]) if quoted else idempotency_key


def example(value: object) -> dict[str, Any]:
    return {"openapi_examples": {"demo": {"value": value}}}


def body_examples(**values: object) -> Any:
    """A JSON body with named examples, of which /docs shows the first."""
    return Body(openapi_examples={name.replace("_", " "): {"value": value} for name, value in values.items()})


AppState = Annotated[State, Depends(_state)]
IdempotencyKey = Annotated[str | None, Depends(_idempotency_key)]
PageQuery = Annotated[Paging, Query()]
DemoName = Annotated[Name, Path(**example("demo"))]
FirstNumber = Annotated[int, Path(ge=1, le=MAX_ID, **example(1))]
