"""The usual way with `eventsourcing`: one aggregate, with an event for each row's attempt and answer."""

from typing import Any
from uuid import UUID

from eventsourcing.application import Application
from eventsourcing.domain import Aggregate, event
from sqlalchemy import make_url


class Run(Aggregate):
    def __init__(self) -> None:
        self.record_ids: dict[int, str | None] = {}

    @event("Attempted")
    def attempt(self, row: int, values: dict[str, Any]) -> None:
        self.record_ids[row] = None

    @event("Answered")
    def answer(self, row: int, answer: dict[str, Any]) -> None:
        self.record_ids[row] = answer["details"]["id"]


def open_application(place: str) -> Application[UUID]:
    """On the library's own modules, given a folder for SQLite or a PostgreSQL URL."""
    if not place.startswith("postgresql://"):
        return Application(
            {"PERSISTENCE_MODULE": "eventsourcing.sqlite", "SQLITE_DBNAME": f"{place}/ledger.db"}
        )
    url = make_url(place)
    parts = {
        "DBNAME": url.database,
        "HOST": url.host,
        "PORT": url.port,
        "USER": url.username,
        "PASSWORD": "-",
    }
    address = {f"POSTGRES_{name}": str(part) for name, part in parts.items()}
    return Application({"PERSISTENCE_MODULE": "eventsourcing.postgres", **address})
