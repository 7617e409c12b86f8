"""Tabular records: one row for each record, with a label of two classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, Field

from app.problems import UnreadableFileError
from app.tables.formats.reading import open_source
from app.tables.names import fold, named, split_names
from app.tables.options import ColumnName, FileOptions, Names, refuse_absent
from app.tables.parsing import features
from app.tables.parsing.features import FeatureType
from app.tables.parsing.ids import refuse_unfit_ids
from app.tables.parsing.labels import class_key, classes_of, refuse_new_classes, respelled, settle_classes
from app.tables.parsing.numbers import Decimal
from app.tables.parsing.protected import is_protected
from app.tables.table import Column, Mask, Table
from app.tables.wanted import Role, Wanted

MAX_FEATURES = 1_000

Reason = Literal["protected", "excluded", "id-like", "empty"]


class RecordOptions(FileOptions):
    """How to read records. The first upload settles the columns, and later ones need no option."""

    label: ColumnName | None = Field(None, min_length=1, description="The column to predict.")
    positive: ColumnName | None = Field(None, description="The label's positive value. Not needed for 1, true or yes.")
    id: ColumnName | None = Field(None, min_length=1, description="The column of record ids. It is no feature.")
    exclude: Names = Field("", description="Columns to drop, separated by commas.")
    keep: Names = Field("", description="Columns to keep although they look protected or like ids.")
    categorical: Names = Field("", description="Columns whose numbers are codes.")
    decimal: Decimal = None
    columns: Names = Field("", description="The names of the columns, in order, for a file with no header.")
    withheld: Names = Field("", description="Columns that the sender has removed. Later uploads drop them too.")

    def named(self, option: Literal["exclude", "keep", "categorical", "withheld"]) -> dict[str, str]:
        """An option's column names, by their folded forms."""
        return named(getattr(self, option))


class Layout(BaseModel):
    """What a dataset's first upload settled."""

    label: str
    positive: str
    classes: list[str]
    id: str | None
    features: dict[str, FeatureType]
    ignored: dict[str, Reason]
    decimal_comma: bool = False


@dataclass(frozen=True)
class RecordFile:
    """The labelled rows of a file, in its order."""

    layout: Layout
    features: dict[str, pa.Array]  # float64 or dictionary-encoded text, with null for a missing value
    label: Mask
    ids: pa.Array | None
    labelled: Mask  # over the file's rows
    unlabelled: int
    ignored: dict[str, Reason]
    used: list[Column]

    @classmethod
    def read(cls, file: IO[bytes], options: RecordOptions, layout: Layout | None, *, max_bytes: int) -> Self:
        """The first upload has no `layout`. Protected and excluded columns are never even parsed."""
        dropped = _Dropped(options, layout)
        roles = {"label": Role(["label"], ["target"], options.label or (layout.label if layout else None))}
        if id_column := options.id or (layout.id if layout else None):
            roles["id"] = Role([id_column], given=id_column)
        wanted = Wanted(roles, takes=lambda name: dropped.reason(name) is None, header=header_of(options.columns))
        table = open_source(file, options, max_bytes)(wanted)
        if layout is None:
            dropped.check(table)
        labelled = np.asarray(classes_of(table.columns["label"]).is_valid(), bool)
        if not labelled.any():
            name = table.columns["label"].name
            raise UnreadableFileError(f"No row has a label in column `{name}`, so there is nothing to store.")
        ignored = {name: reason for name in table.ignored if (reason := dropped.reason(name))}
        if layout is None:
            layout, values = _first_layout(table, options, ignored)
            ignored = dict(layout.ignored)
            layout.ignored |= dict.fromkeys(options.named("withheld").values(), "excluded")
        else:
            _check_append(table, options, layout)
            values = read_features(table, layout.features, options.decimal)
        classes = classes_of(respelled(table.columns["label"], [layout.positive, *layout.classes]))
        refuse_new_classes(table, classes, layout.label, layout.classes)
        if options.decimal is None and layout.decimal_comma:
            for column in _numeric(table, layout.features):
                features.refuse_doubtful_points(table, column)
        ids = None
        if "id" in table.columns:
            refuse_unfit_ids(table, table.columns["id"], labelled)
            ids = table.columns["id"].texts(labelled)
        unlabelled = int((~labelled & ~table.blank_rows()).sum())
        used = [*table.columns.values(), *(column for name, column in table.others.items() if name not in ignored)]
        label = np.asarray(pc.equal(classes.drop_null(), layout.positive), bool)
        if not labelled.all():
            values = {name: array.filter(labelled) for name, array in values.items()}
        return cls(layout, values, label, ids, labelled, unlabelled, ignored, used)


