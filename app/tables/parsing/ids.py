"""Columns of ids, which are text, and are refused where a tool has spoiled them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.problems import UnreadableFileError
from app.tables.parsing.numbers import refuse_rounded
from app.tables.table import Column, Mask, Table

MAX_ID_LENGTH = 256

_FAILED = pc.SetLookupOptions(pa.array(["#N/A", "#REF!", "#VALUE!", "#NULL!", "#NUM!", "#NAME?", "<NA>", "\\N"]))


def read_ids(table: Table, role: str, rows: Mask) -> tuple[list[str], NDArray[np.int32]]:
    """The sorted distinct ids that a column has in `rows`, and each of those rows' index among them."""
    column = table.columns[role].distinct()
    refuse_unfit_ids(table, column, rows)
    order = pc.array_sort_indices(column.levels).to_numpy()
    order, index = order[column.levels_in(rows)[order]], np.zeros(len(order), np.int32)
    index[order] = np.arange(len(order))
    codes = column.codes_in(rows)
    in_order = np.array_equal(order, np.arange(len(index)))  # as a matrix's are, which saves a copy of each cell
    return column.levels.take(order).to_pylist(), np.require(codes, np.int32, "W") if in_order else index[codes]


def refuse_unfit_ids(table: Table, column: Column, rows: Mask) -> None:
    length = pc.utf8_length(column.levels).to_numpy()
    table.refuse(column, length == 0, "is empty. Fill it in, or remove the row.", rows)
    table.refuse(column, length > MAX_ID_LENGTH, f"has over {MAX_ID_LENGTH} characters, the limit for an id.", rows)
    table.refuse(column, pc.match_substring(column.levels, "\0"), "has a NUL character. Remove it.", rows)
    refuse_rounded(table, column, rows)
    failed = pc.is_in(column.levels, options=_FAILED)
    table.refuse(column, failed, "has an error or a placeholder where an id should be. Fill it in.", rows)
    floats = column.matching(".0", r"^\d+\.0$")
    if floats.any() and column.rows_where(floats)[rows].all() and len(column.texts(rows).unique()) > 2:
        raise UnreadableFileError(
            f"Every id in column `{column.name}` ends in .0, as when pandas has made them floats, and 17.0 is not "
            "17. Export the ids again as text or whole numbers."
        )
