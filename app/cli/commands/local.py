"""`fairdiag train` and `fairdiag predict`: the same core as the service's, on files."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.commands import options
from app.cli.commands.options import FOR_GROUPS, FOR_LOGS, FOR_RECORDS, Given, option, taking

cli = typer.Typer()

PANEL = "On files, with no service"


@cli.command(rich_help_panel=PANEL)
@taking(
    options.TRAINING,
    options.TRAINING_DATA,
    options.ATTRIBUTES,
    method=option(str, "fairwisa; for records fairint or penalty."),
    k=option(int, "The number of pseudo-groups.", None, "--k"),
    alpha=option(float, "The weight of L_fair. It is chosen if not given."),
    seed=option(int, "The same data and seed give the same bundle."),
    without=option(
        list[str], "Switch off reconstructor, detection, interaction_constraint or prediction_constraint.", FOR_RECORDS
    ),
    solver=option(str, "exact or gumbel.", FOR_LOGS),
    repeats=option(str, "encounters, first, latest or last-attempt.", FOR_LOGS),
    half_life=option(str, "auto, none, or a number of responses.", FOR_LOGS),
    attributes=option(Path, "For records: train FairInt as published, on one true attribute.", FOR_GROUPS),
)
def train(
    given: Given,
    file: options.File,
    out: Annotated[Path, typer.Option(help="The bundle to write.", dir_okay=False)],
    base_out: Annotated[Path | None, typer.Option(help="Also write the base version here.", dir_okay=False)] = None,
) -> None:
    """Train a fair model on a response log or on records."""
    from app.startup import running

    with running() as settings:
        from app.cli.local.training import train_bundle

        train_bundle(settings, file, out, base_out, given)


@cli.command(rich_help_panel=PANEL)
@taking(
    options.NO_HEADER,
    options.LOG,
    pairs=option(Path, "Predict these pairs of learner and exercise, given FILE.", FOR_LOGS),
)
def predict(given: Given, bundle: options.Bundle, file: options.File, out: options.Out = None) -> None:
    """Predict each record of FILE or, if FILE is a response log, diagnose each of its learners."""
    from app.startup import running

    with running():
        from app.cli.local.prediction import predict_file

        predict_file(bundle, file, out, given)
