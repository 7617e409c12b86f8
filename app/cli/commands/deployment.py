"""The commands that make up a deployment. They work on the store itself, and so need no key."""

import os
import socket
import sys
from typing import Any

import click

from app.cli.commands.base import Section
from app.cli.commands.options import option

group = Section(help="A deployment")


@group.command()
@option("--host", str, "The address to listen on.", default="127.0.0.1", show_default=True)
@option("--port", click.IntRange(0, 65535), "The port to listen on.", default=8000, show_default=True)
@option("--demo", bool, "Train the model `demo` on a simulated cohort.", is_flag=True)
@option("--no-worker", bool, "Leave jobs to `fairdiag worker`.", is_flag=True)
def serve(host: str, port: int, demo: bool, no_worker: bool) -> None:
    """Migrate the store, serve the API and supervise one worker."""
    from app.startup import running

    with running() as settings:
        from app.cli.deployment.server import run_server

        run_server(settings, host=host, port=port, demo=demo, worker=not no_worker)


@group.command()
@option("--check", bool, "Only say whether a worker on this host is alive.", is_flag=True)
def worker(check: bool) -> None:
    """Run training jobs, one at a time."""
    if check:
        from app.cli.deployment.store import opened_store
        from app.storage import queries

        with opened_store() as connection:
            alive = queries.jobs.count_workers(connection, host=socket.gethostname())
        click.echo(f"Workers alive on this host: {alive}")
        sys.exit(0 if alive else 1)
    from app.startup import WORKER_COMMAND

    os.execv(WORKER_COMMAND[0], WORKER_COMMAND)


@group.command()
def migrate() -> None:
    """Bring the store up to this release's schema."""
    from app.cli.deployment.store import opened_store

    with opened_store():
        click.echo("The store is up to date.")


@group.group("keys", cls=Section)
def key_commands() -> None:
    """Make, list and revoke API keys."""


@key_commands.command()
@click.argument("name", help="Who or what will hold the key.")
@option("--scope", str, "diagnose, log, sessions, train, monitor or admin. One or more.", multiple=True, required=True)
@option("--dataset datasets", str, "Limit it to this dataset. Repeat it for more.", multiple=True)
@option("--model models", str, "Limit it to this model. Repeat it for more.", multiple=True)
@option("--expires-at", str, "Such as 2030-07-01T00:00:00Z.")
@option("--requests-per-minute", int, "At each replica.")
def create(scope: tuple[str, ...], **given: Any) -> None:
    """Make a key and print it. It cannot be shown again."""
    from pydantic import ValidationError

    from app.cli.deployment.store import OPERATOR, opened_store
    from app.services.auth import keys

    try:
        request = keys.KeyRequest.model_validate({"scopes": ",".join(scope).split(","), **given})
    except ValidationError as error:
        raise click.BadParameter(error.errors()[0]["msg"], param_hint=str(error.errors()[0]["loc"][0])) from None
    with opened_store() as connection:
        made = keys.create_key(connection, OPERATOR, request)
    click.echo(made.key)


@key_commands.command("list")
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
                click.echo(f"{key.id}\t{','.join(key.scopes)}\t{key.name}")
            offset = page.next_offset


@key_commands.command()
@click.argument("key_id", metavar="ID", type=click.IntRange(1, 2**31 - 1), help="From `fairdiag keys list`.")
def revoke(key_id: int) -> None:
    """Revoke a key. Running servers refuse it within a second."""
    from app.cli.deployment.store import OPERATOR, opened_store
    from app.services.auth import keys

    with opened_store() as connection:
        keys.revoke_key(connection, OPERATOR, key_id)
    click.echo(f"Key {key_id} is revoked.")
