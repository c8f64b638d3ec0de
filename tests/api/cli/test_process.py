import json
import signal

import httpx

from tests.support.cli import Cli, finished
from tests.support.http import form
from tests.support.imports import LEADS, people

HEAVY = {"sqlalchemy", "httpx", "fastapi", "uvicorn", "yaml"}


def imported_by(cli, *arguments):
    lines = cli(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).err.splitlines()
    return {line.split("|")[-1].strip() for line in lines}


def test_help_imports_nothing_heavy_and_a_run_imports_no_server(cli, crm):
    for_help, for_a_run = imported_by(cli, "--help"), imported_by(cli, "run", "leads.yaml", "rows.csv")

    assert "click" in for_help and not for_help & HEAVY
    assert "httpx" in for_a_run and not for_a_run & {"fastapi", "uvicorn"}


def test_a_mistyped_command_is_a_json_document_too(cli):
    assert cli.json("show", "--colour", status=2)["code"] == "BAD_USAGE"


def test_the_demo_recovers_a_lost_answer_and_leaves_only_its_results(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    own = {
        "ROWLEDGER_HOME": str(tmp_path / "mine"),
        "ROWLEDGER_HOLD_SECONDS": "never",
        "TMPDIR": str(scratch),
    }
    cli = Cli(own, tmp_path)

    shown = cli("demo").out

    results = [row["Result"] for row in cli.read_rows("demo-results.csv")]
    assert (results.count("Written"), results.count("Failed"), len(results)) == (464, 39, 503)
    assert "100 found" in shown and "holds 464 accounts" in shown
    assert {path.name for path in tmp_path.rglob("*")} == {"demo-results.csv", "scratch"}


def test_a_server_and_a_worker_carry_out_a_run_and_stop_cleanly(cli, crm):
    token = cli("token", "create", "--role", "admin").out.strip()
    with (
        cli.running("serve", "--port", 0, "--no-worker", "--json") as server,
        cli.running("worker") as worker,
    ):
        url = json.loads(server.stdout.readline())["url"]
        with httpx.Client(base_url=url, headers={"Authorization": f"Bearer {token}"}, trust_env=False) as api:
            opened = api.post("/orgs/default/imports", files=form(LEADS, people(3))).headers["Location"]
            queued = api.post(f"{opened}/runs").headers["Location"]
            status = api.get(queued, params={"wait": 20}, timeout=30).json()["status"]
            folder = {"name": "out", "kind": "csv", "settings": {"folder": str(cli.folder)}}
            as_operator = api.post("/orgs/default/connections", json=folder)
        for process in (server, worker):
            process.send_signal(signal.SIGTERM)
            finished(process, status=0)

    assert status == "succeeded"
    assert as_operator.is_client_error
