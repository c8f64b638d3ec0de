"""The history's index: a row for each run, with all that a listing shows of it once it has settled."""

from dataclasses import replace
from typing import Any

from sqlalchemy import delete

from domain.chain import Chain
from domain.events import RowsEvent, RunEvent
from domain.ledger.appending import Appending, ChainChange
from domain.ledger.application import Ledger
from domain.ledger.streams import StreamKind, read_head
from domain.ledger.tables import run_index
from domain.results import status_of
from projections.documents import encode
from projections.run import summarise


class RunIndex:
    follows = StreamKind.CHAIN
    keyed_by = (run_index.c.chain_id,)

    def update(self, ledger: Ledger, appended: Appending) -> None:
        if not isinstance(appended, ChainChange):
            return
        chain = appended.chain
        # Row events change no line of the history until the run has ended.
        changed = {
            event.run
            for entry in appended.entries
            if isinstance(event := entry.event, RunEvent)
            and (not isinstance(event, RowsEvent) or chain.runs[event.run].ending)
        }
        for number in changed:
            _store(
                ledger, _row(chain if number == chain.newest.number else _folded(ledger, chain.id, number))
            )

    def rebuild(self, ledger: Ledger, chain_id: str) -> None:
        """Make a chain's rows again from its events, which are read before the write lock is taken."""
        newest = _folded(ledger, chain_id, None)
        chains = [newest] if newest.runs else []
        rows = [_row(_folded(ledger, chain_id, run.number)) for run in newest.runs[:-1]] + list(
            map(_row, chains)
        )
        with ledger.database.writing():
            head = read_head(ledger.database, chain_id, lock=True)
            # What an append has stored meanwhile is newer, and stays.
            meanwhile = run_index.c.version.between(newest.version + 1, head.version if head else 0)
            ledger.database.change(delete(run_index).where(run_index.c.chain_id == chain_id, ~meanwhile))
            if head and rows:
                ledger.database.change(ledger.database.insert(run_index).on_conflict_do_nothing(), rows)


def _folded(ledger: Ledger, chain_id: str, horizon: int | None) -> Chain:
    """A fold of its own: a shared one must not be waited for, nor shown events that may yet roll back."""
    chain = Chain(chain_id, horizon)
    for entry in ledger.entries(chain_id):
        chain.evolve(entry)
    return chain


def _row(chain: Chain) -> dict[str, Any]:
    run, status = chain.in_view, status_of(chain)
    return {
        "id": run.id,
        "chain_id": chain.id,
        "number": run.number,
        "org": chain.org,
        "import_id": chain.import_id,
        "connection": run.queued.connection,
        "kind": run.queued.kind.value,
        "status": status,
        "failed": run.ending is not None and status != "succeeded",
        "queued_at": run.queued_at,
        "version": run.milestones[-1].version,
        # A listing finds `next_run` in the index itself, so continuing a run leaves its row alone.
        "summary": encode(replace(summarise(chain), next_run=None)) if run.settled else None,
    }


def _store(ledger: Ledger, row: dict[str, Any]) -> None:
    storing = ledger.database.insert(run_index)
    changing = {name: storing.excluded[name] for name in ("status", "failed", "version", "summary")}
    ledger.database.change(storing.on_conflict_do_update(index_elements=["id"], set_=changing), row)
