"""`fairdiag keys`, which works on the store itself and so needs no key."""

from typing import Annotated

import typer

cli = typer.Typer(help="Make, list and revoke API keys.", no_args_is_help=True)


@cli.command()
def create(
    name: Annotated[str, typer.Argument(help="Who or what will hold the key.")],
    scope: Annotated[
        list[str], typer.Option(help="diagnose, log, sessions, train, monitor or admin. Give one or more.")
    ],
    dataset: Annotated[list[str] | None, typer.Option(help="Limit it to this dataset. Repeat it for more.")] = None,
    model: Annotated[list[str] | None, typer.Option(help="Limit it to this model. Repeat it for more.")] = None,
    expires_at: Annotated[str | None, typer.Option(help="Such as 2030-07-01T00:00:00Z.")] = None,
    requests_per_minute: Annotated[int | None, typer.Option(help="At each replica.")] = None,
) -> None:
    """Make a key and print it. It cannot be shown again."""
    from pydantic import ValidationError

    from app.cli.deployment.store import OPERATOR, opened_store
    from app.services.auth import keys

    limits = {
        "datasets": dataset or None,
        "models": model or None,
        "expires_at": expires_at,
        "requests_per_minute": requests_per_minute,
    }
    try:
        request = keys.KeyRequest.model_validate({"name": name, "scopes": ",".join(scope).split(","), **limits})
    except ValidationError as error:
        raise typer.BadParameter(error.errors()[0]["msg"], param_hint=str(error.errors()[0]["loc"][0])) from None
    with opened_store() as connection:
        made = keys.create_key(connection, OPERATOR, request)
    typer.echo(made.key)


@cli.command("list")
def list_keys() -> None:
    """List each key's id, scopes and name."""
    from app.cli.deployment.store import OPERATOR, opened_store
    from app.services.auth import keys
    from app.storage.paging import Paging

    with opened_store() as connection:
        offset: int | None = 0
        while offset is not None:
            page = keys.list_keys(connection, OPERATOR, Paging(offset=offset))
            for key in page.items:
                typer.echo(f"{key.id}\t{','.join(key.scopes)}\t{key.name}")
            offset = page.next_offset


@cli.command()
def revoke(key_id: Annotated[int, typer.Argument(metavar="ID", min=1, max=2**31 - 1)]) -> None:
    """Revoke a key. Running servers refuse it within a second."""
    from app.cli.deployment.store import OPERATOR, opened_store
    from app.services.auth import keys

    with opened_store() as connection:
        keys.revoke_key(connection, OPERATOR, key_id)
    typer.echo(f"Key {key_id} is revoked.")
