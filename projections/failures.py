"""A run's failures grouped by cause, each with whose it is and the fixes that are known for it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from domain import remarks
from domain.errors import NotFound
from domain.faults import Cause
from domain.ledger.application import Ledger
from domain.outcomes import FAILURES, OPEN
from domain.results import CODES, ERRORS, Result, both, rows_with
from domain.rows import Writes
from domain.setup import Fix, Headers, Setup, cause_of, column_of, offer_fixes, parse_setup
from domain.steps import Step
from projections.error_cells import Explainer
from projections.file_state import FileState
from projections.kept import Kept
from projections.lens import Lens, viewing
from projections.selection import marked_rows

FIRST_ROWS = 10
# Fixes are looked for among a cause's first rows, and among this many different cells of them.
_ROWS_READ, _CELLS_READ = 5000, 200
TROUBLED = [CODES[result] for result in (*ERRORS, Result.WOULD_BE_REFUSED)]


@dataclass(frozen=True)
class OfferedFix:
    id: str
    kind: str
    sentence: str
    needs_value: bool
    choices: list[str]
    suggested: str | None


@dataclass(frozen=True)
class FailureGroup:
    file: int
    step: str
    name: str
    code: str
    field: str | None
    count: int
    first_rows: list[int]
    # That of the first row.
    message: str
    cause: Cause
    fixes: list[OfferedFix]


@dataclass(frozen=True)
class Failures:
    run_id: str
    position: int
    # The largest first. A row that failed at two steps is in two.
    groups: list[FailureGroup]
    # Why no fix is offered: they quote cells.
    hidden: str | None


def failures(ledger: Ledger, org: str, run_id: str, lens: Lens, *, with_fixes: bool = True) -> Failures:
    return _failures(ledger, org, run_id, lens, with_fixes)[0]


def offered_fix(ledger: Ledger, org: str, run_id: str, fix_id: str) -> Fix:
    """The fix behind an id, ready for `apply_fix`."""
    if fix := _failures(ledger, org, run_id, Lens(payloads=True), with_fixes=True)[1].get(fix_id):
        return fix
    raise NotFound(
        "FIX_NOT_FOUND", f"Run {run_id} offers no fix {fix_id[:40]!r}. Its failures list those it does."
    )


def _failures(
    ledger: Ledger, org: str, run_id: str, lens: Lens, with_fixes: bool
) -> tuple[Failures, dict[str, Fix]]:
    with viewing(ledger, org, run_id, lens) as chain:
        kept, position = Kept(ledger, chain.in_view, lens.payloads), chain.position
        name = "failures", position, with_fixes
        known: tuple[Failures, dict[str, Fix]] | None = kept.recall(name)
        if known:
            return known
        states = [FileState.copied(chain, file) for file in range(len(chain.files))]
        blames = dict(chain.blames)

    def group() -> tuple[Failures, dict[str, Fix]]:
        grouper = _Grouper(kept, blames, with_fixes)
        groups = [
            each for state in states for writes in state.steps for each in grouper.groups(state, writes)
        ]
        return Failures(
            run_id, position, sorted(groups, key=lambda g: -g.count), kept.hidden
        ), grouper.offered

    return kept.remember(name, group)


class _Grouper:
    def __init__(self, kept: Kept, blames: dict[tuple[str, str], Cause], with_fixes: bool) -> None:
        self._kept, self._blames, self._with_fixes = kept, blames, with_fixes
        self.offered: dict[str, Fix] = {}

    @cached_property
    def _setup(self) -> Setup | None:
        return parse_setup(self._kept.pinned.setup) if self._kept.pinned else None

    @cached_property
    def _applied(self) -> set[str]:
        kept = self._kept
        return set(kept.ledger.import_(kept.queued.org, kept.import_id).fixes_of(kept.run_id).values())

    def groups(self, state: FileState, writes: Writes) -> Iterator[FailureGroup]:
        step = writes.step
        for (code, field), count, rows in _by_cause(state, writes):
            first = state.only(writes).pick(rows[:1])
            said = next(Explainer(self._kept).remarks(first, first.steps[0]), None)
            yield FailureGroup(
                file=state.file,
                step=step.key,
                name=step.name,
                code=code,
                field=field or None,
                count=count,
                first_rows=rows[:FIRST_ROWS],
                message=said[2] if said else code,
                cause=self._blames.get((code, field)) or self._cause_of(step, code, field),
                fixes=list(self._new_fixes(step, code, field, rows)) if self._with_fixes else [],
            )

    def _cause_of(self, step: Step, code: str, field: str) -> Cause:
        return cause_of(self._setup, step.key, code, field) if self._setup else Cause.OTHER

    def _new_fixes(self, step: Step, code: str, field: str, rows: list[int]) -> Iterator[OfferedFix]:
        kept, setup = self._kept, self._setup
        if kept.hidden or not (kept.pinned and setup and (column := column_of(setup, step.key, field))):
            return
        schema, headers = kept.pinned.schema, Headers(kept.layout(step.file).headers)
        aliases = kept.pinned.aliases.get(step.module, {}).get(field, [])
        places = headers.named(column) or headers.aliased(
            column, schema.modules[step.module].field(field), aliases
        )
        chunks = kept.chunks(step.file, rows) if places else ()
        cells = dict.fromkeys(cell for chunk in chunks for cell in chunk.columns[places[0]])
        for cell in list(cells)[:_CELLS_READ]:
            for fix in offer_fixes(setup, schema, step.key, code, field, cell):
                if fix.id not in self.offered and fix.id not in self._applied:
                    self.offered[fix.id] = fix
                    yield OfferedFix(
                        fix.id, fix.kind, fix.sentence, fix.needs_value, fix.choices, fix.suggested
                    )


def _by_cause(state: FileState, writes: Writes) -> Iterator[tuple[tuple[str, str], int, list[int]]]:
    """Each code and field, with its count and its first rows."""
    counts: Counter[tuple[str, str]] = Counter()
    rows: dict[tuple[str, str], list[int]] = defaultdict(list)
    troubled = rows_with(state.results, TROUBLED)
    for outcomes, unremarked in ((FAILURES, ("FAILED", "")), (OPEN, (remarks.NO_ANSWER, ""))):
        causes = [unremarked, *state.causes[1:]]
        for row in marked_rows(both(troubled, rows_with(writes.outcomes, outcomes))):
            cause = causes[writes.causes[row]]
            counts[cause] += 1
            if counts[cause] <= _ROWS_READ:
                rows[cause].append(row)
    return ((cause, count, sorted(rows[cause])) for cause, count in counts.items())
