"""Clients that we did not write, against the sandboxes over loopback."""

import pytest

from api.sandbox import serving

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def test_zohos_own_sdk_refreshes_writes_and_queries(tmp_path):
    from zohocrmsdk.src.com.zoho.api.authenticator import OAuthToken
    from zohocrmsdk.src.com.zoho.api.authenticator.store import FileStore
    from zohocrmsdk.src.com.zoho.crm.api import Initializer, coql, layouts, record
    from zohocrmsdk.src.com.zoho.crm.api.dc import DataCenter
    from zohocrmsdk.src.com.zoho.crm.api.parameter_map import ParameterMap

    def contact(surname):
        made = record.Record()
        made.add_key_value("Last_Name", surname)
        made.add_key_value("Email", "a@example.test")
        return made

    with serving("zoho") as (url, zoho):
        Initializer.initialize(
            environment=DataCenter.Environment(url, f"{url}/oauth/v2/token", url),
            token=OAuthToken(
                client_id="sandbox", client_secret="sandbox", refresh_token="sandbox", find_user=False
            ),
            store=FileStore(str(tmp_path / "tokens.csv")),
            resource_path=str(tmp_path),
        )
        contacts, batch = record.RecordOperations("Contacts"), record.BodyWrapper()
        batch.set_data([contact("Surname 1"), contact("Surname 2")])
        response = contacts.create_records(batch)
        written, refused = response.get_object().get_data()
        record_id = written.get_details()["id"]
        assert (response.get_status_code(), refused.get_code().get_value()) == (207, "DUPLICATE_DATA")

        [read] = contacts.get_record(int(record_id)).get_object().get_data()
        assert (read.get_key_value("Last_Name"), read.get_created_by().get_id()) == (
            "Surname 1",
            int(zoho.user),
        )

        statement = coql.BodyWrapper()
        statement.set_select_query("select Last_Name from Contacts where Email in ('A@example.test')")
        [found] = coql.CoqlOperations().get_records(statement).get_object().get_data()
        assert found.get_id() == int(record_id)

        module = ParameterMap()
        module.add(layouts.GetLayoutsParam.module, "Deals")
        [layout] = layouts.LayoutsOperations().get_layouts(module).get_object().get_layouts()
        required = [
            each.get_api_name() for each in layout.get_sections()[0].get_fields() if each.get_required()
        ]
        assert required == ["Deal_Name", "Stage"]

        contacts.delete_record(int(record_id))
        [gone] = contacts.get_deleted_records().get_object().get_data()
        assert gone.get_display_name() == "Surname 1"


def test_simple_salesforce_describes_writes_and_pages():
    import requests
    from simple_salesforce import Salesforce, SalesforceMalformedRequest, format_soql

    class PlainHttp(requests.adapters.HTTPAdapter):
        """The client insists on https."""

        def send(self, request, **options):
            request.url = request.url.replace("https://", "http://", 1)
            return super().send(request, **options)

    with serving("salesforce", query_page_rows=2) as (url, _), requests.Session() as session:
        session.mount("https://", PlainHttp())
        client = Salesforce(instance_url=url, session_id="sandbox", session=session, version="62.0")

        fields = client.Lead.describe()["fields"]
        required = [
            f["name"] for f in fields if f["createable"] and not f["nillable"] and not f["defaultedOnCreate"]
        ]
        assert required == ["LastName", "Company"]

        account = client.Account.create({"Name": "Company 1"})["id"]
        records = [{"attributes": {"type": "Contact"}, "LastName": "O'B", "AccountId": account}] * 3
        answers = client.restful("composite/sobjects", method="POST", json={"records": records})
        found = client.query_all(format_soql("SELECT Id FROM Contact WHERE LastName IN {}", ["o'b"]))
        assert [each["Id"] for each in found["records"]] == [each["id"] for each in answers]
        assert client.api_usage["api-usage"].used == 5

        with pytest.raises(SalesforceMalformedRequest):
            client.query("SELECT Town FROM Contact")


def test_hubspots_own_sdk_writes_links_and_searches():
    from hubspot import HubSpot

    with serving("hubspot", search_lag_seconds=0) as (url, hub):
        crm = HubSpot(access_token="sandbox", host=url).crm
        assert "email" in [each.name for each in crm.properties.core_api.get_all("contacts").results]

        emails = ["a@example.test", "nowhere"]
        inputs = [{"properties": {"email": email}, "objectWriteTraceId": email} for email in emails]
        answer = crm.contacts.batch_api.create({"inputs": inputs})
        [contact] = answer.results
        assert answer.errors[0].context["objectWriteTraceId"] == ["nowhere"]

        link = {
            "to": {"id": contact.id},
            "types": [{"associationCategory": "HUBSPOT_DEFINED", "associationTypeId": 202}],
        }
        note = {
            "properties": {"hs_timestamp": "1772439300000", "hs_note_body": "Met"},
            "associations": [link],
        }
        crm.objects.batch_api.create("notes", {"inputs": [note]})
        [links] = crm.associations.v4.batch_api.get_page(
            "contacts", "notes", {"inputs": [{"id": contact.id}]}
        ).results
        assert [str(each.to_object_id) for each in links.to] == [each["id"] for each in hub.records("notes")]

        by_email = {
            "filterGroups": [{"filters": [{"propertyName": "email", "operator": "EQ", "value": emails[0]}]}]
        }
        assert [each.id for each in crm.contacts.search_api.do_search(by_email).results] == [contact.id]
        assert [each.id for each in crm.contacts.get_all()] == [contact.id]
