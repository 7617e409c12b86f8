"""`fairdiag train` and `fairdiag predict`: the same core as the service's, on files."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli import flags
from app.cli.flags import RECORDS, RESPONSES, file_option, option

cli = typer.Typer()

PANEL = "On files, with no service"


@cli.command(rich_help_panel=PANEL)
def train(
    context: typer.Context,
    file: flags.File,
    out: Annotated[Path, typer.Option(help="The bundle to write.", dir_okay=False)],
    base_out: Annotated[Path | None, typer.Option(help="Also write the base version here.", dir_okay=False)] = None,
    backbone: flags.Backbone = None,
    method: Annotated[str | None, option("fairwisa; for records fairint or penalty.")] = None,
    k: Annotated[int | None, typer.Option("--k", help="The number of pseudo-groups.")] = None,
    alpha: Annotated[float | None, option("The weight of L_fair. It is chosen if not given.")] = None,
    max_relative_auc_loss: flags.Budget = None,
    seed: Annotated[int | None, option("The same data and seed give the same bundle.")] = None,
    label: flags.Label = None,
    positive: flags.Positive = None,
    id: flags.IdColumn = None,
    categorical: flags.Categorical = None,
    columns: flags.Columns = None,
    without: Annotated[list[str] | None, option("A part of FairInt to switch off.", RECORDS)] = None,
    attributes: Annotated[Path | None, file_option("Train FairInt as published, on a true attribute.", RECORDS)] = None,
    attribute: Annotated[str | None, option("Which column of that file, if it has several.", RECORDS)] = None,
    q_matrix: flags.QMatrix = None,
    solver: Annotated[str | None, option("exact or gumbel.", RESPONSES)] = None,
    repeats: Annotated[str | None, option("encounters, first, latest or last-attempt.", RESPONSES)] = None,
    half_life: Annotated[str | None, option("auto, none, or a number of responses.", RESPONSES)] = None,
    learner: flags.Learner = None,
    exercise: flags.Exercise = None,
    correct: flags.Correct = None,
    time: flags.Time = None,
    concept: flags.Concept = None,
    pass_mark: flags.PassMark = None,
    day_first: flags.DayFirst = None,
    layout: flags.Layout = None,
    header: flags.Header = None,
    exclude: flags.Exclude = None,
    keep: flags.Keep = None,
    decimal: flags.Decimal = None,
    encoding: flags.Encoding = None,
    sheet: flags.Sheet = None,
) -> None:
    """Train a fair model on a response log or on records."""
    from app.startup import running

    with running() as settings:
        from app.cli.training import train_bundle

        train_bundle(settings, file, out, base_out, flags.given(context, "file", "out", "base_out"))


@cli.command(rich_help_panel=PANEL)
def predict(
    context: typer.Context,
    bundle: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="From `train`, or from a registry.")],
    file: flags.File,
    out: flags.Out = None,
    columns: flags.Columns = None,
    pairs: Annotated[
        Path | None, file_option("Predict these pairs of learner and exercise, given FILE.", RESPONSES)
    ] = None,
    learner: flags.Learner = None,
    exercise: flags.Exercise = None,
    correct: flags.Correct = None,
    time: flags.Time = None,
    pass_mark: flags.PassMark = None,
    day_first: flags.DayFirst = None,
    layout: flags.Layout = None,
    exclude: flags.Exclude = None,
    keep: flags.Keep = None,
    decimal: flags.Decimal = None,
    encoding: flags.Encoding = None,
    sheet: flags.Sheet = None,
) -> None:
    """Predict each record of FILE or, if FILE is a response log, diagnose each of its learners."""
    from app.startup import running

    with running():
        from app.cli.predicting import predict_file

        predict_file(bundle, file, out, flags.given(context, "bundle", "file", "out"))
