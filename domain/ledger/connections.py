"""Saved connections. Their secrets are encrypted with the organisation's key, and are in no event."""

import threading
from collections.abc import Callable

import msgspec
from sqlalchemy import ColumnElement, select, update

from domain.connection import ConnectionSpec, Secrets
from domain.errors import BadInput
from domain.fields import Schema
from domain.ledger.application import Ledger
from domain.ledger.database import AnyRow
from domain.ledger.streams import organisation_stream
from domain.ledger.tables import connections

# Longer than a token call may take, so that only a dead process's turn is ever taken over.
_REFRESH_TURN_SECONDS = 30
_TURN_POLL_SECONDS = 0.05


class SavedConnection:
    """Also the connection's `SecretStore`."""

    def __init__(self, ledger: Ledger, org: str, name: str) -> None:
        self._ledger, self._database = ledger, ledger.database
        self.org, self.name = org, name
        self._owner = organisation_stream(org).owner
        self._this: ColumnElement[bool] = (connections.c.org == org) & (connections.c.name == name)
        self._refreshing = threading.Lock()

    def save(self, spec: ConnectionSpec) -> None:
        with self._database.writing():
            self._ledger.keyring.create(self._owner)
            values = {
                "kind": spec.kind,
                "settings": msgspec.json.encode(spec.settings),
                "secrets": self._encrypt(spec.secrets),
                "saved_at": self._database.now(),
                "refreshing_until": 0,
                "cached_schema": None,
            }
            saving = self._database.insert(connections).values(org=self.org, name=self.name, **values)
            self._database.change(saving.on_conflict_do_update(index_elements=["org", "name"], set_=values))

    def spec(self) -> ConnectionSpec:
        row = self._row()
        secrets = self._ledger.keyring.cipher(self._owner).decrypt(row.secrets, f"{self.org}/{self.name}")
        return ConnectionSpec(row.kind, msgspec.json.decode(row.settings), msgspec.json.decode(secrets))

    def saved_at(self) -> float:
        return float(self._row().saved_at)

    def read(self) -> Secrets:
        return self.spec().secrets

    def update(self, change: Callable[[Secrets], Secrets]) -> Secrets:
        # A lease rather than a lock, since no transaction stays open across a call to the CRM.
        with self._refreshing:
            while not self._take_turn():
                self._database.clock.sleep(_TURN_POLL_SECONDS)
            try:
                secrets = change(self.read())
                self._set(secrets=self._encrypt(secrets))
                return secrets
            finally:
                self._set(refreshing_until=0)

    def cached_schema(self) -> Schema | None:
        cached = self._row().cached_schema
        return msgspec.json.decode(cached, type=Schema) if cached else None

    def cache_schema(self, schema: Schema) -> None:
        self._set(cached_schema=msgspec.json.encode(schema))

    def _take_turn(self) -> bool:
        now = self._database.now()
        taking = update(connections).where(self._this, connections.c.refreshing_until <= now)
        return self._database.change(taking.values(refreshing_until=now + _REFRESH_TURN_SECONDS)) == 1

    def _set(self, **values: object) -> None:
        self._database.change(update(connections).where(self._this).values(**values))

    def _encrypt(self, secrets: Secrets) -> bytes:
        cipher = self._ledger.keyring.cipher(self._owner)
        return cipher.encrypt(msgspec.json.encode(secrets), f"{self.org}/{self.name}")

    def _row(self) -> AnyRow:
        if row := self._database.row(select(connections).where(self._this)):
            return row
        saved = ", ".join(connection_names(self._ledger, self.org)) or "none"
        message = (
            f"There is no connection called {self.name!r} (saved: {saved}). Add it with `rowledger connect`."
        )
        raise BadInput("UNKNOWN_CONNECTION", message)


def connection_names(ledger: Ledger, org: str) -> list[str]:
    query = select(connections.c.name).where(connections.c.org == org).order_by(connections.c.name)
    return [name for (name,) in ledger.database.rows(query)]
