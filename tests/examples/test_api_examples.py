import csv
import gzip
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.imports import LEADS, people

EXAMPLES = Path(__file__).parents[2] / "examples"
DOTGOV = EXAMPLES / "dotgov-agencies-and-subs.csv"

# Runs a script, and ends it if it is about to look up any host but the server's.
OFFLINE = """
import os, runpy, sys
sys.addaudithook(lambda event, args: event == "socket.getaddrinfo" and args[0] != "127.0.0.1" and os._exit(9))
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.fixture
def example(api, tmp_path):
    def run(name, *arguments, token=api.admin.token.token, status=0):
        runner = ["sh"] if name.endswith(".sh") else [sys.executable, "-c", OFFLINE]
        given = {"ROWLEDGER_URL": api.url, "ROWLEDGER_TOKEN": token, "HOME": str(tmp_path)}
        finished = subprocess.run(
            [*runner, EXAMPLES / name, *arguments],
            cwd=tmp_path,
            env=given | {"PATH": os.environ["PATH"], "DLT_DATA_DIR": str(tmp_path / "dlt")},
            capture_output=True,
            text=True,
            timeout=90,
        )
        assert finished.returncode == status, finished.stderr
        return finished.stderr if status else finished.stdout

    return run


def lines_and_bureaus():
    lines = list(csv.DictReader(DOTGOV.read_text("utf-8-sig").splitlines()))
    return lines, [line for line in lines if line["Bureau"]]


def view(api, printed, name=""):
    run = api.admin.ok("GET", f"runs/{printed.split()[0]}")
    return api.admin.get(f"imports/{run['import_id']}/runs/{run['id']}{name}")


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("jq")), reason="curl or jq is not installed")
def test_polling_with_curl_gives_each_settled_run_once(api, example):
    def poll():
        return [json.loads(line) for line in example("poll_settled_runs.sh", "--once").splitlines()]

    api.admin.ok("DELETE", api.admin.run(LEADS, people(1, start=9)).partition("/runs/")[0])
    for start in (1, 3):
        run = api.admin.run(LEADS, people(2, start)).rpartition("/")[2]
        assert poll() == [{"id": run, "revision": 1, "status": "succeeded", "rows": {"Written": 2}}]
    assert example("poll_settled_runs.sh", token="wrong", status=1).startswith("BAD_TOKEN")
    assert poll() == []


def test_a_data_flow_is_reported_with_its_steps_counters_and_log(api, example, tmp_path):
    lines, bureaus = lines_and_bureaus()
    first, second = (example("report_data_flow.py", DOTGOV, "bureaus.db") for _ in range(2))

    with closing(sqlite3.connect(tmp_path / "bureaus.db")) as database:
        stored = [str(row_id) for (row_id,) in database.execute("SELECT rowid FROM bureaus ORDER BY 1")]
    assert [row["ids"]["Bureaus"] for row in view(api, first, "/rows?tab=written").json()["rows"]] == stored
    assert f": {len(stored)} loaded, {len(bureaus) - len(stored)} refused" in first
    assert [step["summary"] for step in view(api, first, "/steps").json()["steps"][:2]] == [
        f"{len(lines)} lines pulled",
        f"{len(bureaus)} kept, {len(lines) - len(bureaus)} removed",
    ]
    assert second.endswith(f"completed_with_errors: 0 loaded, {len(bureaus)} refused\n")
    assert len(view(api, second, "/logs/Refused").text.splitlines()) == 1 + len(bureaus)


def test_a_dlt_load_is_recorded_by_table(api, example, tmp_path):
    printed = example("record_dlt_load.py", DOTGOV, "warehouse")

    loaded = {
        file.parent.name: len(gzip.decompress(file.read_bytes()).splitlines())
        for file in tmp_path.glob("warehouse/dotgov_dataset/[a-z]*/*.jsonl.gz")
    }
    tables = view(api, printed, "/steps").json()["tables"]
    assert {name: table["inserted"] for name, table in tables.items()} == loaded
    assert loaded["bureaus"] == len(lines_and_bureaus()[1])
    assert printed.endswith(f"succeeded: {sum(loaded.values())} rows loaded\n")
