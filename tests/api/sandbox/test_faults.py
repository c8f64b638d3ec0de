"""Each fault, both through the in-memory transport and over a real connection."""

import httpx
import pytest

from api.sandbox import make_sandbox, serving
from tests.support.sandbox import Clock, client_for, sandbox_process

AUTHORIZATION = "Zoho-oauthtoken sandbox"


@pytest.fixture(params=["transport", "socket"])
def reached(request):
    zoho = make_sandbox("zoho", clock=Clock())
    if request.param == "transport":
        yield zoho, client_for(zoho, AUTHORIZATION)
        return
    with serving(zoho) as (url, _), client_at(url) as client:
        yield zoho, client


def client_at(url):
    return httpx.Client(base_url=url, headers={"Authorization": AUTHORIZATION}, verify=False, trust_env=False)


def heard(client, **options):
    try:
        response = client.post("/crm/v8/Leads", json={"data": [{"Last_Name": "S"}] * 4}, **options)
        response.json()
    except httpx.TimeoutException:
        return "timeout"
    except httpx.TransportError:
        return "reset"
    except ValueError:
        return "garbled"
    return response.status_code


@pytest.mark.parametrize(
    ("fault", "answer", "written"),
    [
        ("lose_request", "reset", 0),
        ("lose_answer", "reset", 4),
        ("commit_part", "reset", 2),
        ("error_before", 500, 0),
        ("error_after", 500, 4),
        ("slow_down", 429, 0),
        ("garble", "garbled", 4),
        ("answer_late", 201, 4),
    ],
)
def test_a_fault_decides_what_is_heard_and_what_is_written(reached, fault, answer, written):
    zoho, client = reached
    zoho.stage(fault, seconds=0.01)

    assert (heard(client), len(zoho.records("Leads"))) == (answer, written)
    assert heard(client) == 201


def test_a_late_commit_lands_when_it_is_due(reached):
    zoho, client = reached
    zoho.stage("commit_late", seconds=90)

    assert heard(client) == "reset"
    zoho.clock.advance(89)
    assert zoho.records("Leads") == []
    zoho.clock.advance(60)
    [lead, *_] = client.get("/crm/v8/Leads?fields=Created_Time").json()["data"]
    assert lead["Created_Time"] == "2026-03-02T08:16:30+00:00"


def test_a_hanging_call_times_out(reached):
    zoho, client = reached
    zoho.stage("lose_answer", hang=True)

    assert heard(client, timeout=0.1) == "timeout"


def test_a_fault_strikes_the_chosen_writes_and_no_reads(reached):
    zoho, client = reached
    zoho.stage("error_before", nth=2, times=2, status=503)

    assert [client.get("/crm/v8/users").status_code for _ in range(3)] == [200] * 3
    assert [heard(client) for _ in range(4)] == [201, 503, 503, 201]
    assert zoho.counters()["calls"] == {"metadata": 3, "insert": 4}


def test_a_sandbox_in_another_process_is_controlled_over_http():
    with sandbox_process("zoho", latency_ms=1) as (url, zoho), client_at(url) as client:
        zoho.seed(module="Leads", records=[{"Last_Name": "Seeded"}])
        zoho.stage(fault="commit_part", records=1)

        assert heard(client) == "reset"
        assert [lead["Last_Name"] for lead in zoho.records("Leads")] == ["Seeded", "S"]
        assert zoho.counters()["faults"] == {"commit_part": 1}
        assert client.post("/_sandbox/switch", json={"no_such_switch": True}).status_code == 400


@pytest.mark.parametrize(
    ("kind", "module"), [("zoho", "Leads"), ("salesforce", "Lead"), ("hubspot", "deals"), ("http", "people")]
)
def test_a_restarted_sandbox_gives_no_id_again(kind, module):
    before, after = (make_sandbox(kind, clock=Clock(now)).seed(module, [{}] * 100) for now in (1000, 1001))

    assert len({*before, *after}) == 200
