"""A workbook's typed cells as text, each kind written one way."""

import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from python_calamine import CellError

from domain.sheet import CELL_LIMIT
from workers.sources.grid import cell_too_long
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
_TYPED = frozenset({int, float, date, datetime})
_has_point_in_doubt = re.compile(r"\n-?[1-9][0-9]{0,2}\.[0-9]{3}%?\n").search


def as_text(value: object) -> str:
    return _WRITERS[type(value)](value)


class SheetColumn:
    """Writes one column's cells as text, and notes what it held."""

    def __init__(self, file_name: str, masks: dict[int, str]) -> None:
        self._file_name = file_name
        self._masks = masks
        self._kinds: set[type] = set()
        self._has_look_alikes = False

    @property
    def is_typed(self) -> bool:
        """Not when it also has text such as "1.234", which would pass for one of its numbers."""
        return bool(self._kinds & _TYPED) and not self._has_look_alikes

    def texts(self, rows: list[int], values: list[Any]) -> list[str]:
        kinds = set(map(type, values))
        self._kinds |= kinds
        if kinds == {str}:
            self._inspect(rows, values)
            return values
        if str in kinds:
            self._inspect(rows, [value if type(value) is str else "" for value in values])
        texts = list(map(as_text if len(kinds) > 1 else _WRITERS[type(values[0])], values))
        if self._masks:
            for place, row in enumerate(rows):
                if row in self._masks and type(values[place]) in (int, float):
                    texts[place] = _as_shown(values[place], self._masks[row])
        return texts

    def _inspect(self, rows: list[int], texts: list[str]) -> None:
        joined = "\n".join(texts)
        if len(joined) > CELL_LIMIT and len(longest := max(texts, key=len)) > CELL_LIMIT:
            raise cell_too_long(self._file_name, rows[texts.index(longest)])
        if "." in joined and _has_point_in_doubt(f"\n{joined}\n"):
            self._has_look_alikes = True


def _as_shown(value: float, mask: str) -> str:
    """A number as its format shows it, where that changes the meaning: 12% for 0.12, 00123 for 123."""
    if mask == PERCENT:
        return _number(float(f"{value * 100:.15g}")) + PERCENT
    text = _number(float(value))
    if not text.isdigit() or len(text) > mask.count("0"):
        return text
    digits = iter(text.zfill(mask.count("0")))
    return "".join(next(digits) if symbol == "0" else symbol for symbol in mask)
