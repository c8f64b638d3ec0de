"""What is said in place of words that may quote a cell. It is made from the event, which holds none."""

from msgspec.structs import replace

from domain import faults, remarks
from domain.envelope import Event
from domain.events import OutcomesEvent, RowsSifted, RunEnded
from domain.formats.reader import Code
from domain.outcomes import Aside
from domain.reported import StepReported
from domain.run import Reason
from domain.setup.codes import FORMULA_FAILED, VALUE_NOT_MAPPED
from domain.setup.findings import Finding

HIDDEN = "the exact words need payload access"
DROPPED = "the exact words came after an erasure, and were not kept"

_BY_CODE: dict[str, str] = {
    faults.VALUE_TAKEN: "{field} must be unique, and another record already has this value",
    faults.REQUIRED_EMPTY: "{field} is required, and this row leaves it empty",
    faults.VALUE_NOT_ACCEPTED: "{field} does not accept this value",
    Code.NOT_A_NUMBER: "{field} needs a number",
    Code.NOT_A_WHOLE_NUMBER: "{field} needs a whole number",
    Code.DIGITS_LOST: "{field} was given a number that has lost digits",
    Code.NOT_A_BOOLEAN: "{field} needs a yes or a no",
    Code.NOT_A_DATE: "{field} needs a date",
    Code.DATE_HAS_TIME: "{field} needs a date with no time of day",
    Code.TIME_NEEDS_OFFSET: "{field} needs a time with its offset",
    Code.NOT_A_CHOICE: "{field} does not have this value among its choices",
    Code.CHOICE_IN_OTHER_CASE: "{field} has this choice in another letter case",
    VALUE_NOT_MAPPED: "{field} has a map, and this value is not in it",
    FORMULA_FAILED: "A formula could not be worked out for this row",
    remarks.LINK_FAILED: "Not written, because its linked record failed or has no id",
    remarks.SEVERAL_MATCHES: "Several records match this row",
    remarks.MATCH_FOUND: "A record matches, and the setup says to fail the row",
    remarks.NO_MATCH: "No record matches, and the setup says to fail the row",
    remarks.LOOKUP_NONE: "The lookup found no record",
    remarks.LOOKUP_SEVERAL: "The lookup found several records",
    remarks.PARENT_NOT_MADE: "Its parent could not be made",
    remarks.SOME_ROWS_ONLY: "Only some of its parent's rows are in this run",
    remarks.SIBLING_FAILED: "Not written, because another row of the same parent failed",
    remarks.SUBFORM_ROW_BLANK: "{field} is required, and is blank in a row of the same parent",
    remarks.SUBFORM_TOO_LONG: "Its parent has more rows than the subform allows",
    remarks.NO_ANSWER: "The write was sent and never answered, so it may or may not exist",
    remarks.BLOCKED: "Waits for another write that has no outcome yet",
    remarks.CREDITS_USED_UP: "Not written, because the CRM's API credits ran out",
}
_BY_ASIDE = {
    Aside.FILTERED: "The row filter left it out, or it is a totals or header row",
    Aside.DUPLICATE: "It is a duplicate of another row",
}
_BY_REASON: dict[str | None, str] = {
    None: "Its runner left a message",
    Reason.CANCELLED: "It was cancelled",
    Reason.CREDITS_USED_UP: "The CRM's API credits ran out",
    Reason.CREDENTIALS_REVOKED: "The CRM no longer accepts the connection's credentials",
    Reason.CRM_UNAVAILABLE: "The CRM could not be reached",
    Reason.CRM_REFUSED: "The CRM refused a request that the run needed",
    Reason.DELIVERY_FAILED: "The file was not delivered",
    Reason.RUNNER_FAILED: "Its runner reported a failure",
}
# Only we word these, from row numbers, names and ids.
_QUOTE_NOTHING = {
    Reason.ROW_LIMIT,
    Reason.ORGANISATION_ROW_LIMIT,
    Reason.FIRST_FAILURE,
    Reason.HOLD_LOST,
    Reason.WOULD_CREATE_AGAIN,
    Reason.WAIT_STOPPED,
    Reason.NO_REPORT,
}


def of_cause(code: str, field: str, why: str = HIDDEN) -> str:
    sentence = _BY_CODE.get(code, "The CRM or the runner reported a problem")
    if field and "{field}" not in sentence:
        sentence = "{field}: " + sentence
    return f"{sentence.format(field=field or 'A field')} ({code}; {why})."


def of_rows(event: Event, why: str = HIDDEN) -> dict[int, str]:
    """By row. Words with no code get none: the event has nothing to make one from."""
    if isinstance(event, RowsSifted) and event.aside in _BY_ASIDE:
        return dict.fromkeys(event.rows, f"{_BY_ASIDE[event.aside]} ({why}).")
    said: dict[int, str] = {}
    for remark in event.remarks if isinstance(event, OutcomesEvent) else ():
        said |= dict.fromkeys(remark.rows, of_cause(remark.code, remark.field, why))
    return said


def of_message(event: Event, message: str) -> str:
    """Of a run's or a step's. An output's destination is a name, as a file's is, and stays."""
    if isinstance(event, StepReported):
        return f"The step did not finish ({HIDDEN})."
    if isinstance(event, RunEnded) and event.reason not in _QUOTE_NOTHING:
        return f"{_BY_REASON.get(event.reason, 'The run could not go on')} ({HIDDEN})."
    return message


def of_finding(finding: Finding) -> Finding:
    message = f"This does not suit the file or the CRM as they are now ({finding.code}; {HIDDEN})."
    return replace(finding, message=message, remedy="Ask someone who has it to look at the setup.")
