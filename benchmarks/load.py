"""GET requests over bare sockets. A full HTTP client would cost more than the routes that it measures."""

import asyncio
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx

from benchmarks.timing import expect

_CONNECTIONS = 16
_LENGTH = re.compile(rb"(?i)content-length: (\d+)")


class Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, request: bytes) -> None:
        self._reader, self._writer, self._request = reader, writer, request

    def ask(self) -> None:
        self._writer.write(self._request)

    async def answer(self) -> bytes:
        head = await self._reader.readuntil(b"\r\n\r\n")
        expect("The status", head[9:12], b"200")
        return await self._reader.readexactly(int(_LENGTH.findall(head)[0]))


@asynccontextmanager
async def connected(http: httpx.Client, path: str, count: int) -> AsyncIterator[list[Connection]]:
    """Each is ready to ask for this path as that client would."""
    url, bearer = http.build_request("GET", path).url, http.headers.get("Authorization", "none")
    request = (
        f"GET {url.raw_path.decode()} HTTP/1.1\r\nHost: {url.netloc.decode()}\r\nAuthorization: {bearer}"
    )
    streams = [await asyncio.open_connection(url.host, url.port) for _ in range(count)]
    try:
        yield [Connection(*stream, f"{request}\r\n\r\n".encode()) for stream in streams]
    finally:
        for _, writer in streams:
            writer.close()


def requests_a_second(http: httpx.Client, path: str, seconds: float) -> float:
    async def ask_until(connection: Connection, end: float) -> int:
        answered = 0
        while not answered or time.perf_counter() < end:
            connection.ask()
            await connection.answer()
            answered += 1
        return answered

    async def load() -> float:
        async with connected(http, path, _CONNECTIONS) as connections:
            started = time.perf_counter()
            answered = await asyncio.gather(*(ask_until(each, started + seconds) for each in connections))
            return sum(answered) / (time.perf_counter() - started)

    return asyncio.run(load())
