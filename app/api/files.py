"""Bodies that are files."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from tempfile import SpooledTemporaryFile
from typing import IO, Any, TypeVar
from urllib.parse import quote

from anyio import to_thread
from fastapi import Request
from starlette.datastructures import UploadFile

from app.api.state import state_of
from app.problems import UnreadableFileError
from app.tables.formats.reading import GZIP, PARQUET, ZIP

T = TypeVar("T")

IN_MEMORY_BYTES = 1 << 20
PACKING = 64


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


@asynccontextmanager
async def received(request: Request) -> AsyncIterator[IO[bytes]]:
    """The body, or the one file of a multipart body.

    A large body waits in a temporary file that has no name, so not even a crash leaves a copy.
    """
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        async with request.form(max_files=1, max_fields=8) as form:
            parts = [part for _, part in form.multi_items()]
            if len(parts) != 1 or not isinstance(parts[0], UploadFile):
                raise UnreadableFileError(
                    "Send one file and no other field, as with `curl -F file=@FILE`. Options go in the query."
                )
            yield parts[0].file
        return
    with SpooledTemporaryFile(IN_MEMORY_BYTES) as file:
        pending = list[bytes]()
        async for chunk in request.stream():
            pending.append(chunk)
            if sum(map(len, pending)) > IN_MEMORY_BYTES:  # a thread for each chunk would cost more than the writing
                await to_thread.run_sync(file.writelines, pending)
                pending.clear()
        file.writelines(pending)
        large = file.tell() > IN_MEMORY_BYTES
        yield file
        if large:  # giving its pages back would hold up the loop
            await to_thread.run_sync(file.close)


def likely_bytes(file: IO[bytes]) -> int:
    """Once it is unpacked. This leaves the file at its start."""
    size = file.seek(0, 2)
    file.seek(0)
    packed = file.read(4).startswith((GZIP, ZIP, PARQUET))
    file.seek(0)
    return size * PACKING if packed else size


async def with_file(request: Request, use: Callable[[IO[bytes]], T]) -> T:
    """Calls `use` on the file that was received, in a thread."""
    async with received(request) as file:
        limiter = state_of(request).large_work if likely_bytes(file) > IN_MEMORY_BYTES else None
        return await to_thread.run_sync(use, file, limiter=limiter)


def download(name: str) -> dict[str, str]:
    """Headers that make an answer a file."""
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
