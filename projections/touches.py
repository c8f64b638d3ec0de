"""What a sighting in the record index stands for: one row's write, from its attempt to its last answer."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from domain.attached import Details
from domain.envelope import Entry
from domain.events import OutcomesEvent, WritesAnswered, WritesAttempted, WritesDescribed, WritesEvent
from domain.fields import FieldType
from domain.ledger.application import Ledger
from domain.outcomes import WRITTEN, Outcome
from domain.steps import Step
from projections.documents import instant
from projections.kept import Kept
from projections.marked import searchable
from projections.marks import Sighting
from projections.sent import place_of, record_id_in, sent_values

_AT_A_TIME = 100


@dataclass(frozen=True)
class Touch:
    at: datetime
    run_id: str
    import_id: str
    started_by: str
    connection: str | None
    position: int
    file: int
    file_name: str
    row: int
    step: str
    module: str
    # None where nothing was sent.
    operation: str | None
    outcome: str
    record_id: str | None
    # Those sent for this row. Once the files have expired, those that its request sent for any row.
    fields: list[str]
    values: dict[str, Any] | None


def touches_in(
    ledger: Ledger, chain_id: str, sightings: Sequence[Sighting], payloads: bool
) -> Iterator[tuple[Touch, set[str]]]:
    """Each with the values that identify its own record, as opposed to those of records it links to."""
    in_order = sorted(sightings, key=lambda seen: seen.row)
    for start in range(0, len(in_order), _AT_A_TIME):
        yield from _some_touches(ledger, chain_id, in_order[start : start + _AT_A_TIME], payloads)


def _some_touches(
    ledger: Ledger, chain_id: str, sightings: Sequence[Sighting], payloads: bool
) -> Iterator[tuple[Touch, set[str]]]:
    with ledger.reading(chain_id) as chain:
        runs, steps = list(chain.runs), {key: writes.step for key, writes in chain.writes.items()}
        near = {seen: chain.files[steps[seen.step].file].versions_near(seen.row) for seen in sightings}
    versions = {version for versions in near.values() for version in versions}
    entries = {entry.version: entry for entry in ledger.entries_at(chain_id, versions)}
    # By the event that says what was sent, then by row: the event that says what became of it.
    writes: dict[int, dict[int, Entry]] = defaultdict(dict)
    for seen, versions_near in near.items():
        origin = _attempt_of(entries[seen.version])
        story = [
            entry
            for entry in map(entries.__getitem__, versions_near)
            if _attempt_of(entry) == origin and place_of(entry, seen.row) is not None
        ]
        described = [entry.version for entry in story if isinstance(entry.event, WritesDescribed)]
        last = max(story, key=partial(_weight, seen.row))
        writes[described[0] if described else origin][seen.row] = last
    readers: dict[int, Kept] = {}
    for origin, last_events in writes.items():
        if isinstance(event := entries[origin].event, WritesEvent):
            run = runs[event.run]
            # Payloads are opened for any caller, to name the fields that each row sent.
            kept = readers[run.number] = readers.get(run.number) or Kept(ledger, run, payloads=True)
            yield from _touches(kept, steps[event.step], entries[origin], last_events, payloads)


def _attempt_of(entry: Entry) -> int:
    """An outside runner may report an attempt after its answer, or never."""
    event = entry.event
    return (event.attempt if isinstance(event, WritesAnswered | WritesDescribed) else 0) or entry.version


def _weight(row: int, entry: Entry) -> tuple[bool, bool, int]:
    """The latest outcome stands, except that what was written stays written."""
    return _outcome(entry, row) in WRITTEN, isinstance(entry.event, OutcomesEvent), entry.version


def _touches(
    kept: Kept, step: Step, origin: Entry, last_events: dict[int, Entry], payloads: bool
) -> Iterator[tuple[Touch, set[str]]]:
    attempt = origin.event if isinstance(origin.event, WritesAttempted) else None
    sent = sent_values(kept, step.key, dict.fromkeys(last_events, origin.version)) if attempt else {}
    keys = kept.details([origin.version], Details).get(origin.version, Details()).keys
    own_keys = [values for name, values in keys.items() if not _is_link(kept, step, name)]
    for row, last in last_events.items():
        place, values = place_of(origin, row) or 0, sent.get(row)
        touch = Touch(
            at=instant(origin.at),
            run_id=kept.run_id,
            import_id=kept.import_id,
            started_by=kept.queued.actor,
            connection=kept.queued.connection,
            position=origin.body.position + place,
            file=step.file,
            file_name=kept.files[step.file].name,
            row=row,
            step=step.key,
            module=step.module,
            operation=attempt.operation.value if attempt else None,
            outcome=_outcome(last, row).word,
            record_id=record_id_in(last, row) or record_id_in(origin, row),
            fields=list(values if values is not None else attempt.fields if attempt else ()),
            values=values if payloads else None,
        )
        yield touch, {searchable(column[place]) for column in own_keys}


def _is_link(kept: Kept, step: Step, name: str) -> bool:
    module = kept.pinned.schema.modules.get(step.module) if kept.pinned else None
    return module is not None and module.field(name).type is FieldType.LOOKUP


def _outcome(entry: Entry, row: int) -> Outcome:
    event = entry.event
    return (
        Outcome(ord(event.outcomes[place_of(entry, row) or 0]))
        if isinstance(event, OutcomesEvent)
        else Outcome.SENT
    )
