"""True attributes. Only commands that run on the holder's own machine read them."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import IO, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, Field

from app.core.evaluation.audit.inputs import UNKNOWN, Attribute, Indexes
from app.problems import MissingColumnError, UnreadableFileError
from app.tables.formats.reading import Source, open_source
from app.tables.names import fold
from app.tables.options import ColumnName, Encoding, FileOptions
from app.tables.parsing.features import categories, infer_type, numbers
from app.tables.parsing.numbers import Decimal
from app.tables.readers.predictions import ids_of
from app.tables.readers.usual_columns import ID_NAMES
from app.tables.table import Column, Mask, Table
from app.tables.wanted import Role, Wanted

MOST_CODES = 10
"""Numbers with more distinct values than this are continuous."""
MOST_LEVELS = 500
EXAMPLES = 3


class AttributeOptions(BaseModel):
    """Which attributes to judge, and how to read them. With none named, every column is one."""

    attribute: list[str] = []
    intersect: list[str] = []
    bands: int = Field(4, ge=2, le=100)
    attribute_id: ColumnName | None = None  # empty to join by row
    attribute_sheet: ColumnName | None = None
    attribute_encoding: Encoding = None
    decimal: Decimal = None
    encoding: Encoding = None

    @property
    def alone(self) -> list[str]:
        return _names(",".join(self.attribute))

    @property
    def crossings(self) -> list[list[str]]:
        return [_names(text) for text in self.intersect]


@dataclass(frozen=True)
class Joined:
    """Attributes of the people who were predicted, and the account of who is in which file."""

    attributes: list[Attribute]
    account: dict[str, object]


@dataclass(frozen=True)
class AttributeFile:
    """Every attribute to judge, for each of `ids` or else for each row."""

    attributes: list[Attribute]
    ids: list[str] | None
    filled: Mask
    skipped: dict[str, str]

    @classmethod
    def read(
        cls, file: IO[bytes], options: AttributeOptions, id_column: str | None, *, by_row: bool, max_bytes: int
    ) -> Self:
        """`id_column` is the other file's. With `by_row`, the file needs no ids if it is clear which columns to use."""
        if any(len(names) < 2 for names in options.crossings):
            raise UnreadableFileError("--intersect takes two or more columns, with commas between: gender,language.")
        named = [*options.alone, *(name for names in options.crossings for name in names)]
        folded = {fold(name) for name in named}
        encoding = options.attribute_encoding or options.encoding
        source = open_source(file, FileOptions(encoding=encoding, sheet=options.attribute_sheet), max_bytes)
        table = _table(source, options, named, id_column, by_row=by_row)
        columns, filled = {fold(name): column for name, column in table.others.items()}, ~table.blank_rows()
        if absent := [name for name in named if fold(name) not in columns]:
            raise UnreadableFileError(f"The file of attributes has no column `{absent[0]}`. Check the name.")
        ids, index = ids_of(table, "attribute_id", filled) if table.columns else (None, None)
        found, skipped = dict[str, Attribute](), dict[str, str]()
        for key, column in columns.items():
            one = _attribute(table, column, options)
            if fault := _unusable(one):
                if key in folded:
                    raise UnreadableFileError(f"Column `{column.name}` {fault}, so it gives no groups. Leave it out.")
                skipped[column.name] = fault
            else:
                found[key] = one if index is None else one.take(_row_of_each(table, one, filled, index))
        chosen = [found[key] for key in dict.fromkeys(map(fold, options.alone)) or found]
        for names in options.crossings:
            chosen.append(crossed := reduce(Attribute.crossed, (found[fold(name)] for name in names)))
            if fault := _unusable(crossed):
                raise UnreadableFileError(f"The intersection `{crossed.name}` {fault}. Cross fewer columns.")
        if not chosen:
            raise UnreadableFileError("The file of attributes has no column of groups beside its ids. Add one.")
        return cls(chosen, ids, filled, skipped)

    def join(self, ids: Sequence[str], rows: Indexes | None = None, row_count: int = 0) -> Joined:
        """By `ids` or, where this file has none, by those people's `rows` among `row_count`."""
        if self.ids is not None:
            own = pa.array(self.ids, pa.string())
            index = pc.index_in(pa.array(ids, pa.string()), own).fill_null(UNKNOWN).to_numpy()
            if rows is not None and len(own) == row_count and (index == UNKNOWN).any():
                raise UnreadableFileError(
                    "The other file's ids only number its rows from 0, and the attributes have as many rows under "
                    "other ids. Give both files the same ids, or join them by row with --attribute-id ''."
                )
        elif rows is not None and row_count <= len(self.filled) and not self.filled[row_count:].any():
            index, own = rows, range(row_count)
        else:
            raise UnreadableFileError(
                f"The attributes have {len(self.filled):,} rows and the other file {row_count:,}, so they cannot be "
                "joined by row. Give both files an id column."
            )
        if not (joined := int((index != UNKNOWN).sum())):
            raise UnreadableFileError(
                f"None of the {len(ids):,} ids is in the file of attributes. Ids are text, so `007` is not `7`. Check "
                "that both files have the same ones, and name their columns with --id and --attribute-id."
            )
        used = np.zeros(len(own) + 1, bool)
        used[index] = True
        lacking, spare = np.flatnonzero(index == UNKNOWN), np.flatnonzero(~used[:-1])
        account: dict[str, object] = {
            "by": "row" if self.ids is None else "id",
            "joined": joined,
            "without_attributes": len(lacking),
            "without_predictions": len(spare),
            "examples_without_attributes": [ids[at] for at in lacking[:EXAMPLES]],
            "examples_without_predictions": [str(own[at]) for at in spare[:EXAMPLES].tolist()],
            "skipped_columns": self.skipped,
        }
        return Joined([attribute.take(index) for attribute in self.attributes], account)


