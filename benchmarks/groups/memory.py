"""Peak memory.

Each row writes six linked modules of Zoho, two of them matched. Each figure is the most that a whole command
had resident, in millions of bytes.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from benchmarks.data import People, count_rows
from benchmarks.lab import Lab
from benchmarks.lines import Figure, Line, at_most
from benchmarks.site import expect_records
from benchmarks.timing import ROWLEDGER, Finished, expect, run_command

_ACCOUNT, _CONTACT = {"Account_Name": {"link": "Accounts"}}, {"Contact_Name": {"link": "Contacts"}}
_PERSON = {"Last_Name": "Last_Name", "First_Name": "First_Name", "Phone": "Phone"}
_DEAL = {"Deal_Name": "Email", "Amount": "Annual_Revenue", **_ACCOUNT, **_CONTACT}
_MODULES: list[dict[str, Any]] = [
    {
        "module": "Accounts",
        "match": {"by": "Account_Name", "found": "use"},
        "fields": {"Account_Name": "Company"},
    },
    {"module": "Contacts", "match": "Email", "fields": {"Email": "Email", **_PERSON, **_ACCOUNT}},
    {"module": "Contacts", "name": "Assistants", "fields": {"Reporting_To": {"link": "Contacts"}, **_PERSON}},
    {"module": "Deals", "fields": {"Stage": {"value": "Closed Won"}, **_DEAL}},
    {"module": "Deals", "name": "Renewals", "fields": {"Stage": {"value": "Qualification"}, **_DEAL}},
    {"module": "Leads", "fields": {"Email": "Email", "Company": "Company", "City": "City", **_PERSON}},
]


class _Report(msgspec.Struct):
    rows: list[msgspec.Raw]


def measure(lab: Lab) -> Iterator[Line]:
    people = People(rows := lab.size(500_000))
    modules = [{"name": module["module"]} | module for module in _MODULES]

    def line(work: str, finished: Finished) -> Line:
        work = f"{work}, {rows:,} rows × 6 modules, {site.engine_name} ({finished.seconds:.0f} s)"
        return Line(work, Figure(finished.megabytes, "MB"), goal=at_most(400, "MB"))

    with lab.site_with_crm() as (site, crm):
        ran = site.run(lab.setup(*modules), lab.csv(people), people.results)
        expect_records(crm, Accounts=len(people.companies), Contacts=2 * rows, Deals=2 * rows, Leads=rows)
        yield line("Run", ran)
        for work, command, name, count in lab.each(
            ("Report", "report", "report.json", _rows_in_report),
            ("Results file", "results", "results.csv", count_rows),
            ("Export", "export", "run.bundle", _rows_in_bundle),
        ):
            finished = site.command(command, ran.json["id"], "-o", output := lab.path(name))
            expect(f"Rows in {name}", count(output), rows)
            output.unlink()
            yield line(work, finished)


def _rows_in_report(path: Path) -> int:
    return len(msgspec.json.decode(path.read_bytes(), type=_Report).rows)


def _rows_in_bundle(path: Path) -> int:
    """As the bundle alone tells it, once it has verified."""
    nowhere = {"ROWLEDGER_HOME": f"{path}.home"}
    return int(
        run_command(ROWLEDGER, "verify", path, "--json", variables=nowhere).json["run"]["counts"]["rows"]
    )
