"""An HTTP client that costs far less than the server that it loads."""

import asyncio
import json
import time
from collections.abc import Callable, Generator, Iterable
from itertools import cycle

import httptools
import uvloop

Calls = Generator[tuple[str, bytes], bytes, None]
"""Yields the path and the body of each POST, and is sent each answer's body."""


def repeating(path: str, bodies: Iterable[object]) -> Callable[[], Calls]:
    """All connections draw in turn on the same bodies."""
    encoded = cycle([json.dumps(body).encode() for body in bodies])
    return lambda: ((path, body) for body in encoded)


class _Connection(asyncio.Protocol):
    def __init__(self, key: str) -> None:
        self._parser = httptools.HttpResponseParser(self)
        keys = f"Authorization: Bearer {key}\r\nX-API-Key: {key}"  # fairdiag's header, and LitServe's
        self._headers = f"Host: localhost\r\n{keys}\r\nContent-Type: application/json\r\n"

    def connection_made(self, transport: asyncio.Transport) -> None:
        self.transport = transport

    def connection_lost(self, error: Exception | None) -> None:
        if not self._answer.done():
            self._answer.set_exception(ConnectionError(error))

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_body(self, part: bytes) -> None:
        self._parts.append(part)

    def on_message_complete(self) -> None:
        self._answer.set_result((self._parser.get_status_code(), b"".join(self._parts)))

    async def post(self, path: str, body: bytes) -> bytes:
        self._parts, self._answer = [], asyncio.get_running_loop().create_future()
        self.transport.write(
            f"POST {path} HTTP/1.1\r\n{self._headers}Content-Length: {len(body)}\r\n\r\n".encode() + body
        )
        status, answer = await self._answer
        assert status < 300, answer
        return answer


def run(
    port: int, key: str, calls: Callable[[], Calls], over: Callable[[], bool], *, connections: int, pause: float = 0
) -> list[float]:
    """The seconds that each call took. Each connection calls until `over` or its calls end, with a pause between."""
    seconds = []

    async def client() -> None:
        _, connection = await asyncio.get_running_loop().create_connection(lambda: _Connection(key), "127.0.0.1", port)
        own = calls()
        try:
            call = next(own)
            while True:
                began = time.perf_counter()
                answer = await connection.post(*call)
                seconds.append(time.perf_counter() - began)
                if over():
                    return
                if pause:
                    await asyncio.sleep(pause)
                call = own.send(answer)
        except StopIteration:
            return
        finally:
            connection.transport.close()

    async def clients() -> None:
        await asyncio.gather(*(client() for _ in range(connections)))

    uvloop.run(clients())
    return seconds


def after(seconds: float) -> Callable[[], bool]:
    end = time.perf_counter() + seconds
    return lambda: time.perf_counter() > end


def rate(port: int, key: str, calls: Callable[[], Calls], *, connections: int = 16, seconds: float = 1) -> float:
    """Calls a second, once the server is warm."""
    run(port, key, calls, after(seconds / 4), connections=connections)
    began = time.perf_counter()
    return len(run(port, key, calls, after(seconds), connections=connections)) / (time.perf_counter() - began)
