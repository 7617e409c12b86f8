"""Arguments and options that several commands share. Their names are the API's, whose models check their values."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from app.cli.commands.base import GENERAL, HeadedOption

Decorator = Callable[[Callable[..., None]], Callable[..., None]]

RECORDS, LOGS, READING, GROUPS = "Records", "Response logs", "Reading the file", "Attributes"
INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, path_type=Path)


def option(spellings: str, kind: Any, text: str, heading: str = GENERAL, **more: Any) -> Decorator:
    """`spellings` is the flag, and after a space the parameter's name where that differs."""
    return click.option(*spellings.split(), type=kind, help=text, cls=HeadedOption, heading=heading, **more)


def combined(*decorators: Decorator) -> Decorator:
    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


file = click.argument("file", type=INPUT, help="CSV, TSV, xlsx, Parquet or JSON, gzipped or not.")
bundle = click.argument("bundle", type=INPUT, help="From `train`, or from a registry.")
out = option("--out", OUTPUT, "A .csv, .xlsx or .parquet file, or else CSV on standard output.")
json = option("--json as_json", bool, "Print JSON in place of tables.", is_flag=True)
html = option("--html", OUTPUT, "Also write a page with plots.")
no_header = option("--columns", str, "The columns' names, for a file with no header.", RECORDS)

training = combined(
    option("--backbone", str, "auto; irt, mirt, concept, ncdm, ...; for records mlp or autoint."),
    option("--max-relative-auc-loss", float, "The share of held-out AUC that fair training may spend: 0.025."),
)
reading = combined(
    option("--decimal", str, "point or comma, where 1,234 could be either.", READING),
    option("--encoding", str, "Such as windows-1252, for text that is not UTF-8.", READING),
    option("--sheet", str, "Where several sheets of a workbook could be meant.", READING),
)
answers = combined(
    option("--learner", str, "The column of learner ids.", LOGS),
    option("--exercise", str, "The column of exercise ids.", LOGS),
    option("--correct", str, "The column of scores.", LOGS),
    option("--pass-mark", float, "The least score that counts as right.", LOGS),
)
log_layout = combined(
    option("--time", str, "The column of timestamps. Empty for none.", LOGS),
    option("--day-first/--no-day-first", bool, "Whether 01/02/2024 is in February.", LOGS, default=None),
    option("--concept", str, "The column of concepts. Empty for none.", LOGS),
    option("--layout", str, "wide, for a column for each exercise.", LOGS),
    option("--header/--no-header", bool, "Whether a wide matrix has a header.", LOGS, default=None),
    option("--exclude", str, "Columns to drop, separated by commas.", READING),
    option("--keep", str, "Columns to keep, whatever their names suggest.", READING),
)
log = combined(answers, log_layout, reading)
training_data = combined(
    log,
    option("--q-matrix", INPUT, "The concepts of each exercise.", LOGS),
    option("--separator", str, "What stands between concepts in one cell, there or in the log.", LOGS),
    option("--label", str, "The column to predict. Giving it says that FILE is records.", RECORDS),
    option("--positive", str, "The label's positive value.", RECORDS),
    option("--id", str, "The column of record ids.", RECORDS),
    option("--categorical", str, "Columns whose numbers are codes.", RECORDS),
    no_header,
)
attribute_reading = combined(
    option("--attribute", str, "Use only these columns. Repeat it, or use commas.", GROUPS, multiple=True),
    option("--bands", int, "How many bands a continuous attribute gets: 4.", GROUPS),
    option("--attribute-id", str, "The column of ids in the file of attributes. Empty to join by row.", GROUPS),
    option("--attribute-encoding", str, "The encoding of the attributes, where it is not the other file's.", GROUPS),
    option("--attribute-sheet", str, "The sheet of attributes, where several could be meant.", GROUPS),
)
true_groups = combined(
    option("--attributes", INPUT, "The ids, and a column for each attribute. A sample will do.", GROUPS, required=True),
    attribute_reading,
    option("--intersect", str, "Also judge these together: gender,language.", GROUPS, multiple=True),
)
