"""A workbook's typed cells as text, each kind written one way."""

from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from python_calamine import CellError

from workers.sources.package import PERCENT

# Up to here a float holds every whole number exactly.
EXACT_BELOW = 2**53


def _number(value: float) -> str:
    if value.is_integer() and -EXACT_BELOW < value < EXACT_BELOW:
        return str(int(value))
    # The 15 digits that a spreadsheet shows. Those past them are noise, and as zeros they show the loss.
    text = f"{value:.15g}"
    return f"{Decimal(text):f}" if "e" in text else text


def _moment(value: datetime) -> str:
    if value.microsecond >= 500_000 and value.date() < date.max:
        value += timedelta(seconds=1)
    return value.isoformat(timespec="seconds")


def _duration(value: timedelta) -> str:
    minutes, seconds = divmod(abs(round(value.total_seconds())), 60)
    return f"{'-' if value.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"


_WRITERS: dict[type, Callable[[Any], str]] = {
    str: str,
    int: str,
    float: _number,
    bool: lambda value: "TRUE" if value else "FALSE",
    date: date.isoformat,
    datetime: _moment,
    time: lambda value: value.isoformat(timespec="seconds"),
    timedelta: _duration,
    CellError: lambda error: error.value,
}
TYPED = frozenset({int, float, date, datetime})


def as_texts(values: list[Any], kinds: set[type]) -> list[str]:
    """`kinds` are the types among `values`. Most columns have one."""
    if kinds == {str}:
        return values
    if len(kinds) == 1:
        return list(map(_WRITERS[type(values[0])], values))
    return [_WRITERS[type(value)](value) for value in values]


def as_shown(value: float, mask: str) -> str:
    """A number as its format shows it, where that changes the meaning: 12% for 0.12, 00123 for 123."""
    if mask == PERCENT:
        return _number(float(f"{value * 100:.15g}")) + PERCENT
    text = _number(float(value))
    if not text.isdigit() or len(text) > mask.count("0"):
        return text
    digits = iter(text.zfill(mask.count("0")))
    return "".join(next(digits) if symbol == "0" else symbol for symbol in mask)
