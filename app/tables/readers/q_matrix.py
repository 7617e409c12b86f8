"""Q-matrices: as pairs of exercise and concept, with a list of concepts in each cell, or as a matrix of 0 and 1."""

import csv
import re
import unicodedata
from dataclasses import dataclass
from typing import IO, Annotated, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic import Field

from app.problems import MissingColumnError, UnreadableFileError
from app.tables.formats.reading import open_source
from app.tables.options import ColumnName, FileOptions, refuse_unused
from app.tables.parsing.ids import MAX_ID_LENGTH, read_ids
from app.tables.parsing.scores import score_levels
from app.tables.readers.matrices import Header, read_matrix
from app.tables.readers.usual_columns import CONCEPT_NAMES, EXERCISE_NAMES, usual
from app.tables.table import Mask, Table
from app.tables.wanted import Wanted

Pairs = list[tuple[str, str]]

_WHOLE = r"\d+(?:\.0)?"
_CODE = re.compile(r"\d|^.{,3}$")
_LIST = re.compile(r"\[(.*)\]|\{(.*)\}", re.DOTALL)
_JSON_LIST = re.compile(r'\[(".*")?\]', re.DOTALL)  # as a list in JSON or Parquet arrives, which needs no separator

Separator = Annotated[ColumnName | None, Field(min_length=1, description="What stands between concepts in one cell.")]


class QMatrixOptions(FileOptions):
    """How to read a Q-matrix."""

    exercise: ColumnName | None = Field(None, min_length=1, description="The column of exercise ids.")
    concept: ColumnName | None = Field(None, min_length=1, description="The column of concept ids.")
    separator: Separator = None
    header: Header = None


@dataclass(frozen=True)
class QMatrixFile:
    """The distinct (exercise id, concept id) pairs, sorted."""

    pairs: Pairs
    ignored_columns: list[str]

    @classmethod
    def read(cls, file: IO[bytes], options: QMatrixOptions, *, max_bytes: int) -> Self:
        """An exercise with no concept is left out, and counts toward ability alone."""
        source, exercise = open_source(file, options, max_bytes), usual(EXERCISE_NAMES, options.exercise)
        try:
            table = source(Wanted({"exercise": exercise, "concept": usual(CONCEPT_NAMES, options.concept, lists=True)}))
            refuse_unused(options, ["header"] if options.header is False else [], "a table that names its columns")
            pairs, ignored = listed_pairs(table, ~table.blank_rows(), options.separator), table.ignored
        except MissingColumnError as missing:
            if options.concept:
                raise
            try:
                matrix, _ = read_matrix(source, "exercise", exercise, header=options.header, binary=True)
            except MissingColumnError:
                raise missing from None
            pairs, ignored = _matrix_pairs(matrix, missing)
        if not pairs:
            raise UnreadableFileError("No exercise has a concept, so there is nothing to store.")
        return cls(pairs, ignored)


def listed_pairs(table: Table, rows: Mask, separator: str | None = None) -> Pairs:
    """The pairs that some rows of a table with the roles `exercise` and `concept` name."""
    column = table.columns["concept"].distinct()
    texts = zip(column.levels.to_pylist(), column.missing_levels().tolist(), strict=True)
    lists = pa.array([[] if missing else _concepts(text, separator) for text, missing in texts], pa.list_(pa.string()))
    long = pc.greater(pc.utf8_length(lists.values), MAX_ID_LENGTH)
    unfit = pc.list_parent_indices(lists).filter(pc.or_(long, pc.match_substring(lists.values, "\0")))
    fault = f"has a concept of over {MAX_ID_LENGTH} characters, or with a NUL. Rename it."
    table.refuse(column, np.isin(np.arange(len(lists)), unfit), fault, rows)
    names = lists.values.unique().sort()
    indexes = pa.ListArray.from_arrays(lists.offsets, pc.index_in(lists.values, names))
    tagged = rows & column.rows_where(np.diff(lists.offsets) > 0)
    found = indexes.take(column.codes_in(tagged))
    row, concept, spellings = pc.list_parent_indices(found).to_numpy(), found.flatten().to_numpy(), names.to_pylist()
    commonest = _commonest_spellings(spellings, np.bincount(concept, minlength=len(spellings)))
    return _pairs(table, tagged, row, commonest[concept], spellings)


def _commonest_spellings(names: list[str], counts: NDArray[np.intp]) -> NDArray[np.int32]:
    """For each name, where its commonest spelling is: `Ratio` and `ratio.` are `ratio`. Codes stay as they are."""
    keys = [
        name if _CODE.search(name) else unicodedata.normalize("NFKC", name).casefold().rstrip(".") for name in names
    ]
    commonest = {keys[at]: at for at in counts.argsort(kind="stable").tolist()}
    return np.array([commonest[key] for key in keys], np.int32)


def _pairs(
    table: Table, tagged: Mask, row: NDArray[np.integer], concept: NDArray[np.integer], names: list[str]
) -> Pairs:
    """Distinct and sorted. `row` counts among the `tagged` ones, and `concept` points into the sorted `names`."""
    exercise_ids, exercise = read_ids(table, "exercise", tagged)
    keys = np.sort(exercise[row].astype(np.int64) << 32 | concept)
    keys = keys[np.diff(keys, prepend=-1) > 0]
    return list(
        zip(np.array(exercise_ids, object)[keys >> 32], np.array(names, object)[keys & 0xFFFFFFFF], strict=True)
    )


def _concepts(text: str, separator: str | None) -> list[str]:
    """`[1, 2]`, `['a', 'b']`, `{a,b}`, `1;2` and `a~~b` are lists. Without `separator`, other text is one name."""
    if separator is not None and not _JSON_LIST.fullmatch(text):
        names = text.split(separator)
    elif listed := _LIST.fullmatch(text):
        inner = listed[1] or listed[2] or ""
        quote = "'" if inner.lstrip().startswith("'") else '"'
        names = next(
            csv.reader([inner.replace("\n", " ")], quotechar=quote, escapechar="\\", skipinitialspace=True), []
        )
    elif re.fullmatch(rf"{_WHOLE}(\s*[,;|]\s*{_WHOLE})*", text):
        names = [name.removesuffix(".0") for name in re.findall(_WHOLE, text)]
    else:
        names = text.split("~~")
    return [name.strip() for name in names if name.strip()]


def _matrix_pairs(table: Table, missing: MissingColumnError) -> tuple[Pairs, list[str]]:
    """Raises `missing` if the table is no matrix either."""
    scores = {name: score_levels(table, column, None)[0] for name, column in table.others.items()}
    binary = {name: np.isin(values, (0, 1)) | table.others[name].missing_levels() for name, values in scores.items()}
    concepts = sorted(name for name, fits in binary.items() if table.others[name].rows_where(fits).mean() > 0.5)
    if len(concepts) < 2:
        raise missing
    rows = np.zeros((len(table.columns["exercise"].codes), len(concepts)), bool)
    for at, name in enumerate(concepts):
        table.refuse(table.others[name], ~binary[name], "is neither 0 nor 1. Correct it.")
        rows[:, at] = table.others[name].rows_where(scores[name] == 1)
    tagged = np.asarray(rows.any(1))
    row, concept = rows[tagged].nonzero()
    return _pairs(table, tagged, row, concept, concepts), [name for name in table.others if name not in concepts]
