"""SOQL as it goes into a URL, and Salesforce's two forms of record id."""

import re
from collections.abc import Iterable, Iterator
from datetime import date
from decimal import Decimal
from urllib.parse import quote_plus

from domain.fields import Field, FieldType, Value
from workers.targets.values import as_text, chunks_by_size, instant, iso_instant

# Salesforce allows 16,384 bytes for the URL and headers together.
_URL_BYTES = 15_000
# Longer than any field that can be filtered, so it matches nothing.
_LONGEST_TEXT = 1000
_ESCAPES = str.maketrans({"\\": "\\\\", "'": "\\'", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"})
_RECORD_ID = re.compile(r"[a-zA-Z0-9]{15}([a-zA-Z0-5]{3})?")
_CASE_MARKS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ012345"


def long_id(text: str) -> str | None:
    """The 18-character form, whose last three characters record the case of the others. None if no id."""
    if not _RECORD_ID.fullmatch(text):
        return None
    short, marks = text[:15], text[15:].upper()
    if marks:
        capitals = [_CASE_MARKS.index(mark) >> bit & 1 for mark in marks for bit in range(5)]
        short = "".join(
            c.upper() if capital else c.lower() for c, capital in zip(short, capitals, strict=True)
        )
    fives = (short[start : start + 5] for start in (0, 5, 10))
    found = "".join(_CASE_MARKS[sum(c.isupper() << bit for bit, c in enumerate(five))] for five in fives)
    return short + found if marks in ("", found) else None


def quoted(text: str) -> str:
    return f"'{text.translate(_ESCAPES)}'"


def encoded(soql: str) -> str:
    return quote_plus(soql, safe="'(),@:")


def column(name: str) -> str:
    return "Id" if name == "id" else name


def queries_in(start: str, field: Field, values: Iterable[Value]) -> Iterator[str]:
    """Encoded queries, each of `start` and as long an IN list as fits in a URL."""
    opening = encoded(f"{start} {column(field.name)} IN (")
    literals = dict.fromkeys(filter(None, (_literal(field, as_text(value)) for value in values)))
    for chunk in chunks_by_size(map(encoded, literals), _URL_BYTES - len(opening), gap=1):
        yield f"{opening}{','.join(chunk)})"


def _literal(field: Field, text: str) -> str | None:
    """None for what the field cannot hold, which would fail the query. Only parsed values go unquoted."""
    try:
        match field.type:
            case FieldType.ID | FieldType.LOOKUP:
                return (id_ := long_id(text)) and quoted(id_)
            case FieldType.INTEGER | FieldType.DECIMAL:
                return as_text(number) if (number := Decimal(text)).is_finite() else None
            case FieldType.BOOLEAN:
                return text if text in ("true", "false") else None
            case FieldType.DATE:
                return date.fromisoformat(text).isoformat()
            case FieldType.DATETIME:
                return iso_instant(instant(text))
            case _:
                return quoted(text) if 0 < len(text) <= _LONGEST_TEXT else None
    except (ArithmeticError, ValueError):
        return None
