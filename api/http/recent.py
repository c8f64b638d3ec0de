"""Reads that requests share, so that polling costs no query and no thread."""

import asyncio
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")

# How long a change may go unseen. A request's own, and any that the journal notes, end it sooner.
FRESH_SECONDS = 0.05


class Recent:
    def __init__(self) -> None:
        self._reads: dict[Hashable, asyncio.Future[Any]] = {}
        # Its own threads: the routes' may all be waiting for a slow CRM.
        self._threads = ThreadPoolExecutor(16, thread_name_prefix="recent")

    async def read(self, read: Callable[..., T], *arguments: Hashable) -> T:
        """The result of a call that is under way or has only just ended, or else of a new one."""
        key = (read, *arguments)
        if (reading := self._reads.get(key)) is None:
            reading = asyncio.get_running_loop().run_in_executor(self._threads, read, *arguments)
            reading.add_done_callback(partial(self._age, key))
            self._reads[key] = reading
        result: T = reading.result() if reading.done() else await asyncio.shield(reading)
        return result

    def forget(self) -> None:
        """From any thread."""
        self._reads.clear()

    def close(self) -> None:
        self._threads.shutdown()

    def _age(self, key: Hashable, reading: asyncio.Future[Any]) -> None:
        seconds = 0 if reading.cancelled() or reading.exception() else FRESH_SECONDS
        reading.get_loop().call_later(seconds, self._reads.pop, key, None)
