"""Which imports an organisation has, and which of them have the same files and setup."""

from collections.abc import Iterable

from sqlalchemy import delete, exists, insert, select

from domain.envelope import Entry
from domain.imports import ImportReady
from domain.ledger.appending import Appending
from domain.ledger.application import Ledger
from domain.ledger.stored import versions_of
from domain.ledger.streams import Head, StreamKind, read_head
from domain.ledger.tables import import_index, run_index


class ImportIndex:
    follows = StreamKind.IMPORT
    keyed_by = (import_index.c.id,)

    def update(self, ledger: Ledger, appended: Appending) -> None:
        _store(ledger, appended.head, appended.entries)

    def rebuild(self, ledger: Ledger, import_id: str) -> None:
        database = ledger.database
        with database.writing():
            if head := read_head(database, import_id, lock=True):
                database.change(delete(import_index).where(import_index.c.id == import_id))
                _store(
                    ledger,
                    head,
                    ledger.entries_at(import_id, versions_of(database, import_id, ImportReady.topic)),
                )


def _store(ledger: Ledger, head: Head, entries: Iterable[Entry]) -> None:
    for entry in entries:
        if isinstance(entry.event, ImportReady):
            indexed = {"org": head.org, "fingerprint": entry.event.fingerprint}
            ledger.database.change(insert(import_index).values(id=head.id, opened_at=entry.at, **indexed))


def with_fingerprint(ledger: Ledger, org: str, fingerprint: str) -> list[str]:
    """Those that have run, newest first; then the others, oldest first, so that racing commands agree."""
    has_run = exists().where(run_index.c.import_id == import_index.c.id).label("has_run")
    same = select(import_index.c.id, has_run).where(
        import_index.c.org == org, import_index.c.fingerprint == fingerprint
    )
    found = ledger.database.rows(same.order_by(import_index.c.opened_at, import_index.c.id))
    return [row.id for row in reversed(found) if row.has_run] + [row.id for row in found if not row.has_run]
