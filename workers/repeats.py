"""What earlier runs have created or sent already, of what a run is about to."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from domain.errors import Conflict, NotFound
from domain.events import RunKind, RunQueued
from domain.ledger.application import Ledger
from domain.outcomes import OPEN, WRITTEN, Outcome
from domain.run import Reason
from domain.sheet import Chunk
from domain.steps import StepKind
from projections import marks
from projections.journal import journal_position
from projections.marked import Scope
from projections.marks import Sighting
from workers.mapping.plan import Mapped, Plan, StepPlan
from workers.pipeline.contents import Contents, read_contents
from workers.pipeline.deciding import SentBefore
from workers.pipeline.pace import Stop

_MAY_EXIST = OPEN | {Outcome.CREATED, Outcome.CREATED_BEFORE}


@dataclass(frozen=True)
class Intent:
    """What a run means to do."""

    queued: RunQueued
    # None until a first run is queued.
    chain_id: str | None
    plan: Plan
    tables: Sequence[Callable[[], Iterator[Chunk]]]
    # For each file, a mask of the rows that it takes; None for all.
    chosen: list[bytes] | None

    def contents(
        self, file: int, worth_reading: Callable[[Chunk], bool] = lambda _: True
    ) -> Iterator[tuple[Chunk, dict[str, Contents]]]:
        plan = self.plan.files[file]
        steps = [step for step in plan.steps if step.step.kind in (StepKind.RECORD, StepKind.NOTE)]
        for chunk in self.tables[file]():
            kept = plan.sift(chunk.marked(self.chosen[file]) if self.chosen else chunk).kept
            if kept.rows and worth_reading(kept):
                yield kept, read_contents(steps, kept)


def refuse_repeats_since(ledger: Ledger, intent: Intent) -> None:
    """Check again as the run starts, if another has settled since it was queued."""
    if journal_position(ledger, intent.queued.org) != intent.queued.scope.cleared_at:
        try:
            refuse_repeats(ledger, intent)
        except Conflict as refusal:
            raise Stop(Reason.WOULD_CREATE_AGAIN, refusal.message) from None


def refuse_repeats(ledger: Ledger, intent: Intent) -> None:
    queued = intent.queued
    if queued.scope.again or queued.kind is RunKind.DRY_RUN:
        return
    for number, file in enumerate(intent.plan.files):
        scopes = {
            plan.step.key: Scope.created(queued.org, queued.connection, plan.step) for plan in file.steps
        }
        risky = [
            p for p in file.steps if _can_repeat(p, file.steps) and marks.has_any(ledger, scopes[p.step.key])
        ]
        creates = _blind_creates(intent, number, risky, sent_before(ledger, intent)) if risky else {}
        for plan in (plan for plan in risky if creates[plan.step.key]):
            _refuse_if_created(ledger, intent, plan, scopes[plan.step.key], creates[plan.step.key])


def _can_repeat(plan: StepPlan, steps: list[StepPlan]) -> bool:
    if plan.step.kind is StepKind.NOTE:
        parent = next(step for step in steps if step.step.key == plan.parent)
        return not (parent.skips_sent or (parent.match and parent.match.found in ("skip", "fail")))
    return plan.step.kind is StepKind.RECORD and (plan.match is None or plan.match.missing == "create")


def _blind_creates(
    intent: Intent, file: int, steps: list[StepPlan], sent: SentBefore
) -> dict[str, dict[int, int]]:
    """By step, the print of each row that would create something whatever the CRM holds."""
    creates: dict[str, dict[int, int]] = {plan.step.key: {} for plan in steps}
    for chunk, read in intent.contents(file, lambda some: any(_may_be_blind(plan, some) for plan in steps)):
        for plan in steps:
            contents = read[plan.step.key]
            blind = dict(zip(chunk.rows, contents.prints, strict=True))
            for place in _not_blind(plan, contents, sent.get(plan.step.key, {})):
                blind.pop(chunk.rows[place], None)
            creates[plan.step.key] |= blind
    return creates


def _may_be_blind(plan: StepPlan, chunk: Chunk) -> bool:
    """Most files that are matched have every match value, and then need not be mapped in full."""
    return not plan.map_match or len(list(_searched_for(plan, plan.map_match(chunk)))) < len(chunk.rows)


def _searched_for(plan: StepPlan, mapped: Mapped) -> Iterator[int]:
    if plan.match:
        own = {name for name in plan.match.by if name not in plan.links | plan.lookups}
        yield from (place for place, record in enumerate(mapped.records) if None not in map(record.get, own))


def _not_blind(plan: StepPlan, contents: Contents, sent: Mapping[int, tuple[int, str]]) -> Iterator[int]:
    mapped = contents.mapped
    yield from (*mapped.faults, *mapped.held_back)
    if plan.step.kind is StepKind.NOTE:
        yield from (place for place, record in enumerate(mapped.records) if not record)
    yield from _searched_for(plan, mapped)
    for place, key in enumerate(contents.sent_keys):
        if sent.get(key, (None,))[0] == contents.prints[place]:
            yield place


def _refuse_if_created(
    ledger: Ledger, intent: Intent, plan: StepPlan, scope: Scope, prints: dict[int, int]
) -> None:
    rows = {str(print_): row for row, print_ in reversed(prints.items())}
    digest = intent.queued.files[plan.step.file].digest
    seen = marks.search(ledger, scope, [*rows, digest])
    # Rows of the same file are the same records, however the setup now maps them.
    same_file = {(s.chain_id, s.step) for s in seen.pop(digest, ()) if plan.step.kind is StepKind.RECORD}
    suspects: dict[tuple[str, str], list[tuple[int, int]]] = defaultdict(list)
    for text, sightings in seen.items():
        for sighting in sightings:
            suspects[sighting.chain_id, sighting.step].append((rows[text], sighting.row))
    for source in same_file:
        suspects[source] += zip(prints, prints, strict=True)
    forgotten_at = _forgotten_at(ledger, intent.queued, plan)
    for (chain_id, step), pairs in sorted(suspects.items()):
        if chain_id == intent.chain_id:
            continue
        # A removed chain's marks outlast it by a moment.
        with suppress(NotFound), ledger.reading(chain_id) as chain:
            made = chain.writes[step].outcomes
            # Forgetting what was sent asks for it to be sent again. It decides nothing about a No answer.
            forgotten = plan.skips_sent and 0 < (chain.newest.ended_at or 0) < forgotten_at
            may_exist = OPEN if forgotten else _MAY_EXIST
            repeated = sorted({row for row, earlier_row in pairs if made[earlier_row] in may_exist})
            if repeated:
                raise _would_create_again(plan, repeated, chain.newest.id)


def _would_create_again(plan: StepPlan, rows: list[int], run_id: str) -> Conflict:
    what = f"{plan.module.name} {'notes' if plan.step.kind is StepKind.NOTE else 'records'}"
    message = (
        f"This would create {what} again: run {run_id} has created them from {len(rows)} of these rows, "
        f"starting with row {rows[0]}. Resume or retry that run if it left rows undone, add a `match` or "
        "`skip_sent` rule to the setup, or create them again on purpose with --again "
        '("again": true over HTTP).'
    )
    return Conflict("WOULD_CREATE_AGAIN", message, earlier_run=run_id, rows=len(rows))


def sent_before(ledger: Ledger, intent: Intent) -> SentBefore:
    """For each `skip_sent` step, the keys whose last write had contents that this file has too."""
    sent: SentBefore = {}
    for number, file in enumerate(intent.plan.files):
        for plan in (plan for plan in file.steps if plan.skips_sent):
            sent[plan.step.key] = _last_sent(ledger, intent, number, plan)
    return sent


def _last_sent(ledger: Ledger, intent: Intent, file: int, plan: StepPlan) -> dict[int, tuple[int, str]]:
    queued = intent.queued
    scope = Scope.sent(queued.org, queued.connection, plan.module.name)
    if (queued.scope.again and queued.scope.rows) or not marks.has_any(ledger, scope):
        return {}
    pairs = {
        pair
        for _, read in intent.contents(file)
        for pair in zip(read[plan.step.key].sent_keys, read[plan.step.key].prints, strict=True)
    }
    seen = marks.search(
        ledger, scope, {text for key, print_ in pairs for text in (str(key), f"{key}/{print_}")}
    )
    forgotten = _forgotten_at(ledger, queued, plan)
    sightings = {
        s for some in seen.values() for s in some if not queued.scope.again or s.chain_id == intent.chain_id
    }
    # Two steps of one module may use the same key for different records.
    other_steps = {step.key for step in queued.steps} - {plan.step.key}
    sightings = {sighting for sighting in sightings if sighting.step not in other_steps}
    written = {sighting: when for sighting, when in _written(ledger, sightings) if when[0] > forgotten}
    last = {}
    for key, print_ in pairs:
        latest = max(
            filter(written.__contains__, seen.get(str(key), ())), key=written.__getitem__, default=None
        )
        if latest and latest in seen.get(f"{key}/{print_}", ()):
            last[key] = print_, written[latest][2]
    return last


def _forgotten_at(ledger: Ledger, queued: RunQueued, plan: StepPlan) -> float:
    times = ledger.organisation(queued.org).sent_forgotten_at
    return times.get((queued.connection or "", plan.module.name), 0)


def _written(ledger: Ledger, sightings: set[Sighting]) -> Iterator[tuple[Sighting, tuple[float, int, str]]]:
    """Those that the CRM took, each with its time, version and record id."""
    by_chain: dict[str, list[Sighting]] = defaultdict(list)
    for sighting in sightings:
        by_chain[sighting.chain_id].append(sighting)
    for chain_id, some in by_chain.items():
        times = {entry.version: entry.at for entry in ledger.entries_at(chain_id, {s.version for s in some})}
        taken = []
        with suppress(NotFound), ledger.reading(chain_id) as chain:
            taken = [
                (s, (times[s.version], s.version, chain.writes[s.step].ids[s.row]))
                for s in sorted(some)
                if chain.writes[s.step].outcomes[s.row] in WRITTEN
            ]
        yield from taken
