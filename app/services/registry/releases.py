"""Aliases: moving them, the record of their moves, and moving them back."""

from app.problems import ConflictError
from app.services.auth import audit_trail, idempotency
from app.services.auth.audit_trail import Event
from app.services.auth.principal import Principal
from app.services.registry.models import LIVE, Model, describe_model, find_model, find_version, no_alias
from app.storage import queries
from app.storage.database import Connection
from app.storage.paging import Page, Paging


def set_alias(connection: Connection, principal: Principal, name: str, alias: str, number: int) -> Model:
    model = find_model(connection, principal, name, lock=True)
    version_id, then = (
        find_version(connection, principal, name, number)["id"],
        queries.models.aliases_of(connection, model["id"]).get(alias),
    )
    previous = then and then["version"]
    if then and previous == number:
        previous = then["previous_version"]
    else:
        audit_trail.record(
            connection, principal, "move-alias", model=name, alias=alias, version=number, previous_version=previous
        )
    queries.models.point(
        connection, model["id"], alias, version_id=version_id, provisional=False, previous_version=previous
    )
    return describe_model(connection, model)


def roll_back(
    connection: Connection, principal: Principal, name: str, alias: str, idempotency_key: str | None
) -> Model:
    """Undoes the last move that someone made. That `live` went to the first fair version by itself was no release."""
    model = find_model(connection, principal, name, lock=True)

    def move() -> None:
        then = queries.models.aliases_of(connection, model["id"]).get(alias)
        if then is None or then["previous_version"] is None:
            raise ConflictError(
                f"Nobody has moved alias `{alias}`, so there is no other version to go back to. PUT one."
            )
        set_alias(connection, principal, name, alias, then["previous_version"])

    idempotency.once(connection, principal, idempotency_key, "rollback", [name, alias], move)
    return describe_model(connection, model)


def list_moves(connection: Connection, principal: Principal, name: str, alias: str, paging: Paging) -> Page[Event]:
    model = find_model(connection, principal, name)
    return queries.audit.page_of_moves(connection, model, alias, paging).map(Event.model_validate)


def delete_alias(connection: Connection, principal: Principal, name: str, alias: str) -> None:
    model = find_model(connection, principal, name, lock=True)
    if alias == LIVE:
        raise ConflictError("Every model has a `live` version. Move the alias, or delete the model.")
    if not queries.models.remove_alias(connection, model["id"], alias):
        raise no_alias(name, alias)
    audit_trail.record(connection, principal, "delete", model=name, alias=alias)
