"""From a file's bytes to a table. Every reader goes through here."""

import codecs
import gzip
import re
import zlib
from collections.abc import Callable
from functools import partial
from typing import IO

from app.problems import TooLargeError, UnreadableFileError
from app.tables.formats.delimited import read_delimited
from app.tables.formats.json_rows import from_objects, parse_json
from app.tables.formats.parquet import read_parquet
from app.tables.options import FileOptions, refuse_unused
from app.tables.table import Table
from app.tables.wanted import Wanted

GZIP, ZIP, PARQUET, OLD_EXCEL = b"\x1f\x8b", b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0"
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",  # before UTF-16's, with which it starts
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}

Source = Callable[[Wanted], Table]


def open_source(file: IO[bytes], options: FileOptions, max_bytes: int) -> Source:
    """CSV, TSV, xlsx, Parquet, a JSON array or JSON Lines, gzipped or not. The content tells which."""
    data = unpacked(file, max_bytes)
    if not data.startswith((ZIP, OLD_EXCEL)) and not options.shared:
        refuse_unused(options, ["sheet"], "a file that is no workbook")
    if data.startswith(PARQUET):
        return partial(read_parquet, data, max_bytes)
    if data.startswith(ZIP):
        # openpyxl is slow to import, and most files never need it.
        from app.tables.formats.workbooks import read_workbook

        return partial(read_workbook, data, options.sheet, max_bytes)
    if data.startswith(OLD_EXCEL):
        raise UnreadableFileError("The file is an old or password-protected Excel workbook. Save it as xlsx or CSV.")
    data = _as_utf8(data, options.encoding)
    if not data or data.isspace():
        raise UnreadableFileError("The file is empty. Send it as the body, such as with `curl --data-binary @FILE`.")
    if (nul := data.find(b"\0")) >= 0:
        line = data.count(b"\n", 0, nul) + 1
        raise UnreadableFileError(
            f"Line {line} has a NUL character, so the file is not plain text. If it is UTF-16 with no byte-order mark, "
            "add `encoding=utf-16-le`."
        )
    if re.match(rb'\s*(\[\s*[{\[\]]|\{\s*["}])', data):
        return partial(from_objects, parse_json(data))
    return partial(read_delimited, data)


def unpacked(file: IO[bytes], max_bytes: int) -> bytes:
    start = file.read(2)
    file.seek(0)
    try:
        data = gzip.GzipFile(mode="rb", fileobj=file).read(max_bytes + 1) if start == GZIP else file.read()
    except (OSError, EOFError, zlib.error):
        raise UnreadableFileError("The gzip file is damaged or cut short. Compress it and send it again.") from None
    if len(data) > max_bytes:
        raise TooLargeError.unpacked(max_bytes)
    return data


def _as_utf8(data: bytes, named: str | None) -> bytes:
    """Nothing is guessed, since a wrong guess would alter ids."""
    if named is None and data.isascii():
        return data
    encoding = next((name for mark, name in BYTE_ORDER_MARKS.items() if data.startswith(mark)), named or "utf-8")
    try:
        return data.decode(encoding).removeprefix("\ufeff").encode()
    except UnicodeDecodeError as error:
        before = data[: error.start].decode(encoding, "replace")
        line = (before.count("\n") or before.count("\r")) + 1
        raise UnreadableFileError(
            f"Line {line} is not {encoding.upper()}. Save the whole file as UTF-8 (in Excel, CSV UTF-8). Or, if all of "
            "it is in one other encoding, name that, such as `encoding=windows-1252` or `encoding=utf-16-le`."
        ) from None
    except (LookupError, ValueError):
        raise UnreadableFileError("`encoding` names no encoding of text. Give one such as windows-1252.") from None
