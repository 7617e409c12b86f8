"""Arguments and options that several commands share. Their names are the API's."""

from pathlib import Path
from typing import Annotated, Any

import typer

RECORDS, RESPONSES, READING = "Records", "Response logs", "Reading the file"


def option(text: str, panel: str | None = None) -> Any:
    return typer.Option(help=text, rich_help_panel=panel)


def file_option(text: str, panel: str | None = None) -> Any:
    return typer.Option(help=text, exists=True, dir_okay=False, rich_help_panel=panel)


def given(context: typer.Context, *apart: str) -> dict[str, Any]:
    """The options that were given, but for those named."""
    return {name: value for name, value in context.params.items() if value not in (None, (), []) and name not in apart}


File = Annotated[
    Path, typer.Argument(exists=True, dir_okay=False, help="CSV, TSV, xlsx, Parquet or JSON, gzipped or not.")
]
Out = Annotated[
    Path | None, typer.Option(help="A .csv or .parquet file, or else CSV on standard output.", dir_okay=False)
]
Json = Annotated[bool, typer.Option("--json", help="Print the service's answer as JSON.")]
Backbone = Annotated[str | None, option("auto; irt, mirt, concept, ncdm, ...; for records mlp or autoint.")]
Budget = Annotated[float | None, option("The share of held-out AUC that fair training may spend: 0.025.")]

Label = Annotated[str | None, option("The column to predict. Giving it says that FILE is records.", RECORDS)]
Positive = Annotated[str | None, option("The label's positive value.", RECORDS)]
IdColumn = Annotated[str | None, option("The column of record ids.", RECORDS)]
Categorical = Annotated[str | None, option("Columns whose numbers are codes.", RECORDS)]
Columns = Annotated[str | None, option("The columns' names, for a file with no header.", RECORDS)]

QMatrix = Annotated[Path | None, file_option("The concepts of each exercise.", RESPONSES)]
Learner = Annotated[str | None, option("The column of learner ids.", RESPONSES)]
Exercise = Annotated[str | None, option("The column of exercise ids.", RESPONSES)]
Correct = Annotated[str | None, option("The column of scores.", RESPONSES)]
Time = Annotated[str | None, option("The column of timestamps. Empty for none.", RESPONSES)]
Concept = Annotated[str | None, option("The column of concepts. Empty for none.", RESPONSES)]
PassMark = Annotated[float | None, option("The least score that counts as right.", RESPONSES)]
DayFirst = Annotated[bool | None, option("Whether 01/02/2024 is in February.", RESPONSES)]
Layout = Annotated[str | None, option("wide, for a column for each exercise.", RESPONSES)]
Header = Annotated[bool | None, option("Whether a wide matrix has a header.", RESPONSES)]

Exclude = Annotated[str | None, option("Columns to drop, separated by commas.", READING)]
Keep = Annotated[str | None, option("Columns to keep, whatever their names suggest.", READING)]
Decimal = Annotated[str | None, option("point or comma, where 1,234 could be either.", READING)]
Encoding = Annotated[str | None, option("Where it is not UTF-8, UTF-16 or Windows-1252.", READING)]
Sheet = Annotated[str | None, option("Where several sheets of a workbook could be meant.", READING)]
