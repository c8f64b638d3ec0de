"""Starting a run, polling it, and stepping in."""

import time
from typing import Literal
from urllib.parse import quote

from fastapi import Response

from api.http.bodies import Body
from api.http.calls import IMPORT, LONGEST_WAIT_SECONDS, ORG, RUN, Call, CallDep, LensDep, Wait
from api.http.replies import JSON, reply
from api.http.routing import api_router, needs
from domain.access import Right
from domain.errors import BadInput
from domain.ledger.application import Ledger
from domain.ledger.streams import journal_stream
from projections.journal import journal_position
from projections.kept import Kept
from projections.lens import Lens, viewing
from projections.run import PolledRun, RunDocument, poll_run, run_document
from workers import interventions
from workers.starting import PREVIEW_ROWS, Queued, RunOptions, plan_first

router = api_router("runs")


class NewRun(Body):
    # A preview is a dry run of the first 20 rows, or of `limit`.
    kind: Literal["run", "dry_run", "preview"] = "run"
    limit: int | None = None
    again: bool = False
    runner: Literal["worker"] = "worker"


class Decision(Body):
    row: int
    record_id: str | None = None
    send: bool = False
    file: int | str | None = None
    step: str | None = None


@router.get(ORG + "/runs/{run_id}", response_model=RunDocument, name="get_run_by_id")
@router.get(RUN, response_model=RunDocument)
@needs(Right.READ)
async def get_run(call: CallDep, run_id: str, lens: LensDep, wait: Wait = 0) -> Response:
    """The run. `wait` holds the request until it has settled, or for that many seconds."""
    deadline = time.monotonic() + min(wait, LONGEST_WAIT_SECONDS)
    recent, question = call.services.recent, (call.ledger, call.org, run_id, lens)
    seen, polled = await recent.read(_poll, *question, None)
    waiting = wait > 0 and lens.live
    while waiting and not polled.document.settled:
        waiting = await call.moved(journal_stream(call.org).id, seen, deadline - time.monotonic())
        seen, polled = await recent.read(_poll, *question, seen if waiting else None)
    return Response(polled.json, headers={"ETag": polled.etag}, media_type=JSON)


def _poll(ledger: Ledger, org: str, run_id: str, lens: Lens, _after: int | None) -> tuple[int, PolledRun]:
    """The journal is read first, so no settlement falls between the two.

    `_after` keeps those woken from one position from sharing a read that was made before they woke.
    """
    return journal_position(ledger, org), poll_run(ledger, org, run_id, lens)


@router.post(IMPORT + "/runs", status_code=202, response_model=RunDocument)
@needs(Right.OPERATE)
def start_run(call: CallDep, import_id: str, body: NewRun) -> Response:
    """Queue a run, a dry run or a preview."""
    limit = PREVIEW_ROWS if body.kind == "preview" and body.limit is None else body.limit
    options = RunOptions(dry=body.kind != "run", limit=limit, again=body.again)
    queue = plan_first(call.context, call.caller, import_id, options)
    return call.once(lambda: accepted(call, queue()))


@router.post(RUN + "/cancel", response_model=RunDocument)
@needs(Right.OPERATE)
def cancel_run(call: CallDep, run_id: str, body: Body) -> Response:
    """Stop the run once its open requests are answered."""
    interventions.cancel(call.context, call.caller, run_id)
    return reply(run_document(call.ledger, call.org, run_id, call.lens))


@router.post(RUN + "/resolve", response_model=RunDocument)
@needs(Right.OPERATE)
def resolve_row(call: CallDep, run_id: str, body: Decision) -> Response:
    """Decide a No answer: it is the record `record_id`, or the next resume may `send` it."""
    if body.send == (body.record_id is not None):
        raise BadInput("DECISION_NEEDED", 'Give the `record_id` that the write made, or `"send": true`.')
    file = place_of(call, run_id, body.file)
    interventions.resolve(
        call.context, call.caller, run_id, body.row, record_id=body.record_id, file=file, step=body.step
    )
    return reply(run_document(call.ledger, call.org, run_id, call.lens))


def accepted(call: Call, queued: Queued) -> Response:
    location = RUN.format(org=quote(call.org), import_id=queued.import_id, run_id=queued.run_id)
    return reply(run_document(call.ledger, call.org, queued.run_id, call.lens), 202, {"Location": location})


def place_of(call: Call, run_id: str, file: int | str | None) -> int:
    with viewing(call.ledger, call.org, run_id, call.lens) as chain:
        run = chain.in_view
    return Kept(call.ledger, run, payloads=False).file_named(file)
