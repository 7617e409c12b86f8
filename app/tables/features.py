"""What kind of thing a column of records holds, and its values as that kind."""

from collections.abc import Collection
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.tables.numbers import SETTLE, Decimal, Numbers, read_numbers
from app.tables.protected import words
from app.tables.table import Column, Table, fold

FeatureType = Literal["numeric", "categorical"]

ID_WORDS = frozenset(("id", "uuid", "guid", "key", "nbr", "no", "number", "index", "unnamed"))
CODE_WORDS = frozenset(("id", "code", "zip", "zipcode", "postcode"))
FEW = 20  # distinct values, which any category may have
STRAY = 0.1


def categories(column: Column) -> pa.DictionaryArray:
    """The column as categories, with null for a missing value. `1.0` is `1`, and `TRUE` is `true`."""
    levels = spelled_alike(column.levels)
    distinct = pc.if_else(column.missing_levels(), None, levels).dictionary_encode()
    return pa.DictionaryArray.from_arrays(distinct.indices.take(column.codes), distinct.dictionary)


def spelled_alike(texts: pa.Array) -> pa.Array:
    """Undoes what spreadsheets, pandas and JSON do to whole numbers and truth values."""
    lower, whole = pc.utf8_lower(texts), pc.replace_substring_regex(texts, r"^(-?\d+)[.,]00?$", r"\1")
    return pc.if_else(pc.is_in(lower, pa.array(["true", "false", "yes", "no"])), lower, whole)


def numbers(table: Table, column: Column, decimal: Decimal, remedy: str) -> Numbers:
    """The column as numbers, with NaN for a missing value."""
    values = read_numbers(table, column, decimal)
    table.refuse(column, np.isnan(values) & ~column.missing_levels(), f"is numeric, and has text here. {remedy}")
    return values[column.codes]


def has_decimal_comma(column: Column) -> bool:
    return bool(pc.any(pc.match_substring_regex(column.levels, r"\d,(\d{1,2}|\d{4,})\D*$")).as_py())


def refuse_doubtful_points(table: Table, numeric: Collection[str]) -> None:
    """Beside decimal commas, 1.250 may be over a thousand, unless its own column shows which mark it uses."""
    names = set(map(fold, numeric))
    for column in (column for name, column in table.others.items() if fold(name) in names):
        grouped = pc.match_substring_regex(column.levels, r"^\D*[1-9]\d{0,2}\.\d{3}\D*$")
        if not pc.any(pc.and_not(pc.match_substring_regex(column.levels, "[.,]\\d"), grouped)).as_py():
            table.refuse(column, grouped, f"has a point that could mark decimals or thousands. {SETTLE}")


def infer_type(table: Table, column: Column, decimal: Decimal) -> FeatureType:
    """A column of numbers with a stray word is numeric, so that reading it names the word's line."""
    present, parsed = ~column.missing_levels(), ~np.isnan(read_numbers(table, column, decimal))
    leading_zero = pc.any(pc.match_substring_regex(column.levels, r"^0\d+$")).as_py()
    if leading_zero or CODE_WORDS.intersection(words(column.name)[-1:]):
        return "categorical"
    if not (text := present & ~parsed).any():
        return "numeric"
    codes = pc.any(pc.match_substring_regex(column.levels.filter(text), r"^[A-Za-z]{1,3}\d")).as_py()  # V57 among 250
    stray, numbers = column.rows_where(text).sum(), column.rows_where(parsed).sum()
    few_cells = (stray == 1 and parsed.sum() > 2) or (stray <= STRAY * numbers and parsed.sum() > FEW / 2)
    few_words = text.sum() <= 3 and parsed.sum() > FEW
    return "numeric" if (few_cells or few_words) and not codes else "categorical"


def is_id_like(column: Column, values: pa.Array) -> bool:
    """Whether a column tells records apart and does not describe them, judged by its name and by its values."""
    present = values.drop_null()
    rows, distinct = len(present), len(present.unique())
    if ID_WORDS.intersection(words(column.name)[-1:]) and (distinct == rows > 2 or distinct > max(FEW, rows / 5)):
        return True
    if pa.types.is_dictionary(values.type):
        return distinct > max(FEW, rows / 2)
    return rows > FEW and bool((np.diff(present.to_numpy()) == 1).all())  # a row counter
