"""The rarer result words, as a caller of the API reads them in the results file."""

import csv
import io

from tests.support.imports import LEADS, people

ITEMS = """
connection: crm
modules:
  - module: Deals
    subform: Line_Items
    parent: {column: Order, by: Deal_Name}
    fields: {Product: Item}
"""
TWO_MODULES = """
connection: crm
modules:
  - {module: Accounts, fields: {Account_Name: Surname}}
  - {module: Contacts, fields: {Last_Name: Surname, Account_Name: {link: Accounts}}}
"""


def words(api, run):
    imported, run_id = run.split("/runs/")
    text = api.admin.get(f"{imported}/results.csv", params={"run": run_id}).content.decode("utf-8-sig")
    return [row["Result"] for row in csv.DictReader(io.StringIO(text))]


def test_rows_that_are_left_alone_each_say_why(api):
    api.crm.seed("Leads", [{"Last_Name": "Surname 1", "Email": "p1@example.test"}])
    rules = "    match: {by: Email, missing: skip}\n    leave_unchanged: true\n"
    setup = LEADS + rules + "exclude: [4]\nfilter: Surname != 'Surname 4'\nrange: {last: 5}"
    others = ["Skipped", "Excluded", "Filtered out", "Not in this run"]

    assert words(api, api.admin.run(setup, people(5), kind="dry_run")) == ["Would leave unchanged", *others]
    assert words(api, api.admin.run(setup, people(5))) == ["Unchanged", *others]


def test_each_row_of_a_subform_says_what_became_of_its_parent(api):
    api.crm.seed("Deals", [{"Deal_Name": name, "Stage": "Qualification"} for name in ("A", "Twin", "Twin")])

    run = api.admin.run(ITEMS, [["Order", "Item"], ["A", "One"], ["Twin", "Two"], ["Nobody", "Three"]])

    assert words(api, run) == ["Replaced", "Not replaced", "No parent"]


def test_a_row_cut_off_between_its_records_may_be_unfinished(api):
    api.crm.add_automation("Accounts", lambda _: api.crm.revoke_credentials() or {}, always=True)

    run = api.admin.run(TWO_MODULES, people(2), limit=1)

    assert api.admin.settled(run)["reason"] == "credentials_revoked"
    assert words(api, run) == ["Written, may be unfinished", "Not reached"]
