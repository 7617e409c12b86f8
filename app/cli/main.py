"""The entry point, and the commands that make up a deployment."""

import os
import socket
import sys
from typing import Annotated

import typer

from app.cli import tuning
from app.cli.commands import audit, client, keys, local, simulate

cli = typer.Typer(
    help="Fair learner modelling that never asks for a sensitive attribute. Settings are FAIRDIAG_ variables.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"fairdiag {version('fairdiag')}")
        raise typer.Exit


@cli.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the release and exit.")
    ] = False,
) -> None:
    pass


@cli.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")] = 8000,
    demo: Annotated[bool, typer.Option("--demo", help="Train the model `demo` on a simulated cohort.")] = False,
    no_worker: Annotated[bool, typer.Option("--no-worker", help="Leave jobs to `fairdiag worker`.")] = False,
) -> None:
    """Migrate the store, serve the API and supervise one worker."""
    from app.startup import running

    with running() as settings:
        from app.cli.deployment.server import run_server

        run_server(settings, host=host, port=port, demo=demo, worker=not no_worker)


@cli.command()
def worker(
    check: Annotated[bool, typer.Option("--check", help="Only say whether a worker on this host is alive.")] = False,
) -> None:
    """Run training jobs, one at a time."""
    if check:
        from app.cli.deployment.store import opened_store
        from app.storage import queries

        with opened_store() as connection:
            alive = queries.jobs.count_workers(connection, host=socket.gethostname())
        typer.echo(f"Workers alive on this host: {alive}")
        raise typer.Exit(0 if alive else 1)
    from app.startup import WORKER_COMMAND

    os.execv(WORKER_COMMAND[0], WORKER_COMMAND)


@cli.command()
def migrate() -> None:
    """Bring the store up to this release's schema."""
    from app.cli.deployment.store import opened_store

    with opened_store():
        typer.echo("The store is up to date.")


cli.add_typer(keys.cli, name="keys")
cli.add_typer(client.cli)
cli.add_typer(local.cli)
cli.add_typer(audit.cli)
cli.add_typer(simulate.cli)


def main() -> None:
    command = next(iter(sys.argv[1:]), None)
    if command != "serve":
        tuning.collect_seldom()
    if any(one.callback and one.callback.__name__ == command for one in client.cli.registered_commands):
        tuning.hide_unused_libraries()
    cli()
