"""Right and wrong, as people write them."""

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from app.tables.parsing.numbers import Decimal, Numbers, read_numbers
from app.tables.table import Column, Mask, Table

SEVERAL = 5  # fewer scores may all be low by chance
WORDS = {
    **dict.fromkeys(("true", "t", "yes", "y", "right", "correct"), 1.0),
    **dict.fromkeys(("false", "f", "no", "n", "wrong", "incorrect"), 0.0),
}


def score_levels(table: Table, column: Column, decimal: Decimal) -> tuple[Numbers, Mask]:
    """Each level's score or NaN, and whether it is not a number."""
    numbers = read_numbers(table, column, decimal)
    is_word = np.isnan(numbers)
    numbers[is_word] = [WORDS.get(text.lower(), np.nan) for text in column.levels.filter(is_word).to_pylist()]
    return numbers, is_word


def read_scores(
    table: Table, column: Column, answered: Mask, pass_mark: float | None, decimal: Decimal
) -> tuple[Mask, NDArray[np.float64] | None]:
    """Whether each of the `answered` rows is right and, given a pass mark, its score."""
    numbers, is_word = score_levels(table, column, decimal)
    fault = "is neither right nor wrong. Use 1 or 0, true or false, or an empty cell for no answer."
    table.refuse(column, np.isnan(numbers), fault, answered)
    codes = column.codes_in(answered)
    if pass_mark is None:
        fault = "has a score other than 0 and 1. Add `pass_mark`, the least score that counts as right."
        table.refuse(column, (numbers != 0) & (numbers != 1), fault, answered)
        return (numbers == 1)[codes], None
    if pass_mark > 1:
        fault = "is a percentage, and 85% is 0.85. Give `pass_mark` as a share too, such as 0.5."
        table.refuse(column, pc.ends_with(column.levels, "%"), fault, answered)
        if not (numbers > 1).any() and len(codes) >= SEVERAL:  # as when a workbook shows 0.85 as 85%
            fault = "has a share, and no score is over 1. Give `pass_mark` as a share too, such as 0.5."
            table.refuse(column, numbers % 1 > 0, fault, answered)
    return np.where(is_word, numbers == 1, numbers >= pass_mark)[codes], numbers[codes]
