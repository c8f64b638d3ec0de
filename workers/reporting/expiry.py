"""Removing the ledger's copy of an output after 7 days, once the organisation has a plan."""

from sqlalchemy import delete, exists, select

from domain.attached import Attached
from domain.journal import Removal, Why
from domain.ledger import removal
from domain.ledger.application import Ledger
from domain.ledger.streams import StreamKind
from domain.ledger.tables import attachments, events, streams
from domain.reported import OutputExpired, OutputPartStored
from domain.retention import DAY, Plan

KEPT_SECONDS = 7 * DAY
_HAS_A_COPY = exists().where(
    events.c.stream == streams.c.id,
    events.c.topic == OutputPartStored.topic,
    attachments.c.stream == events.c.stream,
    attachments.c.kind == Attached.PAYLOAD.value,
    attachments.c.version == events.c.version,
)


def expire_outputs(ledger: Ledger, org: str) -> None:
    retention = ledger.organisation(org).retention
    if retention.plan in (None, Plan.FOREVER):
        return
    chains = select(streams.c.id, streams.c.owner).where(
        streams.c.org == org, streams.c.kind == StreamKind.CHAIN.value, _HAS_A_COPY
    )
    for chain_id, import_id in ledger.database.rows(chains):
        if not retention.hold_over(import_id, chain_id):
            _expire(ledger, chain_id)


def _expire(ledger: Ledger, chain_id: str) -> None:
    with ledger.changing(chain_id) as change:
        due = [
            OutputExpired(run=run.number, name=name, parts=list(run.tallies.parts[name]))
            for run in change.chain.runs
            for name, stored_at in run.tallies.stored_at.items()
            if run.settled and stored_at + KEPT_SECONDS <= change.now
        ]
        for expired in due:
            change.append(expired)
            its_parts = attachments.c.stream == chain_id, attachments.c.version.in_(expired.parts)
            ledger.database.change(delete(attachments).where(*its_parts))
        if due:
            removal.order(ledger, change.head, Removal.OUTPUT, Why.RETENTION)
