"""Tables as CSV that is safe to open in a spreadsheet."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from typing import IO


def write_csv(file: IO[str], names: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    """None is an empty cell, and a list is its items with `|` between."""
    writer = csv.writer(file)
    writer.writerow(map(_cell, names))
    writer.writerows([_cell(row[name]) for name in names] for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        value = "|".join(value)
    # A spreadsheet would run this as a formula. After an apostrophe it stays text.
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value
