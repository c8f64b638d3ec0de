"""What differs between HubSpot accounts, or is not settled by HubSpot's documentation."""

from typing import Literal

from msgspec import Struct


class Switches(Struct, frozen=True, forbid_unknown_fields=True):
    time_zone: str = "UTC"
    requests_per_ten_seconds: int | None = None
    searches_per_second: int | None = None
    sends_retry_after: bool = False
    dead_token_body: Literal["status", "error"] = "status"

    # A contact's email is unique whether or not its metadata says so.
    flags_email_unique: bool = False

    search_lag_seconds: float = 2
    # In characters. One guide gives 3,000.
    search_body_limit: int | None = None

    shuffles_answers: bool = True
    traces_successes: bool = True
    # When false, one bad record refuses the batch even though every input has a trace id.
    partial_writes: bool = True
    all_failed_status: int = 207
    # When false, a 207 names the property only in JSON text inside `message`.
    structured_errors: bool = False
    # The same new unique value twice refuses the batch, and not just the second record.
    repeated_key_refuses_batch: bool = False
    enforces_required: bool = True
    unlinked_is_error: bool = True
