"""Parquet files."""

import json

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from app.problems import TooLargeError, UnreadableFileError
from app.tables.table import Table, mark_typed
from app.tables.wanted import Wanted


def read_parquet(data: bytes, max_bytes: int, wanted: Wanted) -> Table:
    """Reads the wanted columns as text, as if from CSV."""
    wanted.refuse_given_names()
    try:
        schema = pyarrow.parquet.read_schema(pa.BufferReader(data))
        found = wanted.find(["" if name.startswith("__index_level_") else name.strip() for name in schema.names])
        names = {at: schema.names[at] for at in found.positions}
        texts = [name for name in names.values() if schema.field(name).type in (pa.string(), pa.large_string())]
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(data), read_dictionary=texts)
        groups = [file.metadata.row_group(at) for at in range(file.num_row_groups)]
        values = sum(group.column(at).num_values for group in groups for at in range(group.num_columns))
        # A value takes at least two bytes as CSV, however well it packs.
        if max(2 * values, sum(group.total_byte_size for group in groups)) > max_bytes:
            raise TooLargeError.unpacked(max_bytes)
        if not file.metadata.num_rows:
            raise UnreadableFileError("The file has columns and no rows, so there is nothing to read.")
        read = file.read(list(names.values()))
        lists = {at for role, at in found.roles.items() if wanted.roles[role].lists}
        return found.table(lambda at: _as_text(read[names[at]], names[at], at in lists), lambda row: f"Row {row + 1}")
    except (pa.ArrowException, OSError, KeyError):
        raise UnreadableFileError("The Parquet file is damaged, or has a column that is not text or numbers.") from None


def _as_text(column: pa.ChunkedArray, name: str, may_be_list: bool) -> pa.ChunkedArray:
    if pa.types.is_nested(column.type):
        if not may_be_list:
            raise UnreadableFileError(f"Column `{name}` is nested. Give one value in each cell.")
        column = pa.chunked_array(
            [[json.dumps(cell or [], default=str, ensure_ascii=False) for cell in column.to_pylist()]], pa.string()
        )
    encoded = column.dictionary_encode().unify_dictionaries().combine_chunks()
    levels = encoded.dictionary.cast(pa.string()).fill_null("")
    if pa.types.is_floating(encoded.dictionary.type) and (large := pc.match_substring(levels, "e+")).true_count:
        # Arrow writes a large id, which pandas made a float to hold a gap, with an exponent.
        in_full = [repr(value).removesuffix(".0") for value in encoded.dictionary.filter(large).to_pylist()]
        levels = pc.replace_with_mask(levels, large, pa.array(in_full))
    if pa.types.is_floating(encoded.dictionary.type) or pa.types.is_decimal(encoded.dictionary.type):
        levels = mark_typed(levels)
    levels = pa.concat_arrays([levels, pa.array([""])])
    return pa.chunked_array(
        [pa.DictionaryArray.from_arrays(encoded.indices.cast(pa.int32()).fill_null(len(levels) - 1), levels)]
    )
