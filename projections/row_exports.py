"""The exports that have a line for each row or record."""

from collections.abc import Iterator
from itertools import islice

from domain.attached import Details
from domain.events import WritesAttempted, WritesDescribed, WritesEvent
from domain.outcomes import FAILURES, OPEN, Outcome
from domain.own_columns import set_apart
from domain.results import rows_with
from domain.sheet import CHUNK_ROWS
from projections.documents import encode
from projections.error_cells import Explainer
from projections.events import entries_of
from projections.file_state import FileState, Picked, PickedStep
from projections.kept import Kept
from projections.results_file import own_columns
from projections.selection import marked_rows
from projections.sent import sent_values
from projections.spreadsheets import Block, as_csv

PREVIEWED = {Outcome.WOULD_CREATE: "create", Outcome.WOULD_UPDATE: "update"}


def failed_rows(kept: Kept, state: FileState, mask: bytes, step: int | None = None) -> Iterator[bytes]:
    """The file's own cells, with the errors of every step or of one."""
    state = state if step is None else state.only(state.steps[step])
    names, places = own_columns(kept, state.file)
    added, explainer = ["Row", "Step", "Error"], Explainer(kept)

    def blocks() -> Iterator[Block]:
        for chunk in kept.chunks(state.file, marked_rows(mask)):
            picked = state.pick(chunk.rows)
            own = [chunk.columns[place] for place in places]
            yield [list(map(str, chunk.rows)), _failed_steps(picked), explainer.errors(picked), *own]

    return as_csv([*added, *set_apart(names, added)], blocks())


def successes(kept: Kept, state: FileState, mask: bytes, step: int) -> Iterator[bytes]:
    """Each record's id, and a column for each field that was sent."""
    key = state.steps[step].step.key
    sent, described = [], {}
    for entry in entries_of(kept, 0, state.version, 2**62):
        if isinstance(event := entry.event, WritesAttempted) and event.step == key:
            sent.append(event.fields)
            # An attempt that came after its answer holds the values.
            described.update(
                dict.fromkeys(event.rows if isinstance(event, WritesDescribed) else (), entry.version)
            )
    fields, added = (
        list(dict.fromkeys(name for names in sent for name in names)),
        ["Row", "Outcome", "Record ID"],
    )

    def blocks() -> Iterator[Block]:
        for rows, picked in _picked(state, step, mask):
            values = sent_values(
                kept, key, dict(zip(rows, map(described.get, rows, picked.versions), strict=True))
            )
            columns = [[as_cell(values.get(row, {}).get(name)) for row in rows] for name in fields]
            yield [
                list(map(str, rows)),
                [Outcome(code).word for code in picked.outcomes],
                picked.ids,
                *columns,
            ]

    return as_csv([*added, *set_apart(fields, added)], blocks())


def preview_records(kept: Kept, state: FileState) -> Iterator[bytes]:
    """Each record that a dry run would write, step by step."""

    def blocks() -> Iterator[Block]:
        for place, writes in enumerate(state.steps):
            for rows, picked in _picked(state, place, rows_with(writes.outcomes, PREVIEWED)):
                values = sent_values(kept, picked.step.key, dict(zip(rows, picked.versions, strict=True)))
                criteria = _criteria(kept, picked)
                yield [
                    list(map(str, rows)),
                    [writes.step.key] * len(rows),
                    [PREVIEWED[Outcome(code)] for code in picked.outcomes],
                    [writes.step.module] * len(rows),
                    picked.ids,
                    [as_cell(values.get(row)) for row in rows],
                    [as_cell(criteria.get(row)) for row in rows],
                ]

    return as_csv(["Row", "Step", "Operation", "Module", "Record ID", "Values", "Criteria"], blocks())


def _picked(state: FileState, step: int, mask: bytes) -> Iterator[tuple[list[int], PickedStep]]:
    alone, rows = state.only(state.steps[step]), marked_rows(mask)
    while some := list(islice(rows, CHUNK_ROWS)):
        yield some, alone.pick(some).steps[0]


def _failed_steps(picked: Picked) -> list[str]:
    failed = FAILURES | OPEN
    return [
        ", ".join(each.step.key for each in picked.steps if each.outcomes[place] in failed)
        for place in range(len(picked.rows))
    ]


def _criteria(kept: Kept, picked: PickedStep) -> dict[int, dict[str, str]]:
    entries = kept.entries(picked.versions)
    return {
        row: {name: values[place] for name, values in details.keys.items()}
        for version, details in kept.details(picked.versions, Details).items()
        if details.keys and isinstance(event := entries[version].event, WritesEvent)
        for place, row in enumerate(event.rows)
    }


def as_cell(value: object) -> str:
    return "" if value is None else value if isinstance(value, str) else encode(value).decode()
