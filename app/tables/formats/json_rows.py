"""Tables as JSON: an array of objects, one object, or one object a line."""

import json
from collections.abc import Sequence
from itertools import chain
from typing import Any

import pyarrow as pa

from app.problems import TooLargeError, UnreadableFileError
from app.tables.table import TYPED, Table
from app.tables.wanted import MAX_CELLS, Wanted

MAX_JSON_BYTES = 1 << 27  # parsed JSON takes about ten times its size in memory


class _Fraction(str):
    """A JSON number with a point or an exponent, as it was written."""

    __slots__ = ()


# A number is kept as it was written, because it may be an id.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=TYPED.__add__, parse_constant=str)
# For a call's own fields, whose whole numbers stay numbers. Pydantic reads fractions from text.
REQUEST_DECODER = json.JSONDecoder(parse_float=_Fraction, parse_constant=str)


def parse_json(data: bytes) -> list[Any]:
    """The rows, with every number as text."""
    if len(data) > MAX_JSON_BYTES:
        raise TooLargeError(f"JSON is limited to {MAX_JSON_BYTES:,} bytes an upload. Send CSV, or upload it in parts.")
    text, rows, end = data.decode().rstrip(), list[Any](), 0
    try:
        while end < len(text):
            while text[end].isspace():
                end += 1
            value, end = _DECODER.raw_decode(text, end)
            rows += value if isinstance(value, list) else [value]
    except json.JSONDecodeError as error:
        raise UnreadableFileError(
            f"Line {error.lineno}, column {error.colno} is not valid JSON: {error.msg}."
        ) from None
    except RecursionError:
        raise UnreadableFileError("The JSON is nested too deeply. Send an array of flat objects.") from None
    return rows


def from_objects(rows: Sequence[Any], wanted: Wanted) -> Table:
    """A table from parsed JSON objects."""
    wanted.refuse_given_names()
    if not rows:
        raise UnreadableFileError("The array is empty. Send at least one object.")
    for row, value in enumerate(rows):
        if not isinstance(value, dict):
            raise UnreadableFileError(f"Item {row + 1} is not an object. Send an array of objects, one for each row.")
    names = list(dict.fromkeys(chain.from_iterable(rows)))
    found = wanted.find([name.encode(errors="replace").decode().strip() for name in names])
    optional = [at for role, at in found.roles.items() if not wanted.roles[role].required]
    optional += found.others if wanted.header == "none" else []
    if len(rows) * len(optional) > MAX_CELLS:
        raise TooLargeError(f"As a matrix, the objects have over {MAX_CELLS:,} cells. Send an object for each answer.")
    lists = [at for role, at in found.roles.items() if wanted.roles[role].lists]
    return found.table(lambda at: _cells(rows, names[at], optional=at in optional, lists=at in lists), _place)


def _place(row: int) -> str:
    return f"Object {row + 1}"


def _cells(rows: Sequence[dict[str, Any]], name: str, *, optional: bool, lists: bool) -> pa.ChunkedArray:
    try:
        values = [row.get(name) for row in rows] if optional else [row[name] for row in rows]
    except KeyError:
        row = [name in row for row in rows].index(False)
        raise UnreadableFileError(f"{_place(row)} has no `{name}`. Give it, as null if there is no value.") from None
    kinds = set(map(type, values))
    if kinds & {dict, list}:
        for row, value in enumerate(values):
            if lists and isinstance(value, list) and all(isinstance(item, str) for item in value):
                values[row] = json.dumps([item.removeprefix(TYPED) for item in value], ensure_ascii=False)
            elif isinstance(value, (dict, list)):
                raise UnreadableFileError(f"{_place(row)}: `{name}` is nested. Give one value, and one object a row.")
    try:
        texts = pa.array(values if kinds == {str} else [_text(one) for one in values], pa.string())
    except UnicodeEncodeError:
        raise UnreadableFileError(f"A value of `{name}` has half of a surrogate pair. Send valid Unicode.") from None
    return pa.chunked_array([texts.dictionary_encode()])


def _text(value: object) -> str:
    return "" if value is None else f"{TYPED if isinstance(value, (_Fraction, float)) else ''}{value}"
