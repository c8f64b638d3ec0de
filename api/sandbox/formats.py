"""Formats that several CRMs agree on. Each reader raises ValueError for anything else."""

import re
from datetime import UTC, date, datetime
from decimal import Decimal

EMAIL = re.compile(r"[\w!#$%&'*+/=?^`{|}~.-]+@(?:[^\W_][\w-]*\.)+[^\W\d_]{2,22}")
NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_INSTANT = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d)")


def read_day(text: object) -> str:
    if not isinstance(text, str) or not _DAY.fullmatch(text):
        raise ValueError(text)
    return date.fromisoformat(text).isoformat()


def read_instant(text: object) -> datetime:
    # The first and last years cannot be shown in every zone.
    if not isinstance(text, str) or not _INSTANT.fullmatch(text) or text[:4] in ("0001", "9999"):
        raise ValueError(text)
    return datetime.fromisoformat(text).astimezone(UTC)


def read_number(text: str) -> Decimal:
    if not NUMBER.fullmatch(text):
        raise ValueError(text)
    return Decimal(text)


def stored_instant(text: object) -> str:
    """In UTC and to the second, so that instants sort as text."""
    return read_instant(text).isoformat(timespec="seconds")
