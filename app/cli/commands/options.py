"""Arguments and options that several commands share. Their names are the API's."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

Given = dict[str, Any]
"""The values of the options that were given, by name."""
Options = dict[str, Any]
"""Each option's annotation, by name."""
Command = Callable[..., None]

FOR_RECORDS, FOR_LOGS, FOR_READING, FOR_GROUPS = "Records", "Response logs", "Reading the file", "Attributes"


def option(kind: Any, text: str, panel: str | None = None, *spellings: str) -> Any:
    """The annotation of an option that may be left out. One that is a path names a file to read."""
    checks: dict[str, Any] = {"exists": True, "dir_okay": False} if kind is Path else {}
    return Annotated[kind | None, typer.Option(*spellings, help=text, rich_help_panel=panel, **checks)]


def taking(*shared: Options, **own: Any) -> Callable[[Command], Command]:
    """Adds options to a command, which gets their values in its parameter `given`."""
    options = own | {name: annotation for group in shared for name, annotation in group.items()}

    def add(command: Command) -> Command:
        def run(**values: Any) -> None:
            found = {name: values.pop(name) for name in options}
            command(given={name: value for name, value in found.items() if value not in (None, [])}, **values)

        kept = [one for one in inspect.signature(command).parameters.values() if one.name != "given"]
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            for name, annotation in options.items()
        ]
        run.__name__, run.__doc__ = command.__name__, command.__doc__
        run.__dict__["__signature__"] = inspect.Signature(kept + added)
        return run

    return add


File = Annotated[
    Path, typer.Argument(exists=True, dir_okay=False, help="CSV, TSV, xlsx, Parquet or JSON, gzipped or not.")
]
Bundle = Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="From `train`, or from a registry.")]
Out = Annotated[
    Path | None, typer.Option(help="A .csv, .xlsx or .parquet file, or else CSV on standard output.", dir_okay=False)
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON in place of tables.")]
Html = Annotated[Path | None, typer.Option(help="Also write a page with plots.", dir_okay=False)]

TRAINING = {
    "backbone": option(str, "auto; irt, mirt, concept, ncdm, ...; for records mlp or autoint."),
    "max_relative_auc_loss": option(float, "The share of held-out AUC that fair training may spend: 0.025."),
}
READING = {
    "decimal": option(str, "point or comma, where 1,234 could be either.", FOR_READING),
    "encoding": option(str, "Such as windows-1252, for text that is not UTF-8.", FOR_READING),
    "sheet": option(str, "Where several sheets of a workbook could be meant.", FOR_READING),
}
NO_HEADER = {"columns": option(str, "The columns' names, for a file with no header.", FOR_RECORDS)}
RECORDS = {
    "label": option(str, "The column to predict. Giving it says that FILE is records.", FOR_RECORDS),
    "positive": option(str, "The label's positive value.", FOR_RECORDS),
    "id": option(str, "The column of record ids.", FOR_RECORDS),
    "categorical": option(str, "Columns whose numbers are codes.", FOR_RECORDS),
    **NO_HEADER,
}
ANSWERS = {
    "learner": option(str, "The column of learner ids.", FOR_LOGS),
    "exercise": option(str, "The column of exercise ids.", FOR_LOGS),
    "correct": option(str, "The column of scores.", FOR_LOGS),
    "pass_mark": option(float, "The least score that counts as right.", FOR_LOGS),
}
LOG_LAYOUT = {
    "time": option(str, "The column of timestamps. Empty for none.", FOR_LOGS),
    "day_first": option(bool, "Whether 01/02/2024 is in February.", FOR_LOGS),
    "concept": option(str, "The column of concepts. Empty for none.", FOR_LOGS),
    "layout": option(str, "wide, for a column for each exercise.", FOR_LOGS),
    "header": option(bool, "Whether a wide matrix has a header.", FOR_LOGS),
    "exclude": option(str, "Columns to drop, separated by commas.", FOR_READING),
    "keep": option(str, "Columns to keep, whatever their names suggest.", FOR_READING),
}
LOG = ANSWERS | LOG_LAYOUT | READING
TRAINING_DATA = {
    **RECORDS,
    "q_matrix": option(Path, "The concepts of each exercise.", FOR_LOGS),
    "separator": option(str, "What stands between concepts in one cell, there or in the log.", FOR_LOGS),
    **LOG,
}
ATTRIBUTES = {
    "attribute": option(list[str], "Use only these columns. Repeat it, or use commas.", FOR_GROUPS),
    "bands": option(int, "How many bands a continuous attribute gets: 4.", FOR_GROUPS),
    "attribute_id": option(str, "The column of ids in the file of attributes. Empty to join by row.", FOR_GROUPS),
    "attribute_encoding": option(str, "The encoding of the attributes, where it is not the other file's.", FOR_GROUPS),
    "attribute_sheet": option(str, "The sheet of attributes, where several could be meant.", FOR_GROUPS),
}
