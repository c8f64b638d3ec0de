"""Erasing a person from everything that an organisation keeps."""

from contextlib import suppress
from dataclasses import dataclass, replace

from domain.attached import Attached, TableHeading
from domain.erasure.person import ERASED, Person
from domain.errors import BadInput, Conflict, Gone, NotFound, TooLarge
from domain.journal import Removal, Why
from domain.ledger import removal
from domain.ledger.application import Ledger
from domain.ledger.stored import owners_in
from domain.ledger.streams import organisation_stream
from domain.retention import RemovalRequested
from domain.setup.names import folded
from workers.context import Caller, Context
from workers.retention.finishing import finish_removals
from workers.retention.holdings import Holdings, Source
from workers.retention.locating import Located, Record
from workers.retention.rewrites import Order, Rewrites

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
    # Beside the preview's imports.
    rewrites: list[Rewrites]

    def carry_out(self, context: Context) -> Erasure:
        ledger, imports, noted = context.ledger, [], []
        # All are noted before any is made, so that a crash forgets none of them.
        for found, rewrites in zip(self.preview.imports, self.rewrites, strict=True):
            try:
                with suppress(NotFound):
                    noted.append((self._note(ledger, rewrites.seen[0].id, found.import_id), rewrites))
                imports.append(replace(found, blocked=None))
            except Conflict as refusal:
                imports.append(replace(found, blocked=refusal.message))
        for removal_id, rewrites in noted:
            # One that has changed since the preview is worked out again as it is finished.
            with suppress(Conflict, NotFound):
                rewrites.store(ledger, removal_id, self.order.actor)
        unfinished = finish_removals(ledger, self.org)
        return replace(self.preview, dry_run=False, imports=imports, unfinished=unfinished)

    def _note(self, ledger: Ledger, owner: str, import_id: str | None) -> str:
        request = RemovalRequested(actor=self.order.actor, what=Removal.ERASURE, import_id=import_id)
        with removal.removing_from(ledger, self.org, owner, None) as (head, *_):
            removal.note_request(ledger, self.org, request)
            return removal.order(ledger, head, Removal.ERASURE, Why.REQUEST, self.order.sealed(ledger, owner))


def erase(context: Context, caller: Caller, value: str, *, dry_run: bool = False) -> Erasure:
    planned = plan_erasure(context, caller, value)
    return planned.preview if dry_run else planned.carry_out(context)


def plan_erasure(context: Context, caller: Caller, value: str) -> PlannedErasure:
    _require_fit(value)
    ledger, person = context.ledger, Person(value)
    found = _locate(ledger, caller.org, person)
    if (rows := sum(len(some) for located in found for some in located.rows.values())) > MOST_ROWS:
        message = f"{rows:,} rows have this value, and one erasure takes at most {MOST_ROWS:,}."
        remedy = "Give a value that is one person's, or delete the imports."
        raise TooLarge("TOO_MANY_ROWS", f"{message} {remedy}")
    changing = [(located, rewrites) for located in found if (rewrites := Rewrites.of(located))]
    imports = [_describe(ledger, caller.org, located, len(rewrites)) for located, rewrites in changing]
    rows = sum(len(file.rows) for each in imports for file in each.files)
    preview = Erasure(True, rows, imports, sum(located.rows_left for located in found))
    order = Order(caller.actor, person.value, _records_of(found))
    return PlannedErasure(preview, caller.org, order, [rewrites for _, rewrites in changing])


def _require_fit(value: str) -> None:
    if not any(map(str.isalnum, value)) or value.encode(errors="replace").decode() != value:
        raise BadInput(
            "NOTHING_TO_ERASE", "Give a record id, or a value of the person's, such as an address."
        )
    if len(value) > LONGEST_VALUE:
        raise TooLarge("VALUE_TOO_LONG", f"A value to erase has at most {LONGEST_VALUE:,} characters.")
    if folded(value) == ERASED:
        raise BadInput("NOTHING_TO_ERASE", f"{ERASED} is what an erasure leaves. Give a person's value.")


def _locate(ledger: Ledger, org: str, person: Person) -> list[Located]:
    searched = []
    for owner in owners_in(ledger.database, org):
        # An import that is deleted meanwhile holds nobody.
        with suppress(Gone):
            searched.append(Located(Holdings(ledger, owner), person).search())
    records = _records_of(searched)
    return [located for located in searched if located.follow(records).rows or located.mentions]


def _records_of(found: list[Located]) -> frozenset[Record]:
    return frozenset(record for located in found for record in located.records)


def _describe(ledger: Ledger, org: str, located: Located, attachments: int) -> ErasedFrom:
    owner = located.holdings.owner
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
