"""Numbers as people write them."""

import re
from typing import Annotated, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic import Field

from app.tables.table import Column, Mask, Table

Decimal = Annotated[
    Literal["point", "comma"] | None, Field(description="The decimal mark. Needed only where 1,234 could be either.")
]
Numbers = NDArray[np.float64]

TRIAL = 100
SETTLE = "Write plain numbers or, for a file, add `decimal=comma` or `decimal=point`."


def as_numbers(texts: pa.Array, decimal: Decimal = None, *, each: bool = False) -> tuple[Numbers, Mask]:
    """Each text's value, or NaN, and whether it is in doubt. One decimal mark holds for them all, unless `each`."""
    values, doubtful = np.full(len(texts), np.nan), np.zeros(len(texts), bool)
    if decimal != "comma" and (plain := cast_all(texts, pa.float64())) is not None:
        return _finite(plain.to_numpy()), doubtful
    if (possible := np.asarray(pc.match_substring_regex(texts, "^[^A-DF-Za-df-z]+$"), bool)).any():
        values[possible], doubtful[possible] = _as_written(texts.filter(possible), decimal, each)
    return values, doubtful


def cast_all(texts: pa.Array, kind: pa.DataType) -> pa.Array | None:
    """None unless Arrow can read every text. It is slow to fail, so a few are tried first."""
    try:
        few = texts[:TRIAL].cast(kind)
        return few if len(few) == len(texts) else texts.cast(kind)
    except pa.ArrowInvalid:
        return None


def read_numbers(table: Table, column: Column, decimal: Decimal) -> Numbers:
    """The value of each level of a column, or NaN."""
    values, doubtful = np.full(len(column.levels), np.nan), np.zeros(len(column.levels), bool)
    written = ~column.missing_levels()
    if column.typed is not None:
        values[column.typed] = as_numbers(column.levels.filter(column.typed), "point")[0]
        written &= ~column.typed
    texts = column.levels if written.all() else column.levels.filter(written)
    values[written], doubtful[written] = as_numbers(texts, decimal, each=table.independent_rows)
    table.refuse(column, doubtful, f"has a comma that could mark decimals or thousands. {SETTLE}")
    return values


def refuse_rounded(table: Table, column: Column, rows: Mask) -> None:
    rounded = column.matching("E+", r"^\d[.,]\d{1,5}E\+\d\d$")
    fault = "has a number that a spreadsheet has rounded (like 1.004E+13). Export the column again as text."
    table.refuse(column, rounded, fault, rows)


def _as_written(texts: pa.Array, decimal: Decimal, each: bool) -> tuple[Numbers, Mask]:
    sure = np.zeros(len(texts), bool)
    bare = pc.replace_substring_regex(
        pc.utf8_normalize(texts, "NFKC"), r"^([+\-\x{2212}]?)\p{Sc}\pZ?|\pZ?\p{Sc}$", r"\1"
    )
    bare = pc.replace_substring(bare, "\N{MINUS SIGN}", "-")
    point, comma = _reading(bare, ".", ","), _reading(bare, ",", ".")
    lead = 0 if each else int(np.isnan(comma).sum() - np.isnan(point).sum())
    if decimal == "comma" or (decimal is None and lead < 0):
        return comma, sure
    if decimal == "point" or lead > 0:
        return point, sure
    doubtful = (np.abs(point - comma) > 0) & np.asarray(pc.match_substring(bare, ","), bool)
    return np.where(np.isnan(point), comma, point) if each else point, doubtful


def _reading(texts: pa.Array, mark: str, other: str) -> Numbers:
    """With `mark` before decimals, and `other`, a space or an apostrophe between thousands. 45% is 0.45."""
    gap, mark_pattern = rf"[{other}'\x{{2019}}\pZ]", re.escape(mark)
    digits = rf"((\d+|[1-9]\d{{0,2}}({gap}\d{{3}})+)({mark_pattern}\d*)?|{mark_pattern}\d+)"
    valid = pc.match_substring_regex(texts, rf"^[+-]?{digits}([eE][+-]?\d{{1,3}}|\pZ?%)?$")
    plain = pc.replace_substring(pc.replace_substring_regex(texts, rf"^\+|{gap}", ""), mark, ".")
    return _finite(pc.if_else(valid, pc.replace_substring(plain, "%", "e-2"), "nan").cast(pa.float64()).to_numpy())


def _finite(values: Numbers) -> Numbers:
    return np.where(np.isfinite(values), values, np.nan)
