"""From a file's bytes to a table. Every reader goes through here."""

import gzip
import re
import zlib
from typing import IO

from bs4.dammit import UnicodeDammit

from app.problems import TooLargeError, UnreadableFileError
from app.tables.delimited import read_delimited
from app.tables.objects import read_json
from app.tables.table import Table, Wanted

GZIP = b"\x1f\x8b"
UNSUPPORTED = {
    b"PK\x03\x04": "an Excel workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"PAR1": "Parquet",
}


def read_table(file: IO[bytes], wanted: Wanted, *, max_bytes: int, encoding: str | None = None) -> Table:
    """Reads CSV, TSV, a JSON array or JSON Lines, gzipped or not. The content tells which, not a name or a type."""
    data = _decoded(_unpacked(file, max_bytes), encoding).encode(errors="replace")
    if not data or data.isspace():
        raise UnreadableFileError("The file is empty. Send it as the body, such as with `curl --data-binary @FILE`.")
    if (nul := data.find(b"\0")) >= 0:
        line = data.count(b"\n", 0, nul) + 1
        raise UnreadableFileError(
            f"Line {line} has a NUL character, so the file is not plain text. If it is UTF-16 with no byte-order mark, "
            "add `encoding=utf-16-le`."
        )
    is_json = re.match(rb'\s*(\[\s*[{\[\]]|\{\s*["}])', data)
    return read_json(data, wanted) if is_json else read_delimited(data, wanted)


def _unpacked(file: IO[bytes], max_bytes: int) -> bytes:
    packed = file.read(2) == GZIP
    file.seek(0)
    try:
        data = gzip.GzipFile(mode="rb", fileobj=file).read(max_bytes + 1) if packed else file.read()
    except (OSError, EOFError, zlib.error):
        raise UnreadableFileError("The gzip file is damaged or cut short. Compress it and send it again.") from None
    if len(data) > max_bytes:
        raise TooLargeError(f"Unpacked, the file is over the limit of {max_bytes:,} bytes. Upload it in parts.")
    if kind := UNSUPPORTED.get(data[:4]):
        raise UnreadableFileError(f"The file is {kind}. Save it as CSV.")
    return data


def _decoded(data: bytes, encoding: str | None) -> str:
    if encoding is None:
        # In this fixed order. A statistical guess takes short UTF-8 for Windows-1252, which would alter ids.
        return UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except (LookupError, ValueError):
        raise UnreadableFileError(
            "The file is not in the `encoding` that was named. Correct it or leave it out."
        ) from None