def read_features(table: Table, types: Mapping[str, FeatureType], decimal: Decimal = None) -> dict[str, pa.Array]:
    """The columns that `types` names, from those that the table took."""
    by_fold = {fold(name): column for name, column in table.others.items()}
    if absent := [name for name in types if fold(name) not in by_fold]:
        raise UnreadableFileError(f"Column `{absent[0]}` is missing. Give it, empty or null where there is no value.")
    numeric = [] if decimal or table.independent_rows else _numeric(table, types)
    if any(map(features.has_decimal_comma, numeric)):
        for column in numeric:
            features.refuse_doubtful_points(table, column)
    remedy = "Correct it, or leave the cell empty."
    return {name: _values(table, by_fold[fold(name)], kind, decimal, remedy) for name, kind in types.items()}


def header_of(columns: str) -> list[str] | Literal["find"]:
    """From the option `columns`."""
    return split_names(columns) or "find"


def features_wanted(
    names: Sequence[str], roles: Mapping[str, Role] | None = None, header: list[str] | Literal["find"] = "find"
) -> Wanted:
    """For reading records to predict."""
    folded = {fold(name) for name in names}
    return Wanted(roles or {}, takes=lambda name: fold(name) in folded, expected=names, header=header)


class _Dropped:
    """Which columns go by their names alone."""

    def __init__(self, options: RecordOptions, layout: Layout | None) -> None:
        self.options = options
        self.keep = {*options.named("keep"), *map(fold, layout.features if layout else ())}
        self.known: dict[str, Reason] = dict.fromkeys(options.named("exclude"), "excluded")
        self.known |= {fold(name): reason for name, reason in layout.ignored.items()} if layout else {}

    def reason(self, name: str) -> Reason | None:
        return self.known.get(fold(name)) or (
            "protected" if is_protected(name) and fold(name) not in self.keep else None
        )

    def check(self, table: Table) -> None:
        present = [*table.ignored, *(column.name for column in table.all_columns)]
        refuse_absent(self.options, ("exclude", "keep", "categorical"), present)
        for option, column in table.columns.items():
            if self.reason(column.name) == "protected":
                raise UnreadableFileError(
                    f"The {option} column `{column.name}` has the name of a protected attribute. If it is not one, "
                    "name it in `keep`."
                )


def _first_layout(
    table: Table, options: RecordOptions, dropped: Mapping[str, Reason]
) -> tuple[Layout, dict[str, pa.Array]]:
    positive, found = settle_classes(table.columns["label"], options.positive)
    if len(table.others) > MAX_FEATURES:
        raise UnreadableFileError(f"The file has over {MAX_FEATURES:,} features, the limit. Drop some with `exclude=`.")
    keep, coded = options.named("keep"), options.named("categorical")
    types, values, ignored = dict[str, FeatureType](), dict[str, pa.Array](), dict(dropped)
    remedy = "Correct it, leave the cell empty, or name the column in `categorical=`."
    for name, column in table.others.items():
        kind = "categorical" if fold(name) in coded else features.infer_type(table, column, options.decimal)
        array = _values(table, column, kind, options.decimal, remedy)
        if array.null_count == len(array):
            ignored[name] = "empty"
        elif fold(name) not in keep and fold(name) not in coded and features.is_id_like(column, array):
            ignored[name] = "id-like"
        else:
            types[name], values[name] = kind, array
    if not types:
        raise UnreadableFileError("No column is left to predict from. Add features, or name columns in `keep=`.")
    comma = options.decimal == "comma" or any(map(features.has_decimal_comma, _numeric(table, types)))
    return Layout(
        label=table.columns["label"].name,
        positive=positive,
        classes=found,
        id=table.columns["id"].name if "id" in table.columns else None,
        features=types,
        ignored=ignored,
        decimal_comma=comma,
    ), values


def _check_append(table: Table, options: RecordOptions, layout: Layout) -> None:
    known = {fold(name): kind for name, kind in layout.features.items()}
    changed = {
        "label": options.label and fold(options.label) != fold(layout.label),
        "positive": options.positive is not None and class_key(options.positive) != class_key(layout.positive),
        "id": options.id and fold(options.id) != fold(layout.id or ""),
        "exclude": any(name in known for name in options.named("exclude")),
        "keep": any(fold(name) in options.named("keep") for name in layout.ignored if layout.ignored[name] != "empty"),
        "categorical": any(known.get(name) == "numeric" for name in options.named("categorical")),
    }
    if option := next((option for option, differs in changed.items() if differs), None):
        raise UnreadableFileError(f"`{option}` differs from the first upload's. Leave it out, or use a new dataset.")
    if new := [name for name in table.others if fold(name) not in known]:
        raise UnreadableFileError(f"The dataset has no column `{new[0]}`. Name it in `exclude=`, or use a new dataset.")


def _numeric(table: Table, types: Mapping[str, FeatureType]) -> list[Column]:
    names = {fold(name) for name, kind in types.items() if kind == "numeric"}
    return [column for name, column in table.others.items() if fold(name) in names]


def _values(table: Table, column: Column, kind: FeatureType, decimal: Decimal, remedy: str) -> pa.Array:
    if kind == "categorical":
        return features.categories(column)
    return pa.array(features.numbers(table, column, decimal, remedy), from_pandas=True)
