"""SOQL as it goes into a URL."""

from collections.abc import Iterable, Iterator
from datetime import date
from decimal import Decimal
from urllib.parse import quote_plus

from domain.fields import Field, FieldType, Value
from domain.ids import long_id
from workers.targets.values import as_text, chunks_by_size, instant, iso_instant

# Salesforce allows 16,384 bytes for the URL and headers together.
_URL_BYTES = 15_000
# Longer than any field that can be filtered, so it matches nothing.
_LONGEST_TEXT = 1000
_ESCAPES = str.maketrans({"\\": "\\\\", "'": "\\'", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"})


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
