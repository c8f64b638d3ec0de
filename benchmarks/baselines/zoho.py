"""Writing leads to the Zoho sandbox by hand, as both the bare script and the dlt sink do."""

import csv
from collections.abc import Callable, Iterator
from typing import Any

import httpx

Lead = dict[str, Any]

PER_REQUEST, AT_ONCE = 100, 10
# As Rowledger asks: no workflows, and the validation rules applied.
_OPTIONS = {"trigger": [], "apply_feature_execution": [{"name": "criteria_validation_rule"}]}
_TYPES: dict[str, Callable[[str], object]] = {
    "Annual_Revenue": float,
    "No_of_Employees": int,
    "Email_Opt_Out": "true".__eq__,
}


def read_leads(path: str) -> Iterator[Lead]:
    with open(path, encoding="utf-8", newline="") as file:
        rows = csv.reader(file)
        headers = next(rows)
        typed = [(name, convert) for name, convert in _TYPES.items() if name in headers]
        for cells in rows:
            lead: Lead = dict(zip(headers, cells, strict=True))
            for name, convert in typed:
                lead[name] = convert(lead[name])
            yield lead


class Zoho:
    def __init__(self, url: str, match: bool) -> None:
        headers = {"Authorization": "Zoho-oauthtoken sandbox"}
        self._http = httpx.Client(base_url=f"{url}/crm/v8", headers=headers, timeout=120, trust_env=False)
        self._match = match

    def write(self, leads: list[Lead]) -> int:
        """Gives how many the CRM took."""
        if not self._match:
            return self._send("POST", leads)
        ids = self._ids_by_email(leads)
        new = [lead for lead in leads if lead["Email"] not in ids]
        known = [lead | {"id": ids[lead["Email"]]} for lead in leads if lead["Email"] in ids]
        return self._send("POST", new) + self._send("PUT", known)

    def _ids_by_email(self, leads: list[Lead]) -> dict[str, str]:
        emails = ",".join(f"'{lead['Email']}'" for lead in leads)
        query = {"select_query": f"select Email from Leads where Email in ({emails}) limit 200"}
        found = self._http.post("/coql", json=query).raise_for_status()
        return {lead["Email"]: lead["id"] for lead in found.json()["data"]} if found.content else {}

    def _send(self, method: str, leads: list[Lead]) -> int:
        if not leads:
            return 0
        answers = self._http.request(method, "/Leads", json={"data": leads, **_OPTIONS}).json()["data"]
        return sum(answer["status"] == "success" for answer in answers)
