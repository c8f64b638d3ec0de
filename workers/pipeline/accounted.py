"""Sorting a CRM's new records into those that the ledger accounts for, and the rest."""

from collections.abc import Iterator
from itertools import islice

from domain.errors import NotFound
from domain.fields import Values
from domain.outcomes import Outcome
from domain.steps import Step, StepKind
from projections import marks
from projections.marked import Scope
from workers.pipeline.session import Session
from workers.targets.base import Record

_RECORDS_AT_A_TIME = 50_000
_MADE = (Outcome.CREATED, Outcome.CREATED_BEFORE)


def unaccounted(
    session: Session, step: Step, records: Iterator[Record], attempt: int
) -> dict[str, Values | None]:
    """Those that the attempt at this stream version could have made. None for one that cannot be read."""
    rest: dict[str, Values | None] = {}
    while some := {record.id: record for record in islice(records, _RECORDS_AT_A_TIME)}:
        seen = marks.search(session.ledger, Scope.records(session.queued.org), some)
        by_chain: dict[str, list[tuple[str, marks.Sighting]]] = {}
        for record_id, sightings in seen.items():
            for sighting in sightings:
                by_chain.setdefault(sighting.chain_id, []).append((record_id, sighting))
        for chain_id, sighted in by_chain.items():
            for record_id in _known_to(session, chain_id, step, sighted, attempt):
                some.pop(record_id, None)
        rest |= {record.id: None if record.unreadable else record.values for record in some.values()}
    return rest


def _known_to(
    session: Session, chain_id: str, step: Step, sighted: list[tuple[str, marks.Sighting]], attempt: int
) -> list[str]:
    try:
        with session.ledger.reading(chain_id) as chain:
            # Ids are unique only within a connection, and in some CRMs only within a module.
            if chain.newest.queued.connection != session.queued.connection:
                return []
            return [
                record_id
                for record_id, sighting in sighted
                if (writes := chain.writes[sighting.step]).step.module == step.module
                and (writes.step.kind is StepKind.NOTE) == (step.kind is StepKind.NOTE)
                # A record that this chain only met afterwards may still be the one that the attempt made.
                and (
                    chain_id != session.chain_id
                    or sighting.version < attempt
                    or (writes.outcomes[sighting.row] in _MADE and writes.ids[sighting.row] == record_id)
                )
            ]
    except NotFound:
        return []
