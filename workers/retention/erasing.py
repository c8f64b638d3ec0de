"""Erasing a person from everything that an organisation keeps."""

from collections.abc import Iterator, Set
from contextlib import suppress
from dataclasses import dataclass, replace

from domain.attached import Attached, TableHeading
from domain.erasure.person import ERASED, Person, folded
from domain.errors import BadInput, Conflict, Gone, NotFound, TooLarge
from domain.events import WritesEvent
from domain.journal import Removal, Why
from domain.ledger import removal
from domain.ledger.application import Ledger
from domain.ledger.stored import owners_in
from domain.ledger.streams import chains_of, organisation_stream
from workers.context import Caller, Context
from workers.retention.finishing import finish_removals
from workers.retention.holdings import Holdings, Source
from workers.retention.locating import Located, Record
from workers.retention.rewrites import Order, rewrites_for

# More than this is not one person, and would not fit a short transaction.
MOST_ROWS = 2000
LONGEST_VALUE = 1000


@dataclass(frozen=True)
class ErasedRows:
    # Empty for an outside runner's rows that came with no file.
    file: str
    rows: list[int]


@dataclass(frozen=True)
class ErasedFrom:
    # None for the organisation's templates.
    import_id: str | None
    files: list[ErasedRows]
    attachments: int
    # Why nothing can be erased from it just now.
    blocked: str | None


@dataclass(frozen=True)
class Erasure:
    """It never repeats the value."""

    dry_run: bool
    rows: int
    imports: list[ErasedFrom]
    # Other people's rows that have the value inside a longer cell. They stay as they are.
    rows_left: int
    # Removals that the worker, or `prune`, has still to finish.
    unfinished: int = 0

    @property
    def complete(self) -> bool:
        return not (self.unfinished or any(each.blocked for each in self.imports))


@dataclass(frozen=True)
class PlannedErasure:
    preview: Erasure
    org: str
    order: Order

    def carry_out(self, context: Context) -> Erasure:
        ledger = context.ledger
        imports = [self._note(ledger, each) for each in self.preview.imports]
        return replace(
            self.preview, dry_run=False, imports=imports, unfinished=finish_removals(ledger, self.org)
        )

    def _note(self, ledger: Ledger, found: ErasedFrom) -> ErasedFrom:
        owner = found.import_id or organisation_stream(self.org).id
        try:
            with suppress(NotFound), removal.removing_from(ledger, self.org, owner, None) as heads:
                sealed = self.order.sealed(ledger, owner)
                removal.order(ledger, heads[0], Removal.ERASURE, Why.REQUEST, sealed)
        except Conflict as refusal:
            return replace(found, blocked=refusal.message)
        return replace(found, blocked=None)


def erase(context: Context, caller: Caller, value: str, *, dry_run: bool = False) -> Erasure:
    planned = plan_erasure(context, caller, value)
    return planned.preview if dry_run else planned.carry_out(context)


def plan_erasure(context: Context, caller: Caller, value: str) -> PlannedErasure:
    _require_fit(value)
    ledger, person = context.ledger, Person(value)
    owners = owners_in(ledger.database, caller.org)
    found = dict(_locate(ledger, owners, person, set()))
    records = frozenset(record for located in found.values() for record in located.records)
    linked = [owner for owner in owners if records and _has_any(ledger, owner, records)]
    found |= _locate(ledger, linked, person, records)
    if (rows := sum(len(some) for each in found.values() for some in each.rows.values())) > MOST_ROWS:
        message = f"{rows:,} rows have this value, and one erasure takes at most {MOST_ROWS:,}."
        raise TooLarge(
            "TOO_MANY_ROWS", f"{message} Give a value that is one person's, or delete the imports."
        )
    imports = [each for located in found.values() if (each := _describe(ledger, caller.org, located))]
    rows = sum(len(file.rows) for each in imports for file in each.files)
    preview = Erasure(True, rows, imports, sum(located.rows_left for located in found.values()))
    return PlannedErasure(preview, caller.org, Order(caller.actor, person.value, records))


def _require_fit(value: str) -> None:
    if not any(map(str.isalnum, value)) or value.encode(errors="replace").decode() != value:
        raise BadInput(
            "NOTHING_TO_ERASE", "Give a record id, or a value of the person's, such as an address."
        )
    if len(value) > LONGEST_VALUE:
        raise TooLarge("VALUE_TOO_LONG", f"A value to erase has at most {LONGEST_VALUE:,} characters.")
    if folded(value) == ERASED:
        raise BadInput("NOTHING_TO_ERASE", f"{ERASED} is what an erasure leaves. Give a person's value.")


def _locate(
    ledger: Ledger, owners: list[str], person: Person, records: Set[Record]
) -> Iterator[tuple[str, Located]]:
    for owner in owners:
        # An import that is deleted meanwhile holds nobody.
        with suppress(Gone):
            located = Located(Holdings(ledger, owner), person, records)
            if located.rows or located.mentions:
                yield owner, located


def _has_any(ledger: Ledger, owner: str, records: Set[Record]) -> bool:
    """From the events themselves: the record index leaves out dry runs."""
    ids = {record.id for record in records}
    events = (entry.event for chain in chains_of(ledger.database, owner) for entry in ledger.entries(chain))
    return any(isinstance(event, WritesEvent) and not ids.isdisjoint(event.record_ids) for event in events)


def _describe(ledger: Ledger, org: str, located: Located) -> ErasedFrom | None:
    owner = located.holdings.owner
    if not (attachments := sum(map(len, rewrites_for(located).values()))):
        return None
    try:
        removal.require_removable(ledger.database, ledger.organisation(org).retention, owner)
        blocked = None
    except Conflict as refusal:
        blocked = refusal.message
    files = [ErasedRows(_name(located, source), sorted(rows)) for source, rows in located.rows.items()]
    return ErasedFrom(None if owner == organisation_stream(org).id else owner, files, attachments, blocked)


def _name(located: Located, source: Source) -> str:
    ledger, owner = located.holdings.ledger, located.holdings.owner
    if isinstance(source, tuple):
        return ""
    heading = ledger.attachments.read_one(owner, owner, Attached.DETAILS, source, TableHeading)
    return located.person.scrub(heading.name) if heading else ""
