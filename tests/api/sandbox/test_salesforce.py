import pytest

from api.sandbox import make_sandbox
from api.sandbox.salesforce.ids import long_form
from tests.support.sandbox import Clock, client_for

REFRESH = {"grant_type": "refresh_token"} | dict.fromkeys(
    ("client_id", "client_secret", "refresh_token"), "sandbox"
)


@pytest.fixture
def org():
    return make_sandbox("salesforce", clock=Clock())


@pytest.fixture
def api(org):
    return client_for(org, prefix="/services/data/v62.0")


def contacts(*records, **options):
    return {
        "records": [{"attributes": {"type": "Contact"}, "LastName": "S"} | each for each in records],
        **options,
    }


def codes(response):
    assert response.status_code == 200
    return [each["errors"][0]["statusCode"] if each["errors"] else "ok" for each in response.json()]


def query(api, where, path="/query"):
    return api.get(path, params={"q": f"SELECT LastName FROM Contact WHERE {where}"})


def test_the_long_form_of_an_id_spells_out_its_case():
    assert long_form("001A0000006Vm9r") == "001A0000006Vm9rIAC"


def test_records_fail_one_by_one_under_status_200(org, api):
    bad = [
        ({"LastName": " "}, "REQUIRED_FIELD_MISSING"),
        ({"FirstName": "x" * 41}, "STRING_TOO_LONG"),
        ({"Email": "nowhere"}, "INVALID_EMAIL_ADDRESS"),
        ({"Tier__c": "Gold"}, "INVALID_OR_NULL_FOR_RESTRICTED_PICKLIST"),
        ({"AccountId": org.user}, "MALFORMED_ID"),
        ({"Name": "S"}, "INVALID_FIELD_FOR_INSERT_UPDATE"),
        ({"External_Id__c": "K"}, "DUPLICATE_VALUE"),
        ({"Title": "None"}, "FIELD_CUSTOM_VALIDATION_EXCEPTION"),
    ]
    org.add_rule("Contact", "Title", "Give a title", ["None"])
    good = {"email": "A@example.test", "External_Id__c": "k"}

    response = api.post("/composite/sobjects", json=contacts(good, *(record for record, _ in bad)))

    assert codes(response) == ["ok", *(code for _, code in bad)]
    assert [each["Email"] for each in org.records("Contact")] == ["a@example.test"]


@pytest.mark.parametrize(
    ("records", "code"),
    [
        ([{}, {"Birthdate": "02/03/2026"}], "JSON_PARSER_ERROR"),
        ([{}, {"Town": "Porto"}], "INVALID_FIELD"),
        ([{}] * 201, "EXCEEDED_ID_LIMIT"),
    ],
)
def test_some_mistakes_refuse_the_whole_request(org, api, records, code):
    response = api.post("/composite/sobjects", json=contacts(*records))

    assert (response.status_code, response.json()[0]["errorCode"], org.records("Contact")) == (400, code, [])


def test_all_or_none_marks_the_innocent(org, api):
    response = api.post("/composite/sobjects", json=contacts(*[{"External_Id__c": "k"}] * 2, allOrNone=True))

    assert codes(response) == ["ALL_OR_NONE_OPERATION_ROLLED_BACK", "DUPLICATE_VALUE"]
    assert org.records("Contact") == []


def test_short_ids_that_differ_only_in_case_name_different_records(org, api):
    ids = org.seed("Contact", [{"LastName": "Before"}] * 62)
    upper, lower = ids[10][:15], ids[36][:15]
    assert upper.lower() == lower.lower()

    assert codes(api.patch("/composite/sobjects", json=contacts({"id": lower}, {}))) == [
        "ok",
        "MISSING_ARGUMENT",
    ]
    assert [each["id"] for each in org.records("Contact") if each["LastName"] == "S"] == [long_form(lower)]
    assert query(api, f"Id = '{upper}'").json()["records"][0]["LastName"] == "Before"


