"""What differs between Zoho organisations, or is not settled by Zoho's documentation."""

from typing import Literal

from msgspec import Struct


class Switches(Struct, frozen=True, forbid_unknown_fields=True):
    time_zone: str = "UTC"
    concurrency: int = 20
    # Shared by COQL and writes of more than ten records.
    sub_concurrency: int = 10
    # "numeric" has the number 429 as its code; "vague" does not say which limit was reached.
    limit_body: Literal["worded", "numeric", "vague"] = "worded"

    mints_per_ten_minutes: int = 10
    failed_mint_status: int = 200
    current_user_readable: bool = True

    trims_text: bool = True
    blank_text_is_null: bool = True
    takes_z_and_fractions: bool = False
    rounds_decimals: bool = False
    refuses_unknown_fields: bool = False
    refuses_unknown_lookups: bool = True
    # In place of 207 and 400 when records fail; older versions used 202.
    failure_status: int | None = None
    # A request of over 100 records is answered with one `data` entry, not a bare error.
    oversize_as_entry: bool = False
    upsert_picks: Literal["oldest", "newest"] = "oldest"
    subform_rows: int = 100
    subform_update_replaces: bool = False

    coql_default_rows: int = 200
    # A larger `limit` is cut to this, with `more_records` set.
    coql_page_rows: int = 2000
    coql_conditions: int = 25
    coql_in_ignores_case: bool = True
    coql_backslash_escapes: bool = False
    coql_hides_converted: bool = True
    coql_reads_notes: bool = True
    # Listing every note is for administrators.
    lists_all_notes: bool = True
    unknown_id_status: int = 204
    # Zoho's specification gives a deleted record's creator, but not when it was created.
    deleted_shows_created_time: bool = False
