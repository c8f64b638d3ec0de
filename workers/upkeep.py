"""Chores that every worker takes a turn at. Each is safe for several workers to do at once."""

from collections.abc import Callable
from dataclasses import dataclass

from projections import marks
from workers.context import Context


@dataclass(frozen=True)
class Chore:
    name: str
    every_seconds: float
    do: Callable[[Context], object]


CHORES = [
    Chore("index records", 10, lambda context: marks.catch_up(context.ledger, settled_only=True)),
]
