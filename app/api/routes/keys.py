"""API keys."""

from typing import Annotated

from app.api.guard import Admin, keyed_router
from app.api.parameters import AppState, FirstNumber, IdempotencyKey, PageQuery, body_examples
from app.services.auth import keys
from app.services.auth.keys import Key, KeyRequest, NewKey
from app.storage.paging import Page

router = keyed_router("Keys")


@router.post("/keys", summary="Make a key", status_code=201)
def create_key(
    principal: Admin,
    state: AppState,
    body: Annotated[KeyRequest, body_examples(backend={"name": "backend", "scopes": ["diagnose", "log"]})],
    idempotency_key: IdempotencyKey,
) -> NewKey:
    """Only its hash is stored."""
    with state.database.write() as connection:
        return keys.create_key(connection, principal, body, idempotency_key)


@router.get("/keys", summary="List keys")
def list_keys(principal: Admin, state: AppState, paging: PageQuery) -> Page[Key]:
    with state.database.read() as connection:
        return keys.list_keys(connection, principal, paging)


@router.delete("/keys/{id}", summary="Revoke a key", status_code=204)
def revoke_key(principal: Admin, state: AppState, id: FirstNumber) -> None:
    with state.database.write() as connection:
        keys.revoke_key(connection, principal, id)
    state.keyring.forget()
