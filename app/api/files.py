"""Bodies that are files."""

from collections.abc import Callable
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO, Any, TypeVar
from urllib.parse import quote

from anyio import to_thread
from fastapi import Request
from starlette.datastructures import UploadFile

from app.api.state import state_of
from app.problems import UnreadableFileError
from app.tables.files import GZIP, PARQUET, ZIP

T = TypeVar("T")

SMALL_BYTES = 1 << 20


def file_body(csv: str, objects: list[dict[str, object]]) -> dict[str, Any]:
    """The OpenAPI description of a body that is a table, with the same example as CSV and as JSON."""
    file = {"type": "object", "properties": {"file": {"type": "string", "format": "binary"}}, "required": ["file"]}
    content = {
        "text/csv": {"schema": {"type": "string"}, "example": csv},
        "application/json": {"schema": {"type": "array", "items": {"type": "object"}}, "example": objects},
        "multipart/form-data": {"schema": file},
    }
    description = "CSV, TSV, xlsx, Parquet, a JSON array or JSON Lines, gzipped or not."
    return {"requestBody": {"required": True, "description": description, "content": content}}


async def with_file(request: Request, use: Callable[[IO[bytes]], T]) -> T:
    """Calls `use` in a thread, on the body or on the one file of a multipart body.

    A large body waits in a temporary file that has no name, so not even a crash leaves a copy.
    """
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        async with request.form(max_files=1, max_fields=8) as form:
            parts = [part for _, part in form.multi_items()]
            if len(parts) != 1 or not isinstance(parts[0], UploadFile):
                raise UnreadableFileError(
                    "Send one file and no other field, as with `curl -F file=@FILE`. Options go in the query."
                )
            return await _run(request, use, parts[0].file)
    with SpooledTemporaryFile(SMALL_BYTES) as file:
        pending = bytearray()
        async for chunk in request.stream():
            pending += chunk
            if len(pending) > 4 * SMALL_BYTES:  # a thread for each chunk would cost more than the writing
                await to_thread.run_sync(file.write, pending)
                pending.clear()
        file.write(pending)
        return await _run(request, use, file)


async def _run(request: Request, use: Callable[[IO[bytes]], T], file: IO[bytes]) -> T:
    size = file.seek(0, 2)
    file.seek(0)
    # These can unpack to a thousand times their size.
    large = size > (SMALL_BYTES // 64 if file.read(4).startswith((GZIP, ZIP, PARQUET)) else SMALL_BYTES)
    file.seek(0)
    return await to_thread.run_sync(partial(use, file), limiter=state_of(request).large_work if large else None)


def download(name: str) -> dict[str, str]:
    """Headers that make an answer a file."""
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
