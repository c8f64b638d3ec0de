import pytest

from tests.support.sandbox import client_for


@pytest.fixture
def api(zoho):
    return client_for(zoho, "Zoho-oauthtoken sandbox", "/crm/v8")


def coql(api, query):
    return api.post("/coql", json={"select_query": query})


def surnames(api, where):
    response = coql(api, f"select Last_Name from Leads where {where}")
    return [] if response.status_code == 204 else [row["Last_Name"] for row in response.json()["data"]]


def seed_leads(zoho, *names, **options):
    return zoho.seed("Leads", [{"Last_Name": name} for name in names], **options)


@pytest.mark.parametrize(
    ("where", "found"),
    [
        ("Last_Name = 'o''b'", ["O'B"]),
        ("Last_Name in ('a', 'C', 'z')", ["A", "C"]),
        ("Last_Name not in ('a', 'C')", ["O'B"]),
        ("Last_Name like 'o%'", ["O'B"]),
        ("((City is null and Last_Name != 'A') or No_of_Employees between 4 and 6)", ["A", "O'B"]),
        ("Email_Opt_Out = false order by Last_Name desc limit 1, 2", ["C", "A"]),
        ("No_of_Employees > 5", []),
    ],
)
def test_coql_finds_what_its_condition_says(zoho, api, where, found):
    zoho.seed("Leads", [{"Last_Name": "A", "No_of_Employees": 5}, {"Last_Name": "O'B"}])
    zoho.seed("Leads", [{"Last_Name": "C", "City": "Porto"}])

    assert surnames(api, where) == found


@pytest.mark.parametrize(
    ("rest", "code"),
    [
        ("", "SYNTAX_ERROR"),
        (r"where Last_Name = 'o\'b'", "SYNTAX_ERROR"),
        ("where City = 'a' and State = 'b' and Country = 'c'", "SYNTAX_ERROR"),
        ("where Town = 'a'", "INVALID_QUERY"),
        ("where Description = 'a'", "INVALID_QUERY"),
        ("where City > 'a'", "INVALID_QUERY"),
        (f"where City in ({', '.join(map(repr, 'a' * 101))})", "LIMIT_EXCEEDED"),
        ("where id is not null limit 2001", "LIMIT_EXCEEDED"),
        ("where id is not null limit 1 offset 100000", "LIMIT_EXCEEDED"),
    ],
)
def test_coql_refuses_what_zoho_refuses(api, rest, code):
    response = coql(api, f"select Last_Name from Leads {rest}")

    assert (response.status_code, response.json()["code"]) == (400, code)


def test_coql_pages_by_offset_and_by_id(zoho, api):
    ids = seed_leads(zoho, *map(str, range(201)))

    assert coql(api, "select id from Leads where id is not null").json()["info"] == {
        "count": 200,
        "more_records": True,
    }
    assert surnames(api, "id is not null limit 5 offset 200") == surnames(api, f"id > {ids[-2]}") == ["200"]


def test_creation_is_searched_by_user_and_whole_second_on_the_crm_clock(zoho, api):
    zoho.switch(time_zone="Asia/Kolkata")
    zoho.set_skew(3600)
    seed_leads(zoho, "mine", mine=True)
    seed_leads(zoho, "older", mine=True, age=1)
    seed_leads(zoho, "theirs")

    assert surnames(api, f"Created_Time >= '2026-03-02T09:15:00+00:00' and Created_By = '{zoho.user}'") == [
        "mine"
    ]
    assert surnames(api, "Created_Time > '2026-03-02T09:15:00+00:00'") == []
    response = coql(api, "select Created_Time from Leads where Last_Name = 'mine'")
    assert response.json()["data"][0]["Created_Time"] == "2026-03-02T14:45:00+05:30"
    assert response.headers["Date"] == "Mon, 02 Mar 2026 09:15:00 GMT"


def test_in_can_be_made_case_sensitive_apart_from_equals(zoho, api):
    seed_leads(zoho, "A")
    zoho.switch(coql_in_ignores_case=False)

    assert (surnames(api, "Last_Name in ('a')"), surnames(api, "Last_Name = 'a'")) == ([], ["A"])


def test_converted_and_deleted_leads_show_only_where_they_are_asked_for(zoho, api):
    live, converted, deleted = seed_leads(zoho, "live", "converted", "deleted", mine=True)
    zoho.convert_lead(converted)
    zoho.delete("Leads", deleted)

    assert surnames(api, "id is not null") == ["live"]
    assert [each["id"] for each in api.get("/Leads?fields=City&converted=both").json()["data"]] == [
        converted,
        live,
    ]
    assert api.get(f"/Leads/{deleted}").status_code == 204
    [gone] = api.get("/Leads/deleted").json()["data"]
    assert (gone["id"], gone["created_by"]["id"], "created_time" in gone) == (deleted, zoho.user, False)
    assert zoho.records("Contacts")[0]["Last_Name"] == "converted"


@pytest.mark.parametrize("sort_by", ["id", "Modified_Time"])
def test_a_listing_needs_tokens_past_two_thousand_rows(zoho, api, sort_by):
    ids, listed = seed_leads(zoho, *"x" * 2001), []
    params = {"fields": "Last_Name", "sort_by": sort_by, "page_token": ""}

    while params["page_token"] is not None:
        page = api.get("/Leads", params=params).json()
        listed += [lead["id"] for lead in page["data"]]
        params["page_token"] = page["info"]["next_page_token"]

    assert listed == ids[::-1]
    assert api.get("/Leads?fields=Last_Name&page=11").status_code == 400
    assert api.get("/Leads").json()["code"] == "REQUIRED_PARAM_MISSING"


def test_a_record_read_by_id_has_its_links_rows_and_notes(zoho, api):
    [account] = zoho.seed("Accounts", [{"Account_Name": "Company 1"}])
    [deal] = zoho.seed("Deals", [{"Deal_Name": "Deal 1", "Account_Name": account}])
    zoho.seed("Line_Items", [{"Product": "A", "Parent_Id": deal}])
    api.post(f"/Deals/{deal}/Notes", json={"data": [{"Note_Content": "Met"}]})

    [record] = api.get(f"/Deals/{deal}").json()["data"]

    assert record["Account_Name"] == {"name": "Company 1", "id": account}
    assert [row["Product"] for row in record["Line_Items"]] == ["A"]
    assert api.get(f"/Deals/{deal}/Notes?fields=Note_Content").json()["data"][0]["Note_Content"] == "Met"
    assert "Line_Items" not in api.get(f"/Deals?ids={deal}&fields=Line_Items").json()["data"][0]
