"""Records between their three forms: as read from a file, as stored, and as the core takes them."""

from collections.abc import Mapping, Sequence
from hashlib import blake2b

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from app.core.tabular.data.table import Categorical, Column, FeatureTable, Numeric, Records
from app.tables.readers.records import RecordFile

FEATURE = "feature:"  # keeps a feature called `id` or `label` apart


def stored_form(file: RecordFile) -> pa.Table:
    ids = {} if file.ids is None else {"id": file.ids}
    return pa.table({**ids, "label": file.label, **{FEATURE + name: array for name, array in file.features.items()}})


def core_table(features: Mapping[str, pa.Array]) -> FeatureTable:
    return FeatureTable({name: _column(array) for name, array in features.items()})


def core_records(stored: pa.Table) -> tuple[Records, list[str]]:
    """The records, and their ids or else their positions.

    A record's key, which decides whether it is held out, is a hash of its id or else of its values. So the order of
    rows leaves no trace, and copies of one record are never on both sides.
    """
    arrays = {name: stored[name].unify_dictionaries().combine_chunks() for name in stored.column_names}
    table = core_table({name.removeprefix(FEATURE): a for name, a in arrays.items() if name.startswith(FEATURE)})
    label = np.asarray(arrays["label"], bool)
    content = label.astype(np.uint64)
    for name in sorted(table.columns):
        content = (content ^ content >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15) + _bits(table.columns[name])
    if "id" not in arrays:
        return Records(table, label, content.view(np.int64)), list(map(str, range(len(label))))
    ids = arrays["id"].to_pylist()
    return Records(table, label, _hashes(ids).view(np.int64)), ids


def _column(array: pa.Array) -> Column:
    if pa.types.is_dictionary(array.type):
        return Categorical(array.indices.fill_null(-1).to_numpy(), array.dictionary.to_pylist())
    return Numeric(array.fill_null(np.nan).to_numpy())


def _bits(column: Column) -> NDArray[np.uint64]:
    return column.values.view(np.uint64) if isinstance(column, Numeric) else _hashes([*column.levels, ""])[column.codes]


def _hashes(texts: Sequence[str]) -> NDArray[np.uint64]:
    return np.frombuffer(b"".join(blake2b(text.encode(), digest_size=8).digest() for text in texts), "<u8")
