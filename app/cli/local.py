"""`fairdiag train` and `fairdiag predict`: the same core as the service's, on files."""

from pathlib import Path
from typing import Annotated, Any

import typer

cli = typer.Typer()

RECORDS, RESPONSES, READING = "Records", "Response logs", "Reading the file"


def _file(text: str, panel: str | None = None) -> Any:
    return typer.Option(help=text, exists=True, dir_okay=False, rich_help_panel=panel)


def _option(text: str, panel: str | None = None) -> Any:
    return typer.Option(help=text, rich_help_panel=panel)


File = Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="CSV, TSV or JSON, gzipped or not.")]
Learner = Annotated[str | None, _option("The column of learner ids.", RESPONSES)]
Exercise = Annotated[str | None, _option("The column of exercise ids.", RESPONSES)]
Correct = Annotated[str | None, _option("The column of scores.", RESPONSES)]
Time = Annotated[str | None, _option("The column of timestamps. Empty for none.", RESPONSES)]
PassMark = Annotated[float | None, _option("The least score that counts as right.", RESPONSES)]
DayFirst = Annotated[bool | None, _option("Whether 01/02/2024 is in February.", RESPONSES)]
Decimal = Annotated[str | None, _option("point or comma, where 1,234 could be either.", READING)]
Encoding = Annotated[str | None, _option("Where it is not UTF-8, UTF-16 or Windows-1252.", READING)]


@cli.command()
def train(
    context: typer.Context,
    file: File,
    out: Annotated[Path, typer.Option(help="The bundle to write.", dir_okay=False)],
    base_out: Annotated[Path | None, typer.Option(help="Also write the base version here.", dir_okay=False)] = None,
    backbone: Annotated[str | None, _option("auto; irt, mirt, concept, ncdm, ...; for records mlp or autoint.")] = None,
    method: Annotated[str | None, _option("fairwisa; for records fairint or penalty.")] = None,
    k: Annotated[int | None, typer.Option("--k", help="The number of pseudo-groups.")] = None,
    alpha: Annotated[float | None, _option("The weight of L_fair. It is chosen if not given.")] = None,
    max_relative_auc_loss: Annotated[float | None, _option("The share of AUC that may be spent: 0.025.")] = None,
    seed: Annotated[int | None, _option("The same data and seed give the same bundle.")] = None,
    label: Annotated[
        str | None, _option("The column to predict. Giving it says that FILE is records.", RECORDS)
    ] = None,
    positive: Annotated[str | None, _option("The label's positive value.", RECORDS)] = None,
    id: Annotated[str | None, _option("The column of record ids.", RECORDS)] = None,
    exclude: Annotated[str | None, _option("Columns to drop, separated by commas.", RECORDS)] = None,
    keep: Annotated[str | None, _option("Columns to keep although they look protected or like ids.", RECORDS)] = None,
    categorical: Annotated[str | None, _option("Columns whose numbers are codes.", RECORDS)] = None,
    without: Annotated[list[str] | None, _option("A part of FairInt to switch off.", RECORDS)] = None,
    attributes: Annotated[Path | None, _file("Train FairInt as published, on a true attribute.", RECORDS)] = None,
    attribute: Annotated[str | None, _option("Which column of that file, if it has several.", RECORDS)] = None,
    q_matrix: Annotated[Path | None, _file("Pairs of exercise_id and concept_id.", RESPONSES)] = None,
    solver: Annotated[str | None, _option("exact or gumbel.", RESPONSES)] = None,
    repeats: Annotated[str | None, _option("encounters, first, latest or last-attempt.", RESPONSES)] = None,
    half_life: Annotated[str | None, _option("auto, none, or a number of responses.", RESPONSES)] = None,
    learner: Learner = None,
    exercise: Exercise = None,
    correct: Correct = None,
    time: Time = None,
    pass_mark: PassMark = None,
    day_first: DayFirst = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
) -> None:
    """Train a fair model on a response log or on records, with no service."""
    from app.startup import running

    with running() as settings:
        from app.cli.training import train_bundle

        train_bundle(settings, file, out, base_out, _given(context, "file", "out", "base_out"))


@cli.command()
def predict(
    context: typer.Context,
    bundle: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="From `train`, or from a registry.")],
    file: File,
    out: Annotated[Path | None, typer.Option(help="The CSV to write, or else standard output.", dir_okay=False)] = None,
    pairs: Annotated[Path | None, _file("Predict these pairs of learner and exercise, given FILE.", RESPONSES)] = None,
    learner: Learner = None,
    exercise: Exercise = None,
    correct: Correct = None,
    time: Time = None,
    pass_mark: PassMark = None,
    day_first: DayFirst = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
) -> None:
    """Predict each record of FILE or, if FILE is a response log, diagnose each of its learners."""
    from app.startup import running

    with running():
        from app.cli.predicting import predict_file

        predict_file(bundle, file, out, _given(context, "bundle", "file", "out"))


def _given(context: typer.Context, *apart: str) -> dict[str, Any]:
    return {name: value for name, value in context.params.items() if value not in (None, (), []) and name not in apart}
