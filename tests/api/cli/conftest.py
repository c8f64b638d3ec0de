import pytest

from api.sandbox import serving
from tests.support.imports import LEADS, as_csv, people
from workers.connections import connect
from workers.context import Caller


@pytest.fixture
def crm(context, cli):
    """A sandbox over HTTP, connected as `crm`, with leads.yaml and ten people in rows.csv."""
    cli.write("leads.yaml", LEADS)
    cli.write("rows.csv", as_csv(people(10)))
    with serving("zoho") as (url, sandbox):
        connect(context, Caller("default", "tester"), "crm", "zoho", {"sandbox": url}, {})
        yield sandbox
