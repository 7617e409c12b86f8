"""Closes connections whose clients have stopped. uvicorn times only the pause after a whole exchange."""

import asyncio
import socket
from typing import Literal

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 1 << 17
UNSENT_BYTES = 1 << 17


class TimedConnection(HttpToolsProtocol):
    """The server calls `tick` once a second. Counting those, and not time, blames no client for a busy server."""

    _reading: Literal["head", "body"] | None = "head"
    _waited = _head_bytes = _unsent = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if hasattr(socket, "TCP_NOTSENT_LOWAT"):  # or the kernel holds megabytes, and hides a slow reader's progress
            transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, UNSENT_BYTES)

    def data_received(self, data: bytes | memoryview) -> None:
        if self._reading == "head":
            self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The request's line and headers are over the limit of {MAX_HEAD_BYTES:,} bytes.")

    def on_message_begin(self) -> None:
        self._reading, self._waited = "head", 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._reading, self._waited, self._head_bytes = "body", 0, 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._waited = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._reading = None
        super().on_message_complete()

    def resume_writing(self) -> None:
        self._waited = 0
        super().resume_writing()

    def tick(self, stall_seconds: int) -> None:
        """A request's head must be whole within `stall_seconds`. A body or an answer only has to keep moving."""
        before, self._unsent = self._unsent, self.transport.get_write_buffer_size()
        self._waited = self._waited + 1 if self._unsent == before and self._awaits_client() else 0
        if self._waited > (stall_seconds if self._reading or self._unsent else self.timeout_keep_alive):
            self.transport.abort()  # `close` would wait for the client to take what is unsent

    def _awaits_client(self) -> bool:
        if self._unsent or self.cycle is None or self.cycle.response_complete:
            return True
        return self._reading == "body" and not (self.flow.read_paused or self.cycle.waiting_for_100_continue)
