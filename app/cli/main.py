"""The entry point."""

import click

from app.cli.commands import client, deployment, local
from app.cli.commands.base import SectionedGroup


@click.group(cls=SectionedGroup, sections=[deployment.group, client.group, local.group])
@click.version_option(package_name="fairdiag", message="fairdiag %(version)s", help="Show the release and exit.")
def main() -> None:
    """Fair learner modelling that never asks for a sensitive attribute. Settings are FAIRDIAG_ variables."""
