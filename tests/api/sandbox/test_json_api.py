import httpx
import pytest

from api.sandbox import make_sandbox
from tests.support.sandbox import client_for

KEY = {"Idempotency-Key": "key-1"}
BATCH = {"records": [{"name": "A"}, {"name": "B"}]}


@pytest.fixture
def service():
    return make_sandbox("http")


def test_each_record_of_a_batch_has_its_own_answer(service):
    service.add_field("people", "email", "text", required=True, unique=True)
    records = [{"email": "a@example.test"}, {"email": "a@example.test"}, {}]

    response = client_for(service).post("/people/batch", json={"records": records})

    written, *refused = response.json()["results"]
    assert response.status_code == 207
    assert [each["error"]["code"] for each in refused] == ["duplicate", "required"]
    assert service.records("people") == [written | records[0]]


@pytest.mark.parametrize(("honoured", "names"), [(True, "AB"), (False, "AAB")])
def test_a_repeat_finishes_a_half_written_batch_only_where_keys_are_honoured(service, honoured, names):
    service.switch(honours_keys=honoured)
    service.stage("commit_part")
    api = client_for(service)

    with pytest.raises(httpx.ReadError):
        api.post("/people/batch", json=BATCH, headers=KEY)
    api.post("/people/batch", json=BATCH, headers=KEY)

    assert "".join(each["name"] for each in service.records("people")) == names


def test_a_key_is_good_for_one_request(service):
    statuses = [
        client_for(service).post("/people", json={"name": name}, headers=KEY).status_code for name in "AAB"
    ]

    assert (statuses, len(service.records("people"))) == ([201, 201, 409], 1)


def test_a_caller_is_told_how_long_to_wait_or_that_its_token_is_wrong(service):
    service.stage("slow_down")

    assert client_for(service, "Bearer other").post("/people", json={}).status_code == 401
    assert client_for(service).post("/people", json={}).headers["Retry-After"] == "1"