def test_an_upsert_key_used_twice_fails_both_records(org, api):
    org.seed("Contact", [{"LastName": "S", "External_Id__c": "old"}])
    keyed = contacts(*({"External_Id__c": key} for key in ("old", "new", "twice", "twice")))

    response = api.patch("/composite/sobjects/Contact/External_Id__c", json=keyed)

    assert codes(response) == ["ok", "ok", "DUPLICATE_VALUE", "DUPLICATE_VALUE"]
    assert [each["created"] for each in response.json()[:2]] == [False, True]


def test_row_locks_and_duplicate_rules_can_be_switched_on(org, api):
    org.seed("Contact", [{"LastName": "S", "Email": "a@example.test"}])
    org.switch(row_lock_every=2, duplicate_rule_on="Email")
    batch, allow = (
        contacts({"Email": "a@example.test"}, {}),
        {"Sforce-Duplicate-Rule-Header": "allowSave=true"},
    )

    assert codes(api.post("/composite/sobjects", json=batch, headers=allow)) == ["ok", "UNABLE_TO_LOCK_ROW"]
    assert codes(api.post("/composite/sobjects", json=batch)) == ["DUPLICATES_DETECTED", "ok"]


def test_soql_escapes_with_a_backslash_and_leaves_instants_bare(org, api):
    org.seed("Contact", [{"LastName": "O'B\\"}], mine=True)
    since = f"CreatedDate >= 2026-03-02T08:15:00Z AND CreatedById = '{org.user}' AND Email = null"

    assert query(api, rf"LastName IN ('o\'b\\') AND {since}").json()["totalSize"] == 1
    for wrong in (
        "LastName = 'O''B'",
        "Email is null",
        "CreatedDate > '2026-03-02T08:15:00Z'",
        "Description = 'x'",
    ):
        assert query(api, wrong).status_code == 400
    assert query(api, f"LastName IN ({', '.join(map(repr, 'x' * 3000))})").status_code == 414


def test_deleting_an_account_hides_its_contacts_from_all_but_query_all(org, api):
    [account] = org.seed("Account", [{"Name": "Company 1"}])
    org.seed("Contact", [{"LastName": "S", "AccountId": account}])

    assert codes(api.delete(f"/composite/sobjects?ids={account},{account}")) == ["ok", "ENTITY_IS_DELETED"]
    assert query(api, "LastName = 'S'").json()["totalSize"] == 0
    assert query(api, "IsDeleted = true", "/queryAll").json()["totalSize"] == 1


def test_a_converted_lead_can_be_read_but_not_changed(org, api):
    [lead] = org.seed("Lead", [{"LastName": "S", "Company": "Company 1"}])
    contact = org.convert_lead(lead)

    read = api.post(
        "/composite/sobjects/Lead", json={"ids": [contact, lead], "fields": ["ConvertedContactId"]}
    )

    assert [each and each["ConvertedContactId"] for each in read.json()] == [None, contact]
    assert (
        api.patch(f"/sobjects/Lead/{lead}", json={}).json()[0]["errorCode"] == "CANNOT_UPDATE_CONVERTED_LEAD"
    )


def test_rotation_spends_the_old_refresh_token(org):
    org.switch(rotates_refresh_tokens=True)

    def refresh(**changes):
        return client_for(org).post("/services/oauth2/token", data=REFRESH | changes).json()

    rotated = refresh()["refresh_token"]
    assert refresh()["error"] == "invalid_grant"
    assert "access_token" in refresh(refresh_token=rotated)


def test_only_the_message_tells_the_two_limits_apart(org, api):
    org.set_credits(1)
    org.stage("slow_down", on="any")

    busy, spent = api.get("/limits"), api.get("/limits")

    assert busy.status_code == spent.status_code == 403
    assert ("Concurrent" in busy.text, "TotalRequests" in spent.text) == (True, True)
    assert spent.headers["Sforce-Limit-Info"] == "api-usage=1/1"
