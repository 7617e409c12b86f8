"""What kind of thing a column of records holds, and its values as that kind."""

from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.tables.parsing.numbers import SETTLE, Decimal, Numbers, read_numbers
from app.tables.parsing.protected import words
from app.tables.table import Column, Table

FeatureType = Literal["numeric", "categorical"]

ID_WORDS = frozenset(("id", "uuid", "guid", "key", "nbr", "no", "number", "index", "unnamed"))
CODE_WORDS = frozenset(("id", "code", "zip", "zipcode", "postcode"))
FEW = 20  # distinct values, which any category may have
STRAY = 0.1

_ACCOUNTING = r"^(\(\p{Sc}?[\d.,]+\)|\p{Sc}?[\d.,]*\d-)$"
_TRUTHS = pc.SetLookupOptions(pa.array(["true", "false", "yes", "no"]))


def categories(column: Column) -> pa.DictionaryArray:
    """The column as categories, with null for a missing value. `1.0` is `1`, and `TRUE` is `true`."""
    column = column.distinct()
    distinct, missing = spelled_alike(column.levels), column.missing_levels()
    distinct = (pc.if_else(missing, None, distinct) if missing.any() else distinct).dictionary_encode()
    return pa.DictionaryArray.from_arrays(distinct.indices.take(column.codes), distinct.dictionary, safe=False)


def spelled_alike(texts: pa.Array) -> pa.Array:
    """Undoes what spreadsheets, pandas and JSON do to whole numbers and truth values."""
    if pc.ends_with(texts, "0").true_count:
        texts = pc.replace_substring_regex(texts, r"^(-?\d+)[.,]00?$", r"\1")
    lower = pc.ascii_lower(texts)
    return pc.if_else(pc.is_in(lower, options=_TRUTHS), lower, texts)


def numbers(table: Table, column: Column, decimal: Decimal, remedy: str) -> Numbers:
    """The column as numbers, with NaN for a missing value."""
    values = read_numbers(table, column, decimal)
    if (absent := np.isnan(values)).any():
        table.refuse(column, absent & ~column.missing_levels(), f"is numeric, and has text here. {remedy}")
    return values[column.codes]


def has_decimal_comma(column: Column) -> bool:
    return bool(column.matching(",", r"\d,(\d{1,2}|\d{4,})\D*$").any())


def refuse_doubtful_points(table: Table, column: Column) -> None:
    """Beside decimal commas, 1.250 may be over a thousand, unless its own column shows which mark it uses."""
    written = column.levels if column.typed is None else pc.if_else(column.typed, "", column.levels)
    grouped = pc.match_substring_regex(written, r"^\D*[1-9]\d{0,2}\.\d{3}\D*$")
    if not pc.any(pc.and_not(pc.match_substring_regex(written, "[.,]\\d"), grouped)).as_py():
        table.refuse(column, grouped, f"has a point that could mark decimals or thousands. {SETTLE}")


def infer_type(table: Table, column: Column, decimal: Decimal) -> FeatureType:
    """A column of numbers with a stray word is numeric, so that reading it names the word's line."""
    parsed = ~np.isnan(read_numbers(table, column, decimal))
    zero_first = column.levels.filter(pc.starts_with(column.levels, "0"))
    leading_zero = pc.ascii_is_decimal(zero_first).filter(pc.not_equal(zero_first, "0")).true_count
    if leading_zero or CODE_WORDS.intersection(words(column.name)[-1:]):
        return "categorical"
    if parsed.all() or not (text := ~parsed & ~column.missing_levels()).any():
        return "numeric"
    texts = column.levels.filter(text)
    if pc.all(pc.match_substring_regex(texts, _ACCOUNTING)).as_py() and len(column.levels) > FEW / 2:
        table.refuse(column, text, "has a negative number written as (2) or 2-. Write it as -2.")
    codes = pc.any(pc.match_substring_regex(texts, r"^[A-Za-z]{1,3}\d")).as_py()  # V57 among 250
    stray, numbers = column.rows_where(text).sum(), column.rows_where(parsed).sum()
    few_cells = (stray == 1 and parsed.sum() > 2) or (stray <= STRAY * numbers and parsed.sum() > FEW / 2)
    few_words = parsed.sum() > FEW and len(texts.unique()) <= 3
    return "numeric" if (few_cells or few_words) and not codes else "categorical"


def is_id_like(column: Column, values: pa.Array) -> bool:
    """Whether a column tells records apart and does not describe them, judged by its name and by its values."""
    present = values.drop_null()
    rows = len(present)
    if ID_WORDS.intersection(words(column.name)[-1:]):
        distinct = len(present.unique())
        if distinct == rows > 2 or distinct > max(FEW, rows / 5):
            return True
    if pa.types.is_dictionary(values.type):
        return len(present.indices.unique()) > max(FEW, rows / 2)
    return rows > FEW and bool((np.diff(present.to_numpy()) == 1).all())  # a row counter
