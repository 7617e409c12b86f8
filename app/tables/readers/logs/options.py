"""How to read a log."""

from typing import Literal

from pydantic import Field, FiniteFloat

from app.tables.options import ColumnName, FileOptions, Names
from app.tables.parsing.numbers import Decimal
from app.tables.readers.matrices import Header
from app.tables.readers.q_matrix import Separator


class ResponseOptions(FileOptions):
    """How to read a log. The dataset remembers all but `encoding`, `sheet`, `decimal` and `header`."""

    learner: ColumnName | None = Field(None, min_length=1, description="The column of learner ids.")
    exercise: ColumnName | None = Field(None, min_length=1, description="The column of exercise ids.")
    correct: ColumnName | None = Field(None, min_length=1, description="The column of scores.")
    time: ColumnName | None = Field(None, description="The column of timestamps. Empty for none.")
    concept: ColumnName | None = Field(None, description="The column of concepts, for the Q-matrix. Empty for none.")
    separator: Separator = None
    pass_mark: FiniteFloat | None = Field(None, description="The least score that counts as right.")
    day_first: bool | None = Field(None, description="Whether 01/02/2024 is in February.")
    decimal: Decimal = None
    layout: Literal["long", "wide"] | None = Field(None, description="`wide` has a column for each exercise.")
    header: Header = None
    exclude: Names | None = Field(None, description="Wide: columns that are not exercises, separated by commas.")
    keep: Names | None = Field(None, description="Wide: columns that are exercises, whatever their names suggest.")
