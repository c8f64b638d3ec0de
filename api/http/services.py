"""What one server's requests share."""

import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing
from functools import partial

from starlette.requests import HTTPConnection

from api.http.recent import Recent
from api.http.waiting import Waiters
from api.problems import TooManyRequests
from domain.access import Grant, Unauthenticated
from domain.events import RunQueued
from domain.ledger.appending import Appending
from domain.ledger.streams import StreamKind
from projections.announcing import listening
from workers import tokens
from workers.context import Context


class Services:
    def __init__(self, context: Context, wake_worker: Callable[[], None]) -> None:
        self.context = context
        self.recent = Recent()
        self.waiters = Waiters(context.ledger.database, self._forget_if_journal)
        self._wake_worker = wake_worker
        self._authenticate = partial(tokens.authenticate, context)
        self._second = 0
        self._requests: Counter[str] = Counter()

    @asynccontextmanager
    async def running(self, _: object) -> AsyncIterator[None]:
        async with self.waiters.watching():
            with closing(self.recent), listening(self.context.ledger, self._hear):
                yield

    async def admit(self, request: HTTPConnection, secret: str) -> Grant:
        """Check a token, and count the request against it, or against the address that lacks one."""
        try:
            if not secret:
                raise Unauthenticated("TOKEN_NEEDED", "Send the header `Authorization: Bearer TOKEN`.")
            grant = await self.recent.read(self._authenticate, secret)
        except Unauthenticated:
            self._count(request.client.host if request.client else "")
            raise
        self._count(grant.token_id)
        return grant

    def _count(self, who: str) -> None:
        if (second := int(time.monotonic())) != self._second:
            self._second, self._requests = second, Counter()
        self._requests[who] += 1
        if self._requests[who] > (limit := self.context.settings.requests_per_second):
            message = f"A token may make {limit:,} requests a second. Slow down, or use `wait`."
            raise TooManyRequests("TOO_MANY_REQUESTS", message, retry_after=1)

    def _forget_if_journal(self, stream: str) -> None:
        if stream.startswith(StreamKind.JOURNAL):
            self.recent.forget()

    def _hear(self, appended: Appending) -> None:
        self.waiters.nudge(appended.head.id)
        if any(isinstance(entry.event, RunQueued) for entry in appended.entries):
            self._wake_worker()


def services_of(request: HTTPConnection) -> Services:
    services: Services = request.app.state.services
    return services


def bearer_of(request: HTTPConnection) -> str:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""