def _table(
    source: Source, options: AttributeOptions, named: list[str], id_column: str | None, *, by_row: bool
) -> Table:
    ids = Role([*([id_column] if id_column else []), *ID_NAMES], given=options.attribute_id)
    folded = {fold(name) for name in named}

    def read(*, with_ids: bool) -> Table:
        roles = {"attribute_id": ids} if with_ids else {}
        return source(Wanted(roles, lambda name: not options.alone or fold(name) in folded, named))

    if options.attribute_id != "":
        try:
            return read(with_ids=True)
        except MissingColumnError:
            if options.attribute_id or not by_row:
                raise
    elif not by_row:
        raise UnreadableFileError(
            "The other file has ids, so it is not joined by row. Name the ids with --attribute-id."
        )
    table = read(with_ids=False)
    if not named and len(table.others) > 1:
        raise UnreadableFileError(
            "To join by row, name the attributes with --attribute. Or give both files an id column."
        )
    return table


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _attribute(table: Table, column: Column, options: AttributeOptions) -> Attribute:
    """By row. Texts that differ only in letter case or spacing are one level, under the spelling that sorts first."""
    values = categories(column)
    if len(values.dictionary) > MOST_CODES and infer_type(table, column, options.decimal) == "numeric":
        found = numbers(table, column, options.decimal, "Correct it, or leave the cell empty.")
        return Attribute.in_bands(column.name, found, options.bands)
    texts = values.dictionary.to_pylist()
    keys = {text: " ".join(unicodedata.normalize("NFKC", text).casefold().split()) for text in texts}
    spelling = {keys[text]: text for text in sorted(texts, reverse=True)}
    place = {key: at for at, key in enumerate(sorted(spelling))}
    by_text = Attribute(column.name, [spelling[key] for key in place], np.array([place[keys[t]] for t in texts], int))
    return by_text.take(values.indices.fill_null(UNKNOWN).to_numpy())


def _unusable(attribute: Attribute) -> str | None:
    if len(attribute.levels) > MOST_LEVELS:
        return f"has over {MOST_LEVELS} values"
    return "has fewer than two values" if len(attribute.levels) < 2 else None


def _row_of_each(table: Table, attribute: Attribute, filled: Mask, index: Indexes) -> Indexes:
    """An id may repeat, as in a log that carries its own attributes, if its rows agree."""
    rows, row_of = np.flatnonzero(filled), np.full(index.max(initial=-1) + 1, UNKNOWN)
    codes = attribute.codes[rows]
    rows, index, codes = (array[codes != UNKNOWN] for array in (rows, index, codes))
    named, first = np.unique(index, return_index=True)
    row_of[named] = rows[first]
    if (differs := codes != attribute.codes[row_of[index]]).any():
        raise UnreadableFileError(
            f"{table.place(int(rows[differs.argmax()]))}: this id has another `{attribute.name}` on an earlier row. "
            "Keep one row for each id, or choose the attributes with --attribute."
        )
    return row_of
