"""A request's body, within limits of size and shape that keep refusing it as cheap as serving it."""

import json
from collections.abc import AsyncGenerator
from typing import Any

from anyio import to_thread
from fastapi import Request

from app.api.state import state_of
from app.problems import InvalidRequestError, TooLargeError
from app.tables.formats.json_rows import REQUEST_DECODER
from app.tables.wanted import MAX_COLUMNS

MAX_JSON_BYTES = 1 << 25
LARGE_BYTES = 1 << 22
MAX_BRACKETS = 2_000_000  # twice as many as the largest batch of responses has. Each costs 100 bytes to parse
MAX_FIELDS = MAX_COLUMNS  # as a record may have. Pydantic builds an error for each that it does not know
PLAIN_BYTES = 4 * MAX_FIELDS  # a body of no more is too short to pass either limit


class BoundedRequest(Request):
    """Calls with large JSON take turns, from its arrival to `end_turn`.

    Together they would end no sooner, and would take gigabytes and hold up the small calls for seconds.
    """

    limit = MAX_JSON_BYTES
    _has_turn = False

    async def stream(self) -> AsyncGenerator[bytes, None]:
        size = 0
        self._check(int(self.headers.get("content-length", 0)))
        async for chunk in super().stream():
            self._check(size := size + len(chunk))
            yield chunk

    async def json(self) -> Any:
        if not (body := await self.body()):
            raise InvalidRequestError("The body is empty, and JSON is required.")
        try:
            if len(body) <= LARGE_BYTES:
                return _parsed(body)
            await state_of(self).large_json.acquire()
            self._has_turn = True
            return await to_thread.run_sync(_parsed, body)
        except json.JSONDecodeError as error:
            raise InvalidRequestError(
                f"The body is not JSON, at line {error.lineno}, column {error.colno}: {error.msg}."
            ) from None
        except (ValueError, RecursionError):
            raise InvalidRequestError(
                "The body is not UTF-8, or is nested or numbered past all use. Send plain JSON."
            ) from None

    def end_turn(self) -> None:
        if self._has_turn:
            state_of(self).large_json.release()

    def _check(self, size: int) -> None:
        if size > self.limit:
            raise TooLargeError(f"The body is over this call's limit of {self.limit:,} bytes. Send it in parts.")


def _parsed(body: bytes) -> Any:
    if len(body) <= PLAIN_BYTES:
        return REQUEST_DECODER.decode(body.decode("utf-8-sig"))
    if body.count(b"{") + body.count(b"[") > MAX_BRACKETS:
        raise InvalidRequestError(f"The body has over {MAX_BRACKETS:,} of `{{` and `[`, the limit. Send it in parts.")
    return json.loads(
        body.decode("utf-8-sig"),
        object_hook=_narrow,
        parse_float=REQUEST_DECODER.parse_float,
        parse_constant=REQUEST_DECODER.parse_constant,
    )


def _narrow(fields: dict[str, Any]) -> dict[str, Any]:
    if len(fields) > MAX_FIELDS:
        raise InvalidRequestError(
            f"An object in the body has over {MAX_FIELDS:,} fields, the limit. /docs lists those that this call takes."
        )
    return fields
