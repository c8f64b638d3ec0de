"""Allowances over a rolling window, and access tokens."""

from collections import deque
from itertools import count

DAY = 86_400
CREDENTIAL = "sandbox"


class Allowance:
    """Each unit comes back `seconds` after it was spent. With no limit, nothing is tracked."""

    def __init__(self, limit: int | None, seconds: float) -> None:
        self.limit = limit
        self.seconds = seconds
        self._spent: deque[tuple[float, int]] = deque()
        self._used = 0

    def used(self, now: float) -> int:
        while self._spent and self._spent[0][0] + self.seconds <= now:
            self._used -= self._spent.popleft()[1]
        return self._used

    def take(self, units: int, now: float) -> bool:
        if self.limit is None:
            return True
        if self.used(now) + units > self.limit:
            return False
        self._spent.append((now, units))
        self._used += units
        return True


class Tokens:
    """The access tokens that are live, and whether the grant behind them still stands."""

    def __init__(self) -> None:
        self.revoked = False
        self._expiries: dict[str, float] = {}
        self._serial = count(1)

    def mint(self, expires: float, *, live_at_once: int | None = None) -> str:
        token = f"access-{next(self._serial):08}"
        self._expiries[token] = expires
        if live_at_once and len(self._expiries) > live_at_once:
            del self._expiries[next(iter(self._expiries))]
        return token

    def accepts(self, token: str, now: float) -> bool:
        """`sandbox` itself is a token that never expires."""
        return not self.revoked and (token == CREDENTIAL or self._expiries.get(token, now) > now)

    def expire(self) -> None:
        self._expiries.clear()


def is_sandbox_client(form: dict[str, str]) -> bool:
    return form.get("client_id") == form.get("client_secret") == CREDENTIAL
