"""Parameters that several routes share. Their examples name what `fairdiag serve --demo` makes."""

from typing import Annotated, Any

from fastapi import Body, Depends, Path, Query, Request

from app.api.state import State, state_of
from app.services.names import Name
from app.services.paging import MAX_ID, Paging


async def _state(request: Request) -> State:
    return state_of(request)


def example(value: object) -> dict[str, Any]:
    return {"openapi_examples": {"demo": {"value": value}}}


def body_examples(**values: object) -> Any:
    """A JSON body with named examples, of which /docs shows the first."""
    return Body(openapi_examples={name.replace("_", " "): {"value": value} for name, value in values.items()})


AppState = Annotated[State, Depends(_state)]
PageQuery = Annotated[Paging, Query()]
DemoName = Annotated[Name, Path(**example("demo"))]
FirstNumber = Annotated[int, Path(ge=1, le=MAX_ID, **example(1))]
