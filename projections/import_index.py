"""Which imports an organisation has, and which of them have the same files and setup."""

from sqlalchemy import insert, select

from domain.imports import ImportReady
from domain.ledger.appending import Appending
from domain.ledger.application import Ledger
from domain.ledger.tables import import_index


class ImportIndex:
    def update(self, ledger: Ledger, appended: Appending) -> None:
        for entry in appended.entries:
            if isinstance(entry.event, ImportReady):
                indexed = {"org": appended.head.org, "fingerprint": entry.event.fingerprint}
                ledger.database.change(
                    insert(import_index).values(id=appended.head.id, opened_at=entry.at, **indexed)
                )


def newest_with_fingerprint(ledger: Ledger, org: str, fingerprint: str) -> str | None:
    same = select(import_index.c.id).where(
        import_index.c.org == org, import_index.c.fingerprint == fingerprint
    )
    found = ledger.database.row(same.order_by(import_index.c.opened_at.desc()).limit(1))
    return found.id if found else None
