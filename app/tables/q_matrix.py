"""Q-matrices: one row for each exercise and concept that it involves."""

from dataclasses import dataclass
from typing import IO, Self

import pyarrow.compute as pc
from pydantic import BaseModel, ConfigDict, Field

from app.problems import UnreadableFileError
from app.tables.files import read_table
from app.tables.responses import EXERCISE_NAMES, ColumnName, Encoding, usual
from app.tables.table import Wanted

CONCEPT_NAMES = ("concept_id", "skill_id", "concept", "skill")


class QMatrixOptions(BaseModel):
    """How to read a Q-matrix."""

    model_config = ConfigDict(extra="forbid")

    exercise: ColumnName | None = Field(None, min_length=1, description="The column of exercise ids.")
    concept: ColumnName | None = Field(None, min_length=1, description="The column of concept ids.")
    encoding: Encoding = None


@dataclass(frozen=True)
class QMatrixFile:
    """The distinct (exercise id, concept id) pairs, sorted."""

    pairs: list[tuple[str, str]]
    ignored_columns: list[str]

    @classmethod
    def read(cls, file: IO[bytes], options: QMatrixOptions, *, max_bytes: int) -> Self:
        """A row with no concept is left out: its exercise counts toward ability alone."""
        roles = {"exercise": usual(EXERCISE_NAMES, options.exercise), "concept": usual(CONCEPT_NAMES, options.concept)}
        table = read_table(file, Wanted(roles), max_bytes=max_bytes, encoding=options.encoding)
        concepts = table.columns["concept"]
        tagged = concepts.rows_where(~concepts.missing_levels())
        if not tagged.any():
            raise UnreadableFileError(
                f"No row has a concept in column `{concepts.name}`, so there is nothing to store."
            )
        is_list = pc.match_substring_regex(concepts.levels, r"""^\[(\s*(\d+|'[^']*'|"[^"]*")\s*,?)*\]$""")
        table.refuse(concepts, is_list, "holds a list. Give one row for each exercise and concept.")
        exercise_ids, exercise = table.ids("exercise", tagged)
        concept_ids, concept = table.ids("concept", tagged)
        pairs = sorted(set(zip(exercise.tolist(), concept.tolist(), strict=True)))
        return cls([(exercise_ids[e], concept_ids[c]) for e, c in pairs], table.ignored)
