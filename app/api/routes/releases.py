"""Comparing versions, and moving aliases between them."""

from typing import Annotated

from anyio import to_thread
from fastapi import Path, Query
from pydantic import BaseModel, ConfigDict, Field

from app.api.guard import Admin, MayTrain, keyed_router
from app.api.parameters import AppState, DemoName, IdempotencyKey, PageQuery, body_examples, example
from app.core.cognitive.linking.comparison import Comparison
from app.services.auth.audit_trail import Event
from app.services.fields import AliasName, Name, Number
from app.services.registry import releases
from app.services.registry.models import Model
from app.services.responses.comparing import compare_versions
from app.storage.paging import Page

router = keyed_router("Releases")

ALIAS = "/models/{name}/aliases/{alias}"
Alias = Annotated[AliasName, Path(**example("staging"))]
MOVES = body_examples(base={"version": 1}, fair={"version": 2})


class AliasRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: Number


class ComparisonQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    first: Name = Field("live", description="A version's number or an alias.")
    second: Name = Field(examples=["1"])
    dataset: Name | None = Field(None, description="By default, the second version's.")


@router.get("/models/{name}/comparison", summary="Compare two versions")
async def compare(
    principal: MayTrain, state: AppState, name: DemoName, query: Annotated[ComparisonQuery, Query()]
) -> Comparison:
    """Of a model for response logs: on the same held-out responses, with how far learners' scores move."""

    def work() -> Comparison:
        first, second = (state.versions.get(principal, f"{name}@{label}") for label in (query.first, query.second))
        return compare_versions(state.database, principal, first, second, query.dataset)

    return await to_thread.run_sync(work, limiter=state.large_work)


@router.put(ALIAS, summary="Point an alias at a version")
def set_alias(
    principal: Admin, state: AppState, name: DemoName, alias: Alias, body: Annotated[AliasRequest, MOVES]
) -> Model:
    """Moving `live` releases a version. Until then, `live` is the first fair version, or the first if none is fair.

    Every replica follows within a second, and sessions that have begun keep their version.
    """
    with state.changing_names() as connection:
        return releases.set_alias(connection, principal, name, alias, body.version)


@router.get(f"{ALIAS}/history", summary="List an alias's moves, newest first")
def list_moves(principal: Admin, state: AppState, name: DemoName, alias: Alias, paging: PageQuery) -> Page[Event]:
    with state.database.read() as connection:
        return releases.list_moves(connection, principal, name, alias, paging)


@router.post(f"{ALIAS}/rollback", summary="Undo an alias's last move")
def roll_back(principal: Admin, state: AppState, name: DemoName, alias: Alias, key: IdempotencyKey) -> Model:
    """This is a move too, so a second call undoes the first, unless both have one `Idempotency-Key`."""
    with state.changing_names() as connection:
        return releases.roll_back(connection, principal, name, alias, key)


@router.delete(ALIAS, summary="Delete an alias", status_code=204)
def delete_alias(principal: Admin, state: AppState, name: DemoName, alias: Alias) -> None:
    """Any but `live`."""
    with state.changing_names() as connection:
        releases.delete_alias(connection, principal, name, alias)
