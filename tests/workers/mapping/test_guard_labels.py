import pytest

from domain.errors import BadInput
from tests.support.imports import Bench

GUARDED = """
connection: crm
modules:
  - module: deals
    match: dealname
    update_if: record.dealstage != "%s"
    fields: {dealname: Name, dealstage: {value: Closed Won}}
"""


def test_a_guard_that_names_a_choice_by_its_label_is_refused(context):
    hubspot = Bench(context, "hubspot")

    with pytest.raises(BadInput, match='Compare with "closedwon"'):
        hubspot.run(GUARDED % "Closed Won", "Name\nDeal 1\n")

    assert hubspot.results(hubspot.run(GUARDED % "closedwon", "Name\nD1\nD1\n")) == ["Written", "Skipped"]
