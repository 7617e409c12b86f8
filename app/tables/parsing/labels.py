"""The classes of a label, however each is spelled."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.problems import UnreadableFileError
from app.tables.names import listed
from app.tables.parsing.features import spelled_alike
from app.tables.table import Column, Table

MAX_CLASSES = 100
MAX_SPELLINGS = 10 * MAX_CLASSES
USUAL_CLASSES = {"1": "0", "true": "false", "yes": "no"}
_YES = {*USUAL_CLASSES, "y"}


def class_key(text: str) -> str:
    """What the spellings of one class share: `Pass` is `pass`, `> 50K` is `>50k`, and `1.0` is `1`."""
    plain = re.sub(r"[\s_\u200b\ufeff]+", "", unicodedata.normalize("NFKC", text).casefold())
    return re.sub(r"^(-?\d+)(\.0+|,00?)$", r"\1", plain) or text


def classes_of(column: Column) -> pa.Array:
    """Each row's class, or null. `None` is more often a class than a missing label."""
    missing = column.missing_levels() & np.asarray(pc.not_equal(pc.utf8_lower(column.levels), "none"), bool)
    return pc.if_else(missing, None, spelled_alike(column.levels)).take(column.codes)


def respelled(column: Column, known: Sequence[str]) -> Column:
    """The column with each class as the first of its spellings in `known`."""
    column, spelling = column.distinct(), {class_key(text): text for text in reversed(known)}
    texts = [spelling.get(class_key(text), text) for text in column.levels.to_pylist()]
    return Column(column.name, pa.array(texts, pa.string()), column.codes)


def settle_classes(column: Column, given: str | None) -> tuple[str, list[str]]:
    """The positive class of a first upload, and all its classes, each in one spelling."""
    name, spellings = column.name, classes_of(column).drop_null().unique().sort()[:MAX_SPELLINGS].to_pylist()
    classes = {class_key(text): text for text in spellings}
    if len(classes) == 1:
        raise UnreadableFileError(f"Label `{name}` has one class. The first upload needs records of both.")
    if len(classes) > MAX_CLASSES or len(spellings) == MAX_SPELLINGS:
        raise UnreadableFileError(f"Label `{name}` has over {MAX_CLASSES} values. Give a column of classes as `label`.")
    usual = next((one for one, other in USUAL_CLASSES.items() if {one, other} == set(classes)), None)
    positive = usual if given is None else class_key(given)
    if positive is None:
        raise UnreadableFileError(f"Label `{name}` has {len(classes)} classes. Say which is positive with `positive=`.")
    if positive not in classes:
        raise UnreadableFileError(f"`positive` never occurs in label `{name}`. Spell it as the file does.")
    refuse_two_ways(name, positive, classes)
    return classes[positive], sorted(classes.values())


def refuse_two_ways(name: str, positive: str, keys: Iterable[str]) -> None:
    """Given the `class_key` of the positive class, and those of all."""
    if any(key.rstrip(".") == positive.rstrip(".") or {key, positive} <= _YES for key in set(keys) - {positive}):
        raise UnreadableFileError(
            f"Label `{name}` seems to write its positive class in two ways, such as 1 and true, or with and without a "
            "full stop. Write it in one."
        )


def refuse_new_classes(table: Table, classes: pa.Array, label: str, known: Sequence[str]) -> None:
    """A class that is written another way would be taken for negative."""
    strange = np.asarray(pc.and_(classes.is_valid(), pc.invert(pc.is_in(classes, pa.array(known)))), bool)
    if strange.any():
        raise UnreadableFileError(
            f"{table.place(int(strange.argmax()))}: label `{label}` has a class that the first upload lacked. "
            f"Its classes are {listed(known)}."
        )
