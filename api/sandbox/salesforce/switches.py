"""What differs between Salesforce organisations, or is not settled by Salesforce's documentation."""

from typing import Literal

from msgspec import Struct


class Switches(Struct, frozen=True, forbid_unknown_fields=True):
    time_zone: str = "UTC"
    concurrency: int = 25
    token_seconds: float = 7200
    # Each refresh spends its refresh token and gives a new one.
    rotates_refresh_tokens: bool = False

    # A value of the wrong type, or an unknown field, refuses the request and not just its record.
    bad_value_fails_request: bool = True
    read_only_fails_request: bool = False
    # The `id` of a record that failed.
    failed_id: Literal["absent", "null", "set"] = "absent"
    lowers_emails: bool = True
    # Every n-th record written meets UNABLE_TO_LOCK_ROW.
    row_lock_every: int = 0
    # A duplicate rule on this field, which `Sforce-Duplicate-Rule-Header: allowSave=true` overrides.
    duplicate_rule_on: str = ""
    # Gives leads to the other user, unless `Sforce-Auto-Assign: FALSE` is sent.
    assignment_rule: bool = False

    query_page_rows: int = 2000
