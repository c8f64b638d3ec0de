"""Every run and row that touched a record, found by its id or by a value that it was matched on."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from domain.errors import BadInput, Gone, NotFound
from domain.ledger.application import Ledger
from projections import marks
from projections.documents import require_within
from projections.history import MOST_LISTED
from projections.kept import NOT_ALLOWED
from projections.marked import Scope, searchable
from projections.periods import Period
from projections.touches import Touch, touches_in

# A value that many rows link by is followed no further than this many of them.
MOST_SIGHTINGS = 5000


@dataclass(frozen=True)
class Found:
    # Newest first.
    touches: list[Touch]
    # False if there are more than these.
    complete: bool
    hidden: str | None


def find(
    ledger: Ledger,
    org: str,
    value: str,
    *,
    payloads: bool,
    field: str | None = None,
    period: Period | None = None,
    limit: int = 200,
) -> Found:
    """`field` keeps the writes that sent it."""
    require_within("limit", limit, 1, MOST_LISTED)
    start, end = (period or Period()).bounds(ledger.database.now())
    if not value.strip() or value.encode(errors="replace").decode() != value:
        raise BadInput("NOTHING_TO_FIND", "Give a record id, or a value that rows were matched or linked by.")
    search = _Search(ledger, org, payloads)
    touches = {(touch.run_id, touch.position): touch for touch in search.touches(value)}
    wanted = [
        touch
        for touch in touches.values()
        if start <= touch.at.timestamp() < end
        and (not field or field.lower() in map(str.lower, touch.fields))
    ]
    wanted.sort(key=lambda touch: (touch.at, touch.position), reverse=True)
    return Found(wanted[:limit], search.complete and len(wanted) <= limit, None if payloads else NOT_ALLOWED)


class _Search:
    def __init__(self, ledger: Ledger, org: str, payloads: bool) -> None:
        self._ledger, self._org, self._payloads = ledger, org, payloads
        self.complete = True

    def touches(self, value: str) -> Iterator[Touch]:
        """Where it was a record id or a match value, and all else that touched a record matched by it."""
        by_id, matched = Scope.records(self._org), set()
        yield from (touch for touch, _ in self._seen(by_id, {value.strip()}))
        for touch, known_by in self._seen(Scope.values(self._org), {searchable(value)}):
            yield touch
            if touch.record_id and searchable(value) in known_by:
                matched.add(_record_of(touch))
        for touch, _ in self._seen(by_id, {record_id for *_, record_id in matched}) if matched else ():
            if _record_of(touch) in matched:
                yield touch

    def _seen(self, scope: Scope, sought: set[str]) -> Iterator[tuple[Touch, set[str]]]:
        sightings = [each for seen in marks.search(self._ledger, scope, sought).values() for each in seen]
        self.complete &= len(sightings) <= MOST_SIGHTINGS
        by_chain: dict[str, list[marks.Sighting]] = defaultdict(list)
        for sighting in sightings[:MOST_SIGHTINGS]:
            by_chain[sighting.chain_id].append(sighting)
        for chain_id, seen in by_chain.items():
            # A chain that is removed meanwhile has nothing to show.
            with suppress(NotFound, Gone):
                yield from touches_in(self._ledger, chain_id, seen, self._payloads)


def _record_of(touch: Touch) -> tuple[str, str, str]:
    """Another system, or another table, may use the same id for something else."""
    return touch.connection or touch.import_id, touch.module, touch.record_id or ""
