"""Chores that every worker takes a turn at. Each is safe for several workers to do at once."""

from collections.abc import Callable
from dataclasses import dataclass

from domain.ledger import idempotency
from projections import marks
from workers.context import Context


@dataclass(frozen=True)
class Chore:
    name: str
    every_seconds: float
    do: Callable[[Context], object]


CHORES = [
    Chore(
        "forget idempotency keys", 600, lambda context: idempotency.forget_expired(context.ledger.database)
    ),
    Chore("index records", 10, lambda context: marks.catch_up(context.ledger, settled_only=True)),
]
